"""How a text's log-probability would change if a token of it, or of its context, were another."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from xentgym.lm.kernels import FrozenLinear, exp_below_
from xentgym.lm.model import LanguageModel
from xentgym.lm.packing import padded
from xentgym.lm.trees import Pair


@dataclass(frozen=True)
class Slopes:
    """Both are (context and text tokens, width). `Embeddings.gains` turns rows of them into nats."""

    read: Tensor  # the gradient with respect to the token's row of the input embeddings
    predicted: Tensor  # the state that predicts the token, or 0 in the context

    def padded(self, rows: int) -> "Slopes":
        zeros = (0, 0, 0, rows - len(self.read))
        return Slopes(nn.functional.pad(self.read, zeros), nn.functional.pad(self.predicted, zeros))


def score_with_slopes(model: LanguageModel, pairs: Sequence[Pair]) -> list[tuple[np.ndarray, Slopes]]:
    """Like `score`, for texts that are not empty. No prefix is shared: each pair needs its own gradient."""
    for context, text in pairs:
        model.check_fits(context + text)
    found: dict[Pair, tuple[np.ndarray, Slopes]] = {}
    for batch in _batches(model, pairs):
        found.update(zip(batch, _run(model, batch), strict=True))
    return [found[pair] for pair in pairs]


def _batches(model: LanguageModel, pairs: Sequence[Pair]) -> Iterator[list[Pair]]:
    left = sorted(dict.fromkeys(pairs), key=lambda pair: -sum(map(len, pair)))
    while left:
        rows = max(1, model.budget.tokens // 2 // sum(map(len, left[0])))  # half, as activations are kept
        yield left[:rows]
        left = left[rows:]


@torch.enable_grad()
def _run(model: LanguageModel, pairs: list[Pair]) -> Iterator[tuple[np.ndarray, Slopes]]:
    ids = model.tensor(padded([context + text for context, text in pairs]))
    scored = model.tensor(padded([[0] * len(context) + [1] * len(text) for context, text in pairs])).bool()
    table = model.network.get_input_embeddings()
    rows: Tensor = table.weight[ids[:, :-1]].requires_grad_()

    def through_rows(_: Any, __: Any, output: Tensor) -> Tensor:
        scale: Tensor = (
            output.float().norm() / rows.detach().float().norm()
        )  # some models scale their embeddings
        return output + scale * (rows - rows.detach())

    with table.register_forward_hook(through_rows):
        hidden, _ = model.run(ids[:, :-1])
    states = hidden[scored[:, 1:]]
    logprobs, toward = _logprobs_and_gradient(model, states.detach(), ids[scored])
    model.check_finite(logprobs)
    read = nn.functional.pad(torch.autograd.grad(states, rows, toward)[0].float(), (0, 0, 0, 1))
    predicted = nn.functional.pad(hidden.detach().float(), (0, 0, 1, 0)) * scored[..., None]
    parts = logprobs.cpu().double().split([len(text) for _, text in pairs])
    for row, (context, text) in enumerate(pairs):
        length = len(context) + len(text)
        yield parts[row].numpy(), Slopes(read[row, :length], predicted[row, :length])


def _logprobs_and_gradient(model: LanguageModel, states: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
    """The gradient is with respect to the states. Only a few logits are held at a time."""
    if not model.has_sliced_head:
        leaf, parts = states.requires_grad_(), []
        for chunk in model.chunks(len(states)):
            part = model.logits(leaf[chunk]).log_softmax(-1).gather(1, targets[chunk, None])[:, 0]
            part.sum().backward()
            parts.append(part.detach())
        assert leaf.grad is not None
        return torch.cat(parts), leaf.grad
    # The gradient is the target's row of the head, less the row that the model expects.
    total, expected = states.new_full((len(states), 1), -torch.inf), torch.zeros_like(states)
    for head in model.head_slices:
        logits = head(states)
        top = logits.amax(-1, keepdim=True)
        weights = exp_below_(logits, top)
        earlier, total = total, total.logaddexp(weights.sum(-1, keepdim=True).log_() + top)
        expected.mul_((earlier - total).exp_()).addcmul_(head.transposed(weights), (top - total).exp_())
    return model.chosen_logits(states, targets) - total[:, 0], model.head.weight[targets] - expected


class Embeddings:
    """Compares vectors with every token's embedding."""

    def __init__(self, model: LanguageModel) -> None:
        self._model = model
        table = model.network.get_input_embeddings().weight
        self._rows: Tensor = table[: model.vocabulary_size].float()
        self._product = FrozenLinear(self._rows, None, model.origin(table))
        self._mean = self._rows.mean(0)
        self._lengths = torch.cat([(rows - self._mean).norm(dim=1) for rows in self._rows.split(4096)])

    def gains(self, slopes: Slopes) -> Tensor:
        """(n, vocabulary): to first order, what each token would earn in a place, up to a constant a row."""
        gains = self._product(slopes.read)
        if slopes.predicted.any():
            gains += self._model.head(slopes.predicted.to(self._model.dtype))
        return gains

    def likeness(self, ids: Sequence[int]) -> Tensor:
        """(n, vocabulary): cosines, about the mean embedding."""
        directions = nn.functional.normalize(self._rows[list(ids)] - self._mean, dim=1)
        return self._product(directions).sub_(directions @ self._mean[:, None]).div_(self._lengths + 1e-9)


embeddings_of = cache(Embeddings)
