"""The calls whose values are fixed once per map, before play."""

import random
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from xentgym.envs.xent.values import Fault, Strings, Text
from xentgym.rewards.judge import Judge

MASK = "[masked]"
_LONGEST_SPAN = 3  # words


@dataclass
class MapSource:
    stories: Iterator[str]
    judge: Judge
    generator: random.Random


def story(source: MapSource) -> Text:
    return Text(next(source.stories))


def generate_list(source: MapSource, prompt: str, n: int) -> Strings:
    from xentgym.envs.xent.writing import write_list

    return write_list(source.judge.model, prompt, n, source.generator.getrandbits(48))


def generate_masked(source: MapSource, n: int) -> Strings:
    """A story, and the story with `n` spans of words hidden, one in each of `n` equal parts."""
    text = next(source.stories)
    words = list(re.finditer(r"\S+", text))
    part = len(words) // n
    if part < 2:
        raise Fault(f"a story of {len(words)} words is too short to hide {n} spans")
    masked = text
    for number in reversed(range(n)):
        length = source.generator.randint(1, min(_LONGEST_SPAN, part - 1))
        first = number * part + source.generator.randint(1, part - length)  # so that spans never touch
        masked = masked[: words[first].start()] + MASK + masked[words[first + length - 1].end() :]
    return text, masked


def generate_list_next_token(source: MapSource, n: int = 1) -> Strings:
    """A story up to a random token, and the next `n` tokens."""
    tokenizer = source.judge.tokenizer
    text = next(source.stories)
    ids = tokenizer.encode(text)
    cuts = list(range(1, len(ids) - n + 1))
    source.generator.shuffle(cuts)
    for cut in cuts:
        prefix, following = tokenizer.decode(ids[:cut]), tokenizer.decode_inside(ids[cut : cut + n])
        if "\ufffd" not in prefix[-1:] + following[-1:]:  # a token can end inside a character
            return prefix, following
    raise Fault(f"a story of {len(ids)} tokens is too short to hold back {n}")


MAP_CALLS: dict[str, Callable[..., Any]] = {
    call.__name__: call for call in (story, generate_list, generate_masked, generate_list_next_token)
}
