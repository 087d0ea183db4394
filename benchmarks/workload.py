"""The work that both sides are given."""

import random
import time
from dataclasses import dataclass, field
from typing import Any

import gymnasium
from transformers import TrainerCallback

from xentgym.envs.xent.stories import PACK, load_stories

JUDGE = "openai-community/gpt2"

Plays = list[tuple[list[str], list[str]]]  # stories, moves


@dataclass(frozen=True)
class Timing:
    rate: float  # a second
    scores: list[float] = field(default_factory=list)  # which the other side must match
    operations: float = 0.0  # of the matrix products that the work needs, a second
    most_operations: float = 0.0  # the machine's best, just before or just after


def plays(game: str, maps: int, moves_a_map: int) -> Plays:
    """Every map once, then every map again, and so on. No two moves are alike, and each fills 10 tokens."""
    generator = random.Random(0)
    pack = list(load_stories(PACK).values())
    words = [word for story in pack for word in story.split() if word.isalpha() and len(word) > 5]
    chosen = [generator.sample(pack, 2 if game == "Two-Ways" else 1) for _ in range(maps)]
    if game == "Horizon":
        each = [_legal_horizon_plays(stories, moves_a_map, generator) for stories in chosen]
        return [play for plays_of_a_round in zip(*each, strict=True) for play in plays_of_a_round]
    return [
        (stories, [" ".join(generator.sample(words, 10))]) for _ in range(moves_a_map) for stories in chosen
    ]


def _legal_horizon_plays(stories: list[str], count: int, generator: random.Random) -> Plays:
    """Runs of the story's own words, which its context mostly makes likelier."""
    env, words, found = (
        gymnasium.make("xentgym/Horizon-v0", judge=JUDGE, rules="xent"),
        stories[0].split(),
        {},
    )
    while len(found) < count:
        moves = [" " + " ".join(words[generator.randrange(len(words) - 5) :][:5]) for _ in range(2)]
        env.reset(options={"stories": stories})
        if [env.step(move)[2] for move in moves][-1]:
            found[tuple(moves)] = (stories, moves)
    return list(found.values())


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
