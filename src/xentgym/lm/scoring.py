"""Log-probabilities of given tokens, in nats."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from xentgym.lm.kernels import exp_below_, large_empty
from xentgym.lm.model import LanguageModel
from xentgym.lm.packing import Readout, read_states
from xentgym.lm.prefixes import PrefixStore
from xentgym.lm.tokenizer import Ids
from xentgym.lm.trees import Pair

# From the tokens of a reply so far to the tokens that may not come next: booleans, (vocabulary,).
TokenMask = Callable[[Ids], Tensor]

_BLOCKED_LOGIT = -1e9  # has probability 0, and unlike -inf leaves the entropy and its gradient finite


@torch.inference_mode()
def score(model: LanguageModel, pairs: Sequence[Pair], store: PrefixStore | None = None) -> list[np.ndarray]:
    """Each text's log-probabilities after its context, token by token."""
    distinct = list(dict.fromkeys(pair for pair in pairs if pair[1]))
    found: dict[Pair, np.ndarray] = {}
    for readout in read_states(model, distinct, store):
        batch = [distinct[number] for number in readout.pairs]
        logprobs = _logprobs(model, readout, model.tensor([token for _, text in batch for token in text]))
        model.check_finite(logprobs)
        ends = np.cumsum([len(text) for _, text in batch])
        parts = np.split(logprobs.cpu().numpy(), ends[:-1])
        found.update((pair, part.astype(np.float64)) for pair, part in zip(batch, parts, strict=True))
    return [found[pair] if pair[1] else np.zeros(0) for pair in pairs]


def _logprobs(model: LanguageModel, readout: Readout, targets: Tensor) -> Tensor:
    states = readout.states.index_select(0, readout.index)
    if not model.has_sliced_head:
        return torch.cat(
            [
                model.logits(states[chunk]).log_softmax(-1).gather(1, targets[chunk, None])[:, 0]
                for chunk in model.chunks(len(states))
            ]
        )
    normalisers = torch.stack([_logsumexp_(part(readout.states)) for part in model.head_slices]).logsumexp(0)
    return model.chosen_logits(states, targets) - normalisers[readout.index]


def _logsumexp_(logits: Tensor) -> Tensor:
    """Works in place, where `torch.logsumexp` copies."""
    top = logits.amax(-1, keepdim=True)
    return exp_below_(logits, top).sum(-1).log_() + top[:, 0]


def policy_logits(
    model: LanguageModel, states: Tensor, blocked: Sequence[Tensor], temperature: float
) -> Tensor:
    """(n, vocabulary): the one distribution that both sampling and the loss use."""
    mask = blocked[0] if all(row is blocked[0] for row in blocked) else torch.stack(list(blocked))
    logits = model.logits(states)
    if temperature != 1:
        logits /= temperature
    return logits.masked_fill_(mask, _BLOCKED_LOGIT)


class Measures(NamedTuple):
    """Of the policy's distribution in each place. All have one shape, and gradients."""

    logprobs: Tensor  # of the targets
    entropies: Tensor
    grades: Tensor  # the expected one, or 0 if none are given


def _row_products(left: Tensor, right: Tensor) -> Tensor:
    return torch.einsum("nv,nv->n", left, right)


class _Measuring(torch.autograd.Function):
    """The three measures of some logits, which it overwrites. Autograd would make a dozen arrays as large."""

    @staticmethod
    def forward(ctx: Any, logits: Tensor, targets: Tensor, grades: Tensor | None) -> Tensor:
        probabilities = torch.softmax(logits, -1, out=large_empty(logits, logits.shape))
        top, likeliest = logits.amax(-1, keepdim=True), probabilities.amax(-1, keepdim=True)
        logprobs = logits.detach().sub_(top).add_(likeliest.log_())
        entropies = -_row_products(probabilities, logprobs)
        expected = torch.zeros_like(entropies) if grades is None else _row_products(probabilities, grades)
        measures = torch.stack([logprobs.gather(1, targets)[:, 0], entropies, expected])
        ctx.save_for_backward(logprobs, probabilities, targets, grades, measures)
        return measures

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        logprobs, probabilities, targets, grades, measures = ctx.saved_tensors
        (of_target, of_entropy, of_grade), (_, entropies, expected) = gradient[..., None], measures[..., None]
        slopes = logprobs.mul_(-of_entropy).sub_(of_target + of_entropy * entropies + of_grade * expected)
        if grades is not None:
            slopes.addcmul_(grades, of_grade)
        return slopes.mul_(probabilities).scatter_add_(1, targets, of_target), None, None


def measure_policy(
    model: LanguageModel,
    states: Tensor,
    targets: Tensor,
    blocked: Sequence[Tensor],
    temperature: float,
    grades: Tensor | None = None,
) -> Measures:
    """`grades` is (n, vocabulary). Logits are made again on the way back, and so are never all held."""

    def measure(chunk_states: Tensor, chunk: slice) -> Tensor:
        logits = policy_logits(model, chunk_states, blocked[chunk], temperature)
        apply: Callable[..., Tensor] = _Measuring.apply
        return apply(logits, targets[chunk, None], None if grades is None else grades[chunk])

    parts = [checkpoint(measure, states[c], c, use_reentrant=False) for c in model.chunks(len(states))]
    return Measures(*torch.cat(parts, dim=1))
