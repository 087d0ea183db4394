"""Log-probabilities of given tokens, in nats."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from xentgym.lm.kernels import exp_below_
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
        logprobs = policy_logits(model, chunk_states, blocked[chunk], temperature).log_softmax(-1)
        probabilities = logprobs.exp()
        entropies = -torch.linalg.vecdot(probabilities, logprobs)
        expected = 0 * entropies if grades is None else torch.linalg.vecdot(probabilities, grades[chunk])
        return torch.stack([logprobs.gather(1, targets[chunk, None])[:, 0], entropies, expected])

    parts = [checkpoint(measure, states[c], c, use_reentrant=False) for c in model.chunks(len(states))]
    return Measures(*torch.cat(parts, dim=1))
