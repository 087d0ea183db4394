"""Finds the shortcuts that are exact for a model, by comparing each with a plain forward pass."""

from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor

from xentgym.errors import ModelError
from xentgym.lm.attention import accept_layouts
from xentgym.lm.decoders import Decoder, padded_decoder, tree_decoder
from xentgym.lm.model import LanguageModel, Shortcuts
from xentgym.lm.packing import padded, token_states

_PROMPTS = [(11, 12, 13), (11, 12, 13), (11, 12, 14, 15, 16), (11, 12, 14, 15, 16)]
_REPLIES = [(21, 22, 23), (24, 25, 26), (27, 28, 29), (30, 31, 32)]
_ATTENTION_LAYERS = {"full_attention", "sliding_attention", "chunked_attention"}


def _agrees(model: LanguageModel, shortcut: Callable[[], Tensor], plain: Tensor) -> bool:
    try:
        error = (shortcut().float() - plain.float()).norm() / plain.float().norm()
    except Exception:  # each architecture refuses a mask or a cache in its own way
        return False
    return bool(error < (1e-4 if model.dtype == torch.float32 else 4 * torch.finfo(model.dtype).eps))


@torch.no_grad()
def enable_exact_shortcuts(model: LanguageModel) -> None:
    pairs = list(zip(_PROMPTS, _REPLIES, strict=True))
    apart = [((5, 6), (7,) * 16)]  # a longer row, which goes first
    hidden, _ = model.run(model.tensor(padded([prompt + reply for prompt, reply in pairs])))
    model.check_finite(hidden)
    if not _agrees(model, lambda: hidden[0, :3], hidden[1, :3]):
        raise ModelError(f"{model.name} reads ahead, so it is not a causal language model; use one that is")
    plain = torch.cat([row[len(prompt) - 1 :][:3] for row, prompt in zip(hidden, _PROMPTS, strict=True)])

    def decoded(decoder: Decoder) -> Tensor:
        first, second, _ = model.tensor(_REPLIES).T.contiguous()
        return torch.stack([next(decoder), decoder.send(first), decoder.send(second)], dim=1).flatten(0, 1)

    head, loud = model.head, plain[:2] * 50  # a soft cap shows only on large logits
    linear_head = _agrees(
        model, lambda: torch.nn.functional.linear(loud, head.weight, head.bias), model.logits(loud)
    )
    # A recurrent layer leaks between branches, perhaps too little to see in half precision.
    only_attention = set(getattr(model.config, "layer_types", None) or ()) <= _ATTENTION_LAYERS
    model.shortcuts = Shortcuts(tree=only_attention)
    tree = only_attention and _agrees(model, lambda: token_states(model, pairs), plain)
    # A model with chunked attention also scales its queries by their places in the row.
    flat = tree and not getattr(model.config, "attention_chunk_size", None) and accept_layouts(model.network)
    model.shortcuts = Shortcuts(tree=tree, flat=flat)
    model.shortcuts = replace(
        model.shortcuts,
        linear_head=linear_head,
        flat=flat and _agrees(model, lambda: token_states(model, pairs + apart)[: len(plain)], plain),
        tree_cache=tree and _agrees(model, lambda: decoded(tree_decoder(model, _PROMPTS, 3, 2)), plain),
        padded_cache=_agrees(model, lambda: decoded(padded_decoder(model, _PROMPTS)), plain),
    )
