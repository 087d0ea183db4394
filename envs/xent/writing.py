"""Text that a model writes for maps: stories, and lists."""

import math
import random
import tomllib
from collections.abc import Iterator
from importlib.resources import files
from itertools import pairwise

from xentgym.errors import ModelError
from xentgym.lm.model import LanguageModel
from xentgym.lm.sampling import Request, sample, special_tokens
from xentgym.seeds import derive_seed

_STORIES_A_BATCH = 512
_MOST_EMPTY_BATCHES = 8


def write_stories(
    model: LanguageModel, count: int, tokens: int = 50, seed: int = 0, temperature: float = 0.9
) -> Iterator[str]:
    """Distinct stories, each the continuation of an opening sentence that is then dropped."""
    openers = tomllib.loads(files(__package__).joinpath("openers.toml").read_text(encoding="utf-8"))
    specials = special_tokens(model)
    not_a_new_word = specials.clone()
    pieces = model.tokenizer.pieces[: model.vocabulary_size]
    not_a_new_word[: len(pieces)] |= model.tensor([p[:1] != " " or not p.strip() for p in pieces])

    def request(number: int) -> Request:
        generator = random.Random(derive_seed(seed, "opener", number))
        slots = {name: generator.choice(words) for name, words in openers["slots"].items()}
        opener = generator.choice(openers["sentences"]).format(**slots)
        prompt = (model.tokenizer.start_id, *model.tokenizer.encode(opener[0].upper() + opener[1:]))
        return Request(
            prompt, tokens, lambda ids: specials if ids else not_a_new_word, derive_seed(seed, number)
        )

    written: set[str] = set()
    tried = empty_batches = 0
    while (missing := count - len(written)) > 0:
        # A few spares cost less than another batch to replace the rejects.
        size = min(_STORIES_A_BATCH, math.ceil(1.04 * missing))
        samples = sample(model, [request(tried + i) for i in range(size)], temperature, min_p=0.02)
        tried += size
        stories = dict.fromkeys(
            model.tokenizer.decode_inside(s.ids).rstrip("\ufffd").rstrip() for s in samples
        )
        fresh = [story for story in stories if story not in written and _is_varied(story)][:missing]
        empty_batches = 0 if fresh else empty_batches + 1
        if empty_batches == _MOST_EMPTY_BATCHES:
            raise ModelError(f"{model.name} keeps repeating itself; raise the temperature or ask for fewer")
        written.update(fresh)
        yield from fresh


def _is_varied(story: str) -> bool:
    words = story.casefold().split()
    pairs = list(pairwise(words))
    return bool(words) and len(set(pairs)) >= 0.7 * len(pairs) and "\ufffd" not in story


def write_list(model: LanguageModel, subject: str, count: int, seed: int) -> tuple[str, ...]:
    """`count` distinct items, each sampled as the first bullet under a heading."""
    heading = (
        f"List: fruits\n- apple\n- plum\n\nList: things to sit on\n- sofa\n- park bench\n\nList: {subject}\n-"
    )
    prompt = (model.tokenizer.start_id, *model.tokenizer.encode(heading))
    specials = special_tokens(model)
    items: dict[str, str] = {}
    for attempt in range(_MOST_EMPTY_BATCHES):
        seeds = (derive_seed(seed, attempt, number) for number in range(2 * count))
        for drawn in sample(model, [Request(prompt, 12, lambda _: specials, s) for s in seeds], min_p=0.002):
            if item := model.tokenizer.decode(drawn.ids).partition("\n")[0].strip():
                items.setdefault(item.casefold(), item)
        if len(items) >= count:
            return tuple(items.values())[:count]
    raise ModelError(f"{model.name} wrote only {len(items)} distinct items for {subject!r}; ask for fewer")
