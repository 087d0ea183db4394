"""Works through items in batches, which are shared out among processes and are the unit of resuming."""

import math
from collections.abc import Callable, Container, Iterator, Sequence
from functools import partial
from typing import TypeVar

from xentgym import ranks
from xentgym.console import progress_bar

_T = TypeVar("_T")


def in_batches(items: Sequence[int], at_once: int, description: str) -> Iterator[Sequence[int]]:
    with progress_bar() as bar:
        job = bar.add_task(description, total=len(items))
        for start in range(0, len(items), at_once):
            yield (batch := items[start : start + at_once])
            bar.advance(job, len(batch))


def share_out(
    work: Callable[[Sequence[int]], list[_T]], items: Sequence[int], at_once: int, description: str
) -> Iterator[list[_T]]:
    """The work on the items, a batch for each process at a time. All get all the results, in order."""

    def own_share(part: Sequence[int]) -> list[_T]:
        return work(own) if (own := part[ranks.own() * at_once :][:at_once]) else []

    for part in in_batches(items, at_once * ranks.count(), description):
        yield [each for made in ranks.on_each(partial(own_share, part)) for each in made]


def unfinished(items: Sequence[int], done: Container[int], at_once: int) -> list[int]:
    """Whole batches, as a result's last digits depend on its batch. The caller drops those that are done."""
    batches = (items[start : start + at_once] for start in range(0, len(items), at_once))
    return [item for batch in batches if not all(each in done for each in batch) for item in batch]


def even_share(items: Sequence[int], at_once: int) -> int:
    """A batch size that leaves no process idle."""
    return max(1, min(at_once, math.ceil(len(items) / ranks.count())))
