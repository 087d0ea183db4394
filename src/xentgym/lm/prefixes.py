"""The keys and values of long contexts, kept so that a later batch need not run them again."""

from collections.abc import Sequence

from torch import Tensor

from xentgym.lm.kernels import large_empty
from xentgym.lm.tokenizer import Ids

SHORTEST = 16  # tokens; a shorter context is mostly a move, which never comes again


class PrefixStore:
    """For one frozen model. Each kept token has a slot, and contexts that start alike share theirs."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self._slots: dict[tuple[int, int], int] = {}  # by the slot before, and the token
        self._layers: dict[int, list[Tensor]] = {}  # keys and values, each (slots, heads, width)
        self._written = 0

    def clear(self) -> None:
        self._slots.clear()
        self._written = 0

    def make_room(self, prefixes: Sequence[Ids]) -> None:
        """Before a batch. A full store starts anew once it is of little use, so nothing is evicted midway."""
        wanted = [prefix for prefix in set(prefixes) if len(prefix) >= SHORTEST]
        interrupted, full = self._written < len(self._slots), self._written == self.capacity
        if interrupted or (full and 4 * sum(len(self.recall(p)) for p in wanted) < sum(map(len, wanted))):
            self.clear()

    def recall(self, prefix: Ids) -> list[int]:
        """The slots of as much of it as is kept."""
        slots = [-1]
        for token in prefix:
            if (slot := self._slots.get((slots[-1], token))) is None:
                break
            slots.append(slot)
        return slots[1:]

    def reserve(self, prefix: Ids) -> range:
        """The depths that get new slots. The next pass must write them, in this order."""
        slots = [-1, *self.recall(prefix)]
        known, slot = len(slots) - 1, slots[-1]
        depths = range(known, min(len(prefix), known + self.capacity - len(self._slots)))
        for depth in depths:
            slot = self._slots.setdefault((slot, prefix[depth]), len(self._slots))
        return depths

    def write(self, layer: int, *states: Tensor) -> None:
        if layer not in self._layers:
            self._layers[layer] = [large_empty(s, (self.capacity, *s.shape[1:])) for s in states]
        for store, new in zip(self._layers[layer], states, strict=True):
            store[self._written : len(self._slots)] = new

    def commit(self) -> None:
        """Once every layer is written."""
        self._written = len(self._slots)

    def read(self, layer: int, slots: Tensor) -> list[Tensor]:
        return [s.index_select(0, slots.flatten()).unflatten(0, slots.shape) for s in self._layers[layer]]
