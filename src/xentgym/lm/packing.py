"""Runs many token sequences at once, computing each shared prefix a single time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

from xentgym.lm.model import LanguageModel
from xentgym.lm.tokenizer import Ids, common_length

Pair = tuple[Ids, Ids]  # a context, which is not empty, and the text that follows it

# Running a token through the layers costs about as much as this many query-key pairs of attention: without
# gradients, and with them.
_ATTENTION_PAIRS_PER_TOKEN = (1024, 400)


@dataclass
class _Tree:
    """One row of a batch: a prefix tree in depth-first order."""

    ids: list[int] = field(default_factory=list)
    depths: list[int] = field(default_factory=list)
    ends: list[int] = field(default_factory=list)  # node i is seen by the nodes from i up to ends[i]
    path: list[int] = field(default_factory=list)  # the nodes of the latest sequence
    readouts: dict[int, list[int]] = field(default_factory=dict)  # pair number -> nodes that predict its text

    def add(self, sequence: Ids, shared: int) -> None:
        fresh = len(sequence) - shared
        self.path[shared:] = range(len(self.ids), len(self.ids) + fresh)
        self.ids += sequence[shared:]
        self.depths += range(shared, len(sequence))
        self.ends += [0] * fresh
        for node in self.path:
            self.ends[node] = len(self.ids)


def _grow_trees(model: LanguageModel, pairs: Sequence[Pair]) -> list[_Tree]:
    trees: list[_Tree] = []
    previous: Ids = ()
    for sequence, number in sorted(((context + text)[:-1], i) for i, (context, text) in enumerate(pairs)):
        shared = common_length(previous, sequence)
        fresh = len(sequence) - shared
        width = fresh + (len(trees[-1].ids) if trees else 0)
        extends = shared == len(previous) and width == len(sequence)  # still a line, so it needs no mask
        branches = (
            model.shortcuts.tree
            and width <= min(model.tree_reach, max(model.budget.tokens, 2 * len(sequence)))
            and shared * _ATTENTION_PAIRS_PER_TOKEN[torch.is_grad_enabled()] > fresh * width
        )
        if not trees or not (extends or branches):
            trees.append(_Tree())
            shared = 0
        trees[-1].add(sequence, shared)
        trees[-1].readouts[number] = trees[-1].path[len(pairs[number][0]) - 1 :]
        previous = sequence
    return trees


def _batches(model: LanguageModel, trees: list[_Tree]) -> Iterator[list[_Tree]]:
    """Rows of like length, so that little is spent on padding."""
    batch: list[_Tree] = []
    for tree in sorted(trees, key=lambda tree: -len(tree.ids)):
        width = len(batch[0].ids) if batch else 0
        # A row too long for a hand-made mask must not share a batch with one that needs it.
        if (len(batch) + 1) * width > model.budget.tokens or width > model.tree_reach >= len(tree.ids):
            yield batch
            batch = []
        batch.append(tree)
    if batch:
        yield batch


def padded(rows: Sequence[Sequence[int]]) -> np.ndarray:
    """The rows with zeros on their right."""
    table = np.zeros((len(rows), max(map(len, rows))), dtype=np.int64)
    for line, row in zip(table, rows, strict=True):
        line[: len(row)] = row
    return table


def _forward(model: LanguageModel, batch: list[_Tree]) -> Tensor:
    ids = model.tensor(padded([tree.ids for tree in batch]))
    if all(len(tree.path) == len(tree.ids) for tree in batch):
        # Padding on the right is invisible to a causal model, and shifts no position.
        return model.run(ids)[0]
    depths = model.tensor(padded([tree.depths for tree in batch]))
    ends = model.tensor(padded([tree.ends for tree in batch]))
    keys = torch.arange(ids.shape[1], device=model.device)
    queries = keys[:, None]
    visible = (keys == queries) | (keys < queries) & (queries < ends[:, None, :])
    return model.run(ids, position_ids=depths, attention_mask=model.additive_mask(visible))[0]


@dataclass(frozen=True)
class Readout:
    """The states that predict the texts of some pairs."""

    pairs: list[int]  # their numbers
    states: Tensor  # (distinct states, width)
    index: Tensor  # (tokens,): each text token's state, pair after pair


def read_states(model: LanguageModel, pairs: Sequence[Pair]) -> Iterator[Readout]:
    """Runs pairs whose texts are not empty, a batch at a time."""
    for context, text in pairs:
        model.check_fits(context + text)
    for batch in _batches(model, _grow_trees(model, pairs)):
        hidden = _forward(model, batch)
        nodes = [
            row * hidden.shape[1] + node
            for row, tree in enumerate(batch)
            for readout in tree.readouts.values()
            for node in readout
        ]
        distinct, index = np.unique(nodes, return_inverse=True)
        numbers = [number for tree in batch for number in tree.readouts]
        yield Readout(numbers, hidden.flatten(0, 1)[model.tensor(distinct)], model.tensor(index))


def token_states(model: LanguageModel, pairs: Sequence[Pair]) -> Tensor:
    """(tokens, width): the state before each text token, in the pairs' order. Gradients flow."""
    states: dict[int, Tensor] = {}
    for readout in read_states(model, pairs):
        lengths = [len(pairs[number][1]) for number in readout.pairs]
        parts = readout.states.index_select(0, readout.index).split(lengths)
        states.update(zip(readout.pairs, parts, strict=True))
    return torch.cat([states[number] for number in range(len(pairs))])
