"""An amount is a weighted sum of cross-entropy terms, in bits. It is data until a judge answers them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np


class Term(NamedTuple):
    """The cross-entropy of `text` after `context`. The two are tokenised apart."""

    text: str
    context: str = ""
    from_start: bool = False  # put BOS first and score every token; otherwise the text's first is free
    specials: bool = False  # read `<|endoftext|>` and its like as special tokens


Answers = Mapping[Term, np.ndarray]  # bits for each scored token


@dataclass(frozen=True)
class Amount:
    terms: tuple[tuple[float, Term], ...] = ()
    constant: float = 0.0

    @staticmethod
    def of(value: "Amount | Term | float") -> "Amount":
        if isinstance(value, Amount):
            return value
        return Amount(((1.0, value),)) if isinstance(value, Term) else Amount(constant=value)

    def __add__(self, other: "Amount | float") -> "Amount":
        other = Amount.of(other)
        return Amount(self.terms + other.terms, self.constant + other.constant)

    def __mul__(self, factor: float) -> "Amount":
        return Amount(tuple((weight * factor, term) for weight, term in self.terms), self.constant * factor)

    def __neg__(self) -> "Amount":
        return self * -1

    def __sub__(self, other: "Amount | float") -> "Amount":
        return self + -other

    def __rsub__(self, other: float) -> "Amount":
        return -self + other

    def __truediv__(self, divisor: float) -> "Amount":
        return self * (1 / divisor)

    __radd__ = __add__
    __rmul__ = __mul__

    def unanswered(self, answers: Answers) -> list[Term]:
        return [term for _, term in self.terms if term not in answers]

    def bits(self, answers: Answers) -> float:
        return float(self.constant + sum(weight * answers[term].sum() for weight, term in self.terms))

    def bits_by_token(self, answers: Answers) -> dict[Term, np.ndarray]:
        """What each token of each scored text adds. The keys have no context."""
        view: dict[Term, np.ndarray] = {}
        for weight, term in self.terms:
            text = term._replace(context="")
            view[text] = view.get(text, 0) + weight * answers[term]
        return view
