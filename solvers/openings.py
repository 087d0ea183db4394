"""First guesses: say what the judge finds most surprising, as nearly as the rules allow."""

from collections.abc import Iterator
from typing import NamedTuple

from xentgym.lm.gradients import embeddings_of
from xentgym.rewards.amount import Answers
from xentgym.solvers.alphabet import Alphabet, Move
from xentgym.solvers.trials import Trial

# In bits. A long word has a near synonym more often than a short one, and an early word helps more text.
_FOR_A_LETTER, _MOST_LETTERS, _FOR_A_TOKEN_EARLIER = 1.2, 8, 0.2


class _Word(NamedTuple):
    piece: str
    token: int
    bits: float  # what the player pays for it
    promise: float


def openings(sketch: Trial, answers: Answers, number: int, alphabet: Alphabet, length: int) -> Iterator[Move]:
    """For a move that the sketch uses as context: the most promising words, and the costliest run of them.

    `answers` tell what the scored texts cost after any other context.
    """
    if not (words := _wanted(sketch, answers, number)):
        return
    length = min(length, len(words))
    promising = sorted(range(len(words)), key=lambda place: -words[place].promise)
    start = max(range(len(words) - length + 1), key=lambda i: sum(w.bits for w in words[i : i + length]))
    # The judge is least surprised by a text that starts after a sentence's end.
    stop = (".",) if length > 2 and alphabet.has(".") else ()
    yield _paraphrase([words[place] for place in sorted(promising[: length - len(stop)])], alphabet, stop)
    yield _paraphrase(words[start : start + length], alphabet, ())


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
                    letters = min(len(piece.strip()), _MOST_LETTERS)
                    bonus = _FOR_A_LETTER * letters - _FOR_A_TOKEN_EARLIER * place
                    words.append(_Word(piece, text[place], bits, bits - weight * bonus))
                    bits = 0.0
    return words


def _paraphrase(words: list[_Word], alphabet: Alphabet, ending: Move) -> Move:
    """Each word itself where that is legal, and else its nearest legal neighbour."""
    likeness = alphabet.select(embeddings_of(alphabet.model).likeness([word.token for word in words]))
    move: Move = ()
    for word, row in zip(words, likeness, strict=True):
        itself = [(*move, word.piece, *ending)] if alphabet.has(word.piece) else []
        longer = next(filter(alphabet.admits, itself), None) or next(
            alphabet.fitting(row, move, ending), None
        )
        move = longer[: len(move) + 1] if longer else move
    return move + ending
