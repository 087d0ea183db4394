"""Log-probabilities of given tokens, in nats."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from xentgym.lm.model import LanguageModel
from xentgym.lm.packing import Pair, Readout, read_states
from xentgym.lm.tokenizer import Ids

# From the tokens of a reply so far to the tokens that may not come next: booleans, (vocabulary,).
TokenMask = Callable[[Ids], Tensor]

_BLOCKED_LOGIT = -1e9  # has probability 0, and unlike -inf leaves the entropy and its gradient finite


@torch.inference_mode()
def score(model: LanguageModel, pairs: Sequence[Pair]) -> list[np.ndarray]:
    """Each text's log-probabilities after its context, token by token."""
    distinct = list(dict.fromkeys(pair for pair in pairs if pair[1]))
    found: dict[Pair, np.ndarray] = {}
    for readout in read_states(model, distinct):
        batch = [distinct[number] for number in readout.pairs]
        logprobs = _logprobs(model, readout, model.tensor([token for _, text in batch for token in text]))
        model.check_finite(logprobs)
        ends = np.cumsum([len(text) for _, text in batch])
        parts = np.split(logprobs.cpu().numpy(), ends[:-1])
        found.update((pair, part.astype(np.float64)) for pair, part in zip(batch, parts, strict=True))
    return [found[pair] if pair[1] else np.zeros(0) for pair in pairs]


def _logprobs(model: LanguageModel, readout: Readout, targets: Tensor) -> Tensor:
    states = readout.states[readout.index]
    if not (model.shortcuts.linear_head and model.dtype == torch.float32):
        return torch.cat(
            [
                model.logits(states[chunk]).log_softmax(-1).gather(1, targets[chunk, None])[:, 0]
                for chunk in model.chunks(len(states))
            ]
        )
    chosen = torch.linalg.vecdot(states, model.head.weight[targets])
    if model.head.bias is not None:
        chosen += model.head.bias[targets]
    normalisers = torch.stack([_logsumexp_(part(readout.states)) for part in model.head_slices]).logsumexp(0)
    logprobs: Tensor = chosen - normalisers[readout.index]
    return logprobs


def _logsumexp_(logits: Tensor) -> Tensor:
    """Works in place, where `torch.logsumexp` copies."""
    top = logits.amax(-1, keepdim=True)
    return logits.sub_(top).exp_().sum(-1).log_() + top[:, 0]


def policy_logprobs(
    model: LanguageModel, states: Tensor, blocked: Sequence[Tensor], temperature: float
) -> Tensor:
    """(n, vocabulary): the one distribution that both sampling and the loss use."""
    mask = blocked[0] if all(row is blocked[0] for row in blocked) else torch.stack(list(blocked))
    logits = model.logits(states)
    if temperature != 1:
        logits /= temperature
    return logits.masked_fill_(mask, _BLOCKED_LOGIT).log_softmax(-1)


def logprobs_and_entropies(
    model: LanguageModel, states: Tensor, targets: Tensor, blocked: Sequence[Tensor], temperature: float
) -> tuple[Tensor, Tensor]:
    """Both (n,), with gradients. Logits are made again on the way back, and so are never all held."""

    def measure(chunk_states: Tensor, chunk: slice) -> Tensor:
        logprobs = policy_logprobs(model, chunk_states, blocked[chunk], temperature)
        entropies = -torch.linalg.vecdot(logprobs.exp(), logprobs)
        return torch.stack([logprobs.gather(1, targets[chunk, None])[:, 0], entropies])

    parts = [checkpoint(measure, states[c], c, use_reentrant=False) for c in model.chunks(len(states))]
    logprobs, entropies = torch.cat(parts, dim=1)
    return logprobs, entropies
