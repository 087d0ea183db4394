"""The pieces that a solver builds a move from: a model's tokens, or a game's words or choices."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import cache, lru_cache

import torch
from torch import Tensor

from xentgym.envs.contract import LegalMove
from xentgym.lm.model import LanguageModel
from xentgym.play.masks import masks_of, permitted

Move = tuple[str, ...]  # its pieces

_LONGEST_OPENING = 64  # pieces; a search may add more
_SHORTLIST = 48


def spell(move: Move, legal: LegalMove) -> str:
    text = "".join(move)
    return text.removeprefix(" ") if legal.words is not None and legal.choices is None else text


@dataclass(frozen=True)
class Alphabet:
    model: LanguageModel
    legal: LegalMove
    pieces: list[str]
    blocked: Tensor  # (pieces,)
    tokens: Tensor | None = None  # (pieces,): each one's first token, unless the pieces are the vocabulary

    @property
    def length(self) -> int:
        """The most pieces that a search starts with."""
        return 1 if self.legal.choices is not None else min(self.legal.max_tokens or 1, _LONGEST_OPENING)

    def select(self, by_token: Tensor) -> Tensor:
        """(..., vocabulary) to (..., pieces)."""
        return by_token if self.tokens is None else by_token[..., self.tokens]

    def has(self, piece: str) -> bool:
        """Among tokens, a character that takes several counts as a piece too. `admits` checks the bans."""
        if self.tokens is not None:
            return piece in self.pieces
        return self.legal.characters is None or self.legal.characters.issuperset(piece)

    def admits(self, move: Move) -> bool:
        """Whether the game would take the move as it stands: nothing cut, removed or tokenised anew."""
        text = spell(move, self.legal)
        if self.legal.choices is not None:
            return len(move) == 1
        encode = self.model.tokenizer.encode
        tokens = len(encode(text))
        apart = sum(1 if piece.isascii() else len(encode(piece)) for piece in move)
        return (
            tokens <= (self.legal.max_tokens or tokens)
            and (self.tokens is not None or tokens == apart)
            and all(ban.apply(text) == text for ban in self.legal.bans)
        )

    def ranked(self, merits: Tensor, count: int) -> list[str]:
        """The legal pieces of the highest merit, best first."""
        best = merits.masked_fill(self.blocked, -torch.inf).topk(min(count, len(merits)))
        return [self.pieces[i] for i in best.indices[best.values > -torch.inf].tolist()]

    def fitting(
        self, merits: Tensor, before: Move, after: Move = (), spent: Collection[str] = ()
    ) -> Iterator[Move]:
        """The admissible moves that have one piece between `before` and `after`, best first."""
        if not before and self.legal.bans and self.tokens is None:
            merits = merits.masked_fill(_spaced_tokens(self.model), -torch.inf)  # a ban strips the move
        for piece in self.ranked(merits, _SHORTLIST + len(spent)):
            if piece not in spent and self.admits(move := (*before, piece, *after)):
                yield move

    def compose(self, merits: Tensor) -> Move:
        """From left to right, the best piece that fits for each row of merits."""
        move: Move = ()
        for row in merits:
            move = next(self.fitting(row, move), move)
        return move

    def plain(self) -> Move:
        """A move of full length that says nothing: `! ! !` where that is legal."""
        merits = -torch.arange(len(self.pieces), device=self.model.device) / (len(self.pieces) or 1)
        if self.tokens is None:
            encode = self.model.tokenizer.encode_inside
            merits[[*encode("!"), *encode(" !")]] = 1
        return self.compose(merits.expand(self.length, -1))


def _tokens_that(model: LanguageModel, test: Callable[[str], bool]) -> Tensor:
    pieces = model.tokenizer.pieces[: model.vocabulary_size]
    return model.tensor([test(piece) for piece in pieces + [""] * (model.vocabulary_size - len(pieces))])


@cache
def _broken_tokens(model: LanguageModel) -> Tensor:
    """Those that are part of a character, and so can't be spelled alone."""
    return _tokens_that(model, lambda piece: not piece or "\ufffd" in piece)


@cache
def _spaced_tokens(model: LanguageModel) -> Tensor:
    return _tokens_that(model, lambda piece: piece[:1].isspace())


@lru_cache(maxsize=1024)
def alphabet_of(model: LanguageModel, legal: LegalMove) -> Alphabet:
    if legal.choices is not None:
        pieces = permitted(legal.choices, legal)
    elif legal.words is not None:
        pieces = [" " + word for word in permitted(dict(legal.words), legal)]
    else:
        mask, _ = masks_of(model).for_move(legal, True, _LONGEST_OPENING)
        return Alphabet(model, legal, model.tokenizer.pieces, mask(()) | _broken_tokens(model))
    tokens = model.tensor([(*model.tokenizer.encode_inside(piece), 0)[0] for piece in pieces]).long()
    return Alphabet(model, legal, pieces, torch.zeros_like(tokens, dtype=torch.bool), tokens)
