"""Attention for a batch that is laid end to end in one row, so that no other layer meets any padding."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count
from typing import Any

import torch
from torch import Tensor
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import sdpa_mask

from xentgym.lm.prefixes import PrefixStore

_NAME = "xentgym_sdpa"


@dataclass(frozen=True)
class Block:
    """A stretch of the row that attention reads as a table."""

    rows: int
    width: int
    mask: Tensor | None  # (rows, 1, width, trunk + width), or None if it is plainly causal
    trunks: Tensor | None  # (rows, trunk): the slots of stored tokens
    strip: int  # queries at a time; the keys after a strip are skipped


@dataclass(frozen=True)
class Layout:
    blocks: list[Block]
    store: PrefixStore | None
    kept: Tensor  # the places in the row whose keys and values go to the store
    layers: Iterator[int] = field(default_factory=count)


def _attend(
    module: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Any,
    layout: Layout | None = None,
    **more: Any,
) -> tuple[Tensor, None]:
    """The states are (1, heads, tokens, width). With no layout, this is the library's own attention."""
    if layout is None:
        return sdpa_attention_forward(module, query, key, value, mask, **more)
    assert not mask.numel(), "the model made a mask of its own"
    layer, states = next(layout.layers), [each[0].transpose(0, 1) for each in (query, key, value)]
    if layout.store and len(layout.kept):
        layout.store.write(layer, *(each.index_select(0, layout.kept) for each in states[1:]))
    sizes, outputs = [block.rows * block.width for block in layout.blocks], []
    for block, *parts in zip(layout.blocks, *(each.split(sizes) for each in states), strict=True):
        tables = [part.unflatten(0, (block.rows, block.width)) for part in parts]
        if layout.store and block.trunks is not None:
            stored = layout.store.read(layer, block.trunks)
            tables[1:] = [torch.cat(both, dim=1) for both in zip(stored, tables[1:], strict=True)]
        outputs.append(_in_strips(module, block, *(table.transpose(1, 2) for table in tables), **more))
    return torch.cat(outputs)[None], None


def _in_strips(module: Any, block: Block, query: Tensor, key: Tensor, value: Tensor, **more: Any) -> Tensor:
    if block.mask is None or block.strip >= block.width:
        return sdpa_attention_forward(module, query, key, value, block.mask, **more)[0].flatten(0, 1)
    strips = []
    for start in range(0, block.width, block.strip):
        own, seen = slice(start, start + block.strip), slice(key.shape[2] - block.width + start + block.strip)
        states = query[:, :, own], key[:, :, seen], value[:, :, seen]
        strips.append(sdpa_attention_forward(module, *states, block.mask[:, :, own, seen], **more)[0])
    return torch.cat(strips, dim=1).flatten(0, 1)


AttentionInterface.register(_NAME, _attend)
AttentionMaskInterface.register(_NAME, sdpa_mask)


def accept_layouts(network: Any) -> bool:
    """False if the model has attention of another kind."""
    if network.config._attn_implementation == "sdpa" and network.is_backend_compatible():
        network.set_attn_implementation(_NAME)
    return bool(network.config._attn_implementation == _NAME)
