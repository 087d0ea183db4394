"""Runs many token sequences at once, computing each shared prefix a single time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np
import torch
from torch import Tensor

from xentgym.lm.attention import Block, Layout
from xentgym.lm.model import UNLIMITED, LanguageModel
from xentgym.lm.prefixes import PrefixStore
from xentgym.lm.trees import Pair, Tree, grow_trees

Table = list[Tree]  # a row for each, padded to the first
_STORED_PER_TOKEN = 8  # a pass holds as much for this many stored tokens as for one that it runs
_STRIP = 64  # queries; the CPU's attention kernel skips no masked keys unless it is given strips


def padded(rows: Sequence[Sequence[int]]) -> np.ndarray:
    """The rows with zeros on their right."""
    table = np.zeros((len(rows), max(map(len, rows))), dtype=np.int64)
    for line, row in zip(table, rows, strict=True):
        line[: len(row)] = row
    return table


def _tables(model: LanguageModel, trees: list[Tree]) -> Iterator[Table]:
    """Rows of like length, so that little is spent on padding."""
    table: Table = []
    width = trunk = padding = 0
    for tree in sorted(trees, key=lambda tree: -len(tree.ids)):
        trunk, padding = max(trunk, len(tree.trunk)), padding + width - len(tree.ids)
        if table and (
            (len(table) + 1) * (width + trunk // _STORED_PER_TOKEN) > model.budget.tokens
            # A row too long for a hand-made mask must not share a table with one that needs it.
            or width > model.tree_reach >= len(tree.ids)
            or (model.shortcuts.flat and padding > model.budget.padding)
        ):
            yield table
            table = []
        if not table:
            width, trunk, padding = len(tree.ids), len(tree.trunk), 0
        table.append(tree)
    if table:
        yield table


def _is_flat(model: LanguageModel, table: Table) -> bool:
    return model.shortcuts.flat and len(table[0].ids) <= model.tree_reach


def _passes(model: LanguageModel, trees: list[Tree]) -> Iterator[list[Table]]:
    tables: list[Table] = []
    tokens = 0
    for table in _tables(model, trees):
        size = len(table) * len(table[0].ids)
        if tables and (tokens + size > model.budget.tokens or not _is_flat(model, tables[0])):
            yield tables
            tables, tokens = [], 0
        tables.append(table)
        tokens += size
    if tables:
        yield tables


def _mask(model: LanguageModel, table: Table) -> Tensor:
    ends = model.tensor(padded([tree.ends for tree in table]))
    keys = torch.arange(ends.shape[1], device=model.device)
    queries = keys[:, None]
    visible = (keys == queries) | (keys < queries) & (queries < ends[:, None, :])
    stored = model.tensor(padded([[1] * len(tree.trunk) for tree in table])).bool()
    return model.additive_mask(torch.cat([stored[:, None].expand(-1, len(keys), -1), visible], dim=2))


def _block(model: LanguageModel, table: Table) -> Block:
    width, trunks = len(table[0].ids), padded([tree.trunk for tree in table])
    strips = model.device.type == "cpu" and 2 * _STRIP < width <= 16 * _STRIP and not torch.is_grad_enabled()
    mask = _mask(model, table) if strips or not all(tree.is_line for tree in table) else None
    return Block(
        len(table),
        width,
        mask,
        model.tensor(trunks) if trunks.size else None,
        _STRIP if strips else UNLIMITED,
    )


def _starts(tables: list[Table]) -> Iterator[tuple[Tree, int]]:
    """Each tree, and where its nodes begin among all the pass's tokens."""
    widths = (len(table[0].ids) for table in tables for _ in table)
    return zip((tree for table in tables for tree in table), accumulate(widths, initial=0), strict=False)


def _forward(model: LanguageModel, tables: list[Table], store: PrefixStore | None) -> Tensor:
    """(tokens, width), table after table."""
    ids = model.tensor(np.concatenate([padded([tree.ids for tree in t]).ravel() for t in tables]))
    depths = model.tensor(np.concatenate([padded([tree.depths for tree in t]).ravel() for t in tables]))
    if not _is_flat(model, table := tables[0]):
        ids, depths = ids.view(len(table), -1), depths.view(len(table), -1)
        if all(tree.is_line for tree in table):
            # Padding on the right is invisible to a causal model, and shifts no position.
            return model.run(ids)[0].flatten(0, 1)
        return model.run(ids, position_ids=depths, attention_mask=_mask(model, table))[0].flatten(0, 1)
    kept = [
        start + nodes[depth - len(tree.trunk)]
        for tree, start in _starts(tables)
        for prefix, nodes in tree.prefixes.items()
        for depth in (store.reserve(prefix) if store else ())
    ]
    layout = Layout([_block(model, table) for table in tables], store, model.tensor(kept).long())
    no_mask = torch.empty(1, 1, 0, 0, dtype=model.dtype, device=model.device)  # so that the model makes none
    hidden, _ = model.run(ids[None], position_ids=depths[None], attention_mask=no_mask, layout=layout)
    if store:
        store.commit()
    return hidden[0]


@dataclass(frozen=True)
class Readout:
    """The states that predict the texts of some pairs."""

    pairs: list[int]  # their numbers
    states: Tensor  # (distinct states, width)
    index: Tensor  # (tokens,): each text token's state, pair after pair


def read_states(
    model: LanguageModel, pairs: Sequence[Pair], store: PrefixStore | None = None
) -> Iterator[Readout]:
    """Runs pairs whose texts are not empty, a pass at a time. A store is for a model that never changes."""
    for context, text in pairs:
        model.check_fits(context + text)
    if store:
        store.make_room([context[:-1] for context, _ in pairs])
    for tables in _passes(model, grow_trees(model, pairs, store)):
        readouts = {
            number: np.add(nodes, start)
            for tree, start in _starts(tables)
            for number, nodes in tree.readouts.items()
        }
        distinct, index = np.unique(np.concatenate(list(readouts.values())), return_inverse=True)
        states = _forward(model, tables, store).index_select(0, model.tensor(distinct))
        yield Readout(list(readouts), states, model.tensor(index))


def token_states(model: LanguageModel, pairs: Sequence[Pair]) -> Tensor:
    """(tokens, width): the state before each text token, in the pairs' order. Gradients flow."""
    states: dict[int, Tensor] = {}
    for readout in read_states(model, pairs):
        lengths = [len(pairs[number][1]) for number in readout.pairs]
        parts = readout.states.index_select(0, readout.index).split(lengths)
        states.update(zip(readout.pairs, parts, strict=True))
    return torch.cat([states[number] for number in range(len(pairs))])
