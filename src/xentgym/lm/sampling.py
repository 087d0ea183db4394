"""Samples replies in batches. Each reply has its own seed, so its batch does not steer it."""

import math
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import torch
from torch import Tensor

from xentgym.lm.decoders import best_decoder, count_lanes
from xentgym.lm.model import LanguageModel
from xentgym.lm.scoring import TokenMask, policy_logits
from xentgym.lm.tokenizer import Ids

_BLOCK = 256


@dataclass(frozen=True)
class Request:
    prompt: Ids
    max_tokens: int
    mask: TokenMask
    seed: int


@dataclass(frozen=True)
class Sample:
    request: Request
    ids: Ids  # with the stop token, if one was sampled
    logprobs: tuple[float, ...]  # nats, under the mask and the temperature
    states: Tensor | None  # (tokens, width), before each token

    def blocked(self) -> list[Tensor]:
        """The mask that each token was sampled under."""
        return [self.request.mask(self.ids[:length]) for length in range(len(self.ids))]


def special_tokens(model: LanguageModel) -> Tensor:
    """The tokens that are no text: markers, and the spare rows of the output layer."""
    blocked = torch.arange(model.vocabulary_size) >= len(model.tokenizer.inner)
    blocked[[i for i in model.tokenizer.special_ids | model.stop_ids if i < len(blocked)]] = True
    return blocked.to(model.device)


@torch.no_grad()
def sample(
    model: LanguageModel,
    requests: Sequence[Request],
    temperature: float = 1.0,
    min_p: float = 0.0,
    keep_states: bool = False,
) -> list[Sample]:
    """Temperature 0 is greedy. `min_p` drops tokens less likely than that share of the likeliest."""
    for request in requests:
        model.check_fits(request.prompt, request.max_tokens)
    samples: dict[int, Sample] = {}
    for numbers in _batches(model, requests):
        batch = _sample_batch(model, [requests[i] for i in numbers], temperature, min_p, keep_states)
        samples.update(zip(numbers, batch, strict=True))
    return [samples[number] for number in range(len(requests))]


def _batches(model: LanguageModel, requests: Sequence[Request]) -> Iterator[list[int]]:
    """Request numbers, with equal prompts side by side and the cache within its budget."""
    order = sorted(
        range(len(requests)),
        key=lambda i: (requests[i].max_tokens, len(requests[i].prompt), requests[i].prompt),
    )
    for steps, run in groupby(order, key=lambda i: requests[i].max_tokens):
        numbers = list(run)
        prompts = [requests[i].prompt for i in numbers]
        lanes = count_lanes(model, prompts, steps) or 1
        most_rows = max(1, model.cached_tokens // (len(prompts[-1]) + lanes * steps))
        rows = len(numbers) // lanes
        size = lanes * math.ceil(rows / math.ceil(rows / most_rows))  # even, so no batch is a small remainder
        yield from (numbers[start : start + size] for start in range(0, len(numbers), size))


def _sample_batch(
    model: LanguageModel, requests: list[Request], temperature: float, min_p: float, keep_states: bool
) -> list[Sample]:
    steps = requests[0].max_tokens
    decoder = best_decoder(model, [request.prompt for request in requests], steps)
    generators = [random.Random(request.seed) for request in requests]
    replies: list[Ids] = [()] * len(requests)
    logprobs = torch.zeros(len(requests), steps, device=model.device)
    tokens = torch.zeros(len(requests), dtype=torch.long, device=model.device)
    history = []
    live = list(range(len(requests)))
    for step in range(steps):
        states = decoder.send(tokens) if step else next(decoder)
        if keep_states:
            history.append(states)
        for chunk in model.chunks(len(live)):
            rows = live[chunk]
            blocked = [requests[row].mask(replies[row]) for row in rows]
            probabilities = policy_logits(model, states[rows], blocked, temperature or 1).softmax(-1)
            if temperature:
                uniforms = [[generators[row].random(), generators[row].random()] for row in rows]
                chosen = _draw(probabilities, uniforms, min_p)
            else:
                chosen = probabilities.argmax(-1, keepdim=True)
            tokens[rows], logprobs[rows, step] = chosen[:, 0], probabilities.gather(1, chosen)[:, 0].log()
        chosen_ids = tokens.tolist()
        for row in live:
            replies[row] += (chosen_ids[row],)
        live = [row for row in live if chosen_ids[row] not in model.stop_ids]
        if not live:
            break
    model.check_finite(logprobs)
    kept = torch.stack(history, dim=1) if keep_states else None
    return [
        Sample(request, ids, tuple(values[: len(ids)]), None if kept is None else kept[row, : len(ids)])
        for row, (request, ids, values) in enumerate(zip(requests, replies, logprobs.tolist(), strict=True))
    ]


def _draw(probabilities: Tensor, uniforms: list[list[float]], min_p: float) -> Tensor:
    """(n, 1). Picks a block of the vocabulary and then a token in it, as one long running total is slow."""
    if min_p:
        for row, top in zip(probabilities, probabilities.amax(-1).tolist(), strict=True):
            torch.threshold_(row, min_p * top, 0)
    size = probabilities.shape[1]
    whole, rest = probabilities.split([size - size % _BLOCK, size % _BLOCK], dim=1)
    blocks = torch.cat([whole.unflatten(1, (size // _BLOCK, _BLOCK)).sum(-1), rest.sum(-1, keepdim=True)], 1)
    for_block, for_token = probabilities.new_tensor(uniforms).split(1, dim=1)
    ids = _pick(blocks, for_block) * _BLOCK + torch.arange(_BLOCK, device=blocks.device)
    return ids.gather(1, _pick(probabilities.gather(1, ids.clamp(max=size - 1)) * (ids < size), for_token))


def _pick(weights: Tensor, uniforms: Tensor) -> Tensor:
    totals = weights.cumsum(-1)
    chosen = (totals[:, :-1] <= totals[:, -1:] * uniforms).sum(-1, keepdim=True)
    # Rounding in the totals can land on a blocked token.
    return chosen.where(weights.gather(1, chosen) > 0, weights.argmax(-1, keepdim=True))
