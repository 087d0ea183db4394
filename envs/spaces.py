"""A Gymnasium space for any Unicode text, which also survives an async vector's shared memory."""

import multiprocessing
import string
from collections.abc import Sequence
from typing import Any

from gymnasium.spaces import Text
from gymnasium.vector.utils import create_shared_memory, read_from_shared_memory, write_to_shared_memory

from xentgym.envs.contract import MAX_CHARACTERS
from xentgym.errors import TooLongError

_LENGTH_BYTES = 4
_SAMPLE_LENGTH = 40


class UnicodeText(Text):
    """Holds any text up to the limit. Samples are short ASCII, as listing all of Unicode takes seconds."""

    def __init__(self) -> None:
        super().__init__(MAX_CHARACTERS, min_length=0, charset=string.ascii_letters + " ")

    def contains(self, x: Any) -> bool:
        return isinstance(x, str) and len(x) <= self.max_length

    def sample(self, mask: Any = None, probability: Any = None) -> str:
        if mask is None and probability is None:
            mask = (int(self.np_random.integers(_SAMPLE_LENGTH)), None)
        return super().sample(mask, probability)


class _SharedTexts(Sequence[str]):
    """Reads on each access. Gymnasium decodes its own `Text` once, before any worker has written."""

    def __init__(self, buffers: Sequence[Any]) -> None:
        self.buffers = buffers

    def __len__(self) -> int:
        return len(self.buffers)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return tuple(self)[index]
        stored = memoryview(self.buffers[index]).cast("B")
        length = int.from_bytes(stored[:_LENGTH_BYTES])
        return str(stored[_LENGTH_BYTES:][:length], "utf-8", "surrogatepass")

    def __deepcopy__(self, _: Any) -> tuple[str, ...]:
        return tuple(self)


@create_shared_memory.register(UnicodeText)
def _create(space: UnicodeText, n: int = 1, ctx: Any = multiprocessing) -> Any:
    return tuple(ctx.RawArray("B", _LENGTH_BYTES + 4 * space.max_length) for _ in range(n))


@read_from_shared_memory.register(UnicodeText)
def _read(space: UnicodeText, shared_memory: Any, n: int = 1) -> Any:
    return _SharedTexts(shared_memory)


@write_to_shared_memory.register(UnicodeText)
def _write(space: UnicodeText, index: int, value: Any, shared_memory: Any) -> None:
    if value not in space:
        raise TooLongError(f"an observation has {len(value)} characters; the limit is {space.max_length}")
    encoded = value.encode("utf-8", "surrogatepass")
    stored = len(encoded).to_bytes(_LENGTH_BYTES) + encoded
    memoryview(shared_memory[index]).cast("B")[: len(stored)] = stored
