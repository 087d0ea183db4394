"""The work that both sides are given."""

import random
import time
from dataclasses import dataclass, field
from typing import Any

from transformers import TrainerCallback

from xentgym.envs.xent.stories import PACK, load_stories

JUDGE = "openai-community/gpt2"

Plays = list[tuple[str, str]]  # story, move


@dataclass(frozen=True)
class Timing:
    rate: float  # a second
    scores: list[float] = field(default_factory=list)  # which the other side must match


def plays(maps: int, moves_a_map: int) -> Plays:
    """Every map once, then every map again, and so on. No two moves are alike, and each fills 10 tokens."""
    generator = random.Random(0)
    pack = list(load_stories(PACK).values())
    words = [word for story in pack for word in story.split() if word.isalpha() and len(word) > 5]
    stories = generator.sample(pack, maps)
    return [(story, " ".join(generator.sample(words, 10))) for _ in range(moves_a_map) for story in stories]


class StepClock(TrainerCallback):
    """Times the steps after the first rollout's."""

    def __init__(self, warm_up_steps: int) -> None:
        self.warm_up_steps = warm_up_steps
        self.times: list[float] = []

    def on_step_end(self, *_: Any, **__: Any) -> None:
        self.times.append(time.perf_counter())

    def steps_a_second(self) -> float:
        timed = self.times[self.warm_up_steps - 1 :]
        return (len(timed) - 1) / (timed[-1] - timed[0])
