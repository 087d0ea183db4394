"""Sorts token sequences into prefix trees, in which what they share stands once."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import torch

from xentgym.lm.model import LanguageModel
from xentgym.lm.prefixes import SHORTEST, PrefixStore
from xentgym.lm.tokenizer import Ids, common_length

Pair = tuple[Ids, Ids]  # a context, which is not empty, and the text that follows it

# Running a token through the layers costs about as much as this many query-key pairs of attention: without
# gradients, and with them.
_ATTENTION_PAIRS_PER_TOKEN = (1024, 400)


@dataclass
class Tree:
    """Its nodes are in depth-first order."""

    trunk: list[int] = field(default_factory=list)  # the slots of stored tokens that come before all nodes
    ids: list[int] = field(default_factory=list)
    depths: list[int] = field(default_factory=list)
    ends: list[int] = field(default_factory=list)  # node i is seen by the nodes from i up to ends[i]
    path: list[int] = field(default_factory=list)  # the nodes of the latest sequence
    readouts: dict[int, list[int]] = field(default_factory=dict)  # pair number -> nodes that predict its text
    prefixes: dict[Ids, list[int]] = field(default_factory=dict)  # worth storing, each with its nodes

    @property
    def is_line(self) -> bool:
        """If so, it needs no mask."""
        return not self.trunk and len(self.path) == len(self.ids)

    def add(self, number: int, pair: Pair, shared: int) -> None:
        """`shared` counts the tokens that it has in common with the latest sequence, or else the trunk's."""
        (context, text), start = pair, len(self.trunk)
        fresh = (context + text)[shared:-1]
        self.path[shared - start :] = range(len(self.ids), len(self.ids) + len(fresh))
        self.ids += fresh
        self.depths += range(shared, shared + len(fresh))
        self.ends += [0] * len(fresh)
        for node in self.path:
            self.ends[node] = len(self.ids)
        self.readouts[number] = self.path[len(context) - 1 - start :]
        if len(context) > SHORTEST:
            self.prefixes[context[:-1]] = self.path[: len(context) - 1 - start]


def grow_trees(model: LanguageModel, pairs: Sequence[Pair], store: PrefixStore | None) -> list[Tree]:
    trees: list[Tree] = []
    previous: Ids = ()
    for sequence, number in sorted(((context + text)[:-1], i) for i, (context, text) in enumerate(pairs)):
        context, shared = pairs[number][0], common_length(previous, sequence)
        trunk = store.recall(context[:-1]) if store and len(sequence) <= model.tree_reach else []
        if not trees or not _may_join(model, trees[-1], len(context), len(sequence), shared, len(trunk)):
            trees.append(Tree(trunk if len(trunk) >= SHORTEST else []))
            shared = len(trees[-1].trunk)
        trees[-1].add(number, pairs[number], shared)
        previous = sequence
    return trees


def _may_join(model: LanguageModel, tree: Tree, context: int, length: int, shared: int, stored: int) -> bool:
    """For a sequence of that length, of which that many tokens are context, in the tree, and in the store."""
    if len(tree.trunk) > min(shared, context - 1) or stored >= shared + SHORTEST:
        return False
    fresh = length - shared
    width = len(tree.trunk) + len(tree.ids) + fresh
    if tree.is_line and width == length:
        return True
    return (
        model.shortcuts.tree
        and width <= min(model.tree_reach, max(model.budget.tokens, 2 * length))
        and shared * _ATTENTION_PAIRS_PER_TOKEN[torch.is_grad_enabled()] > fresh * width
    )
