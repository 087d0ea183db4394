"""What a local search knows about each piece of a move."""

import random
from dataclasses import dataclass, field

import torch
from torch import Tensor

from xentgym.lm.gradients import embeddings_of
from xentgym.lm.model import LanguageModel
from xentgym.solvers.alphabet import Move
from xentgym.solvers.grades import standardise

_NEWS = 0.15  # the weight of a new gradient against all those before it


@dataclass(eq=False)
class Slot:
    """A piece in its place. The tensors are (vocabulary,), in standard scores."""

    piece: str
    lasting: Tensor  # the grades of all the gradients so far
    latest: Tensor  # those of the last gradient
    likeness: Tensor  # to the piece
    losses: list[float] = field(default_factory=list)  # from replacing the piece, so a measure of its worth
    tried: set[str] = field(default_factory=set)  # in this place

    def holding(self, piece: str) -> "Slot":
        return Slot(piece, self.lasting, self.latest, torch.zeros_like(self.likeness), tried=self.tried)


def pieces_of(slots: list[Slot]) -> Move:
    return tuple(slot.piece for slot in slots)


def new_slots(model: LanguageModel, move: Move, total: Tensor | None = None) -> list[Slot]:
    """`total` is (places, vocabulary): the sum of the grades that are already known."""
    blank = torch.zeros(model.vocabulary_size, device=model.device)
    known = [] if total is None else list(standardise(total))
    return [Slot(piece, known[i] if i < len(known) else blank, blank, blank) for i, piece in enumerate(move)]


def take_grades(model: LanguageModel, slots: list[Slot], grades: Tensor) -> None:
    firsts = [(*model.tokenizer.encode_inside(slot.piece), 0)[0] for slot in slots]
    likeness = standardise(embeddings_of(model).likeness(firsts))
    for slot, latest, like in zip(slots, grades, likeness, strict=True):
        slot.lasting, slot.latest, slot.likeness = standardise(slot.lasting + _NEWS * latest), latest, like


def weakest(slots: list[Slot], typical_loss: float, generator: random.Random) -> int:
    """The place whose piece costs least to replace, by Thompson sampling."""

    def guess(place: int) -> float:
        losses = slots[place].losses
        doubt = (0.8 * typical_loss + 1e-9) / (len(losses) + 1) ** 0.3
        return generator.gauss(sum(losses) / (len(losses) + 0.5), doubt)

    return min(range(len(slots)), key=guess, default=0)
