"""First guesses: say what the judge finds most surprising, as nearly as the rules allow."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from torch import Tensor

from xentgym.lm.gradients import embeddings_of
from xentgym.rewards.amount import Answers
from xentgym.solvers.alphabet import Alphabet, Move
from xentgym.solvers.trials import Trial

# In bits. A neighbour calls a rare word to mind best, and a name or a sentence's first word worst.
_FOR_RARITY, _FOR_A_CAPITAL, _FOR_A_TOKEN_EARLIER = 4.0, -9.0, 0.1
_SINGLE_CHARACTERS = 100  # a vocabulary starts with about this many, and then goes from common to rare


class Opening(NamedTuple):
    move: Move
    likeness: Tensor  # (pieces, vocabulary): to the word that each piece stands for


class _Word(NamedTuple):
    piece: str
    token: int
    bits: float = 0.0  # what the player pays for it
    promise: float = 0.0


def openings(
    sketch: Trial, answers: Answers, number: int, alphabet: Alphabet, length: int
) -> Iterator[Opening]:
    """For a move that the sketch uses as context: the most promising words, and the costliest run of them.

    `answers` tell what the scored texts cost after any other context.
    """
    if not (words := _wanted(sketch, answers, number)):
        return
    length = min(length, len(words))
    promising = sorted(range(len(words)), key=lambda place: -words[place].promise)
    start = max(range(len(words) - length + 1), key=lambda i: sum(w.bits for w in words[i : i + length]))
    # The judge is least surprised by a text that starts after a sentence's end.
    stop = [_Word(".", alphabet.model.tokenizer.encode_inside(".")[0])] * (length > 2 and alphabet.has("."))
    yield _paraphrase([words[place] for place in sorted(promising[: length - len(stop)])], alphabet, stop)
    yield _paraphrase(words[start : start + length], alphabet, [])


def _wanted(sketch: Trial, answers: Answers, number: int) -> list[_Word]:
    judge, words = sketch.goal.map.judge, []
    known = {term._replace(context=""): bits for term, bits in answers.items()}
    for weight, term in sketch.amount().terms:
        context, text = judge.pair(term)
        helped = any(place.move == number and place.token < len(context) for place in sketch.places(term))
        if weight < 0 and helped and (costs := known.get(term._replace(context=""))) is not None:
            bits = 0.0
            for place, piece in enumerate(judge.tokenizer.decode_each(text)):
                bits -= weight * costs[place]
                if piece:  # otherwise the token is only the start of a character
                    words.append(
                        _Word(piece, text[place], bits, bits - weight * _bonus(piece, text[place], place))
                    )
                    bits = 0.0
    return words


def _bonus(piece: str, token: int, place: int) -> float:
    rarity = math.log(token + _SINGLE_CHARACTERS)
    return _FOR_RARITY * rarity + _FOR_A_CAPITAL * piece.lstrip()[:1].isupper() - _FOR_A_TOKEN_EARLIER * place


def _paraphrase(words: list[_Word], alphabet: Alphabet, stop: list[_Word]) -> Opening:
    """Each word itself where that is legal, and else its nearest legal neighbour."""
    likeness = embeddings_of(alphabet.model).likeness([word.token for word in words + stop])
    ending, said = tuple(word.piece for word in stop), []
    move: Move = ()
    for row, word in enumerate(words):
        itself = [(*move, word.piece, *ending)] if alphabet.has(word.piece) else []
        neighbours = alphabet.fitting(alphabet.select(likeness[row]), move, ending)
        if longer := next(filter(alphabet.admits, itself), None) or next(neighbours, None):
            move = longer[: len(move) + 1]
            said.append(row)
    return Opening(move + ending, likeness[said + list(range(len(words), len(likeness)))])
