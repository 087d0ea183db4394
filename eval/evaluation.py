"""Plays a policy on a split, beside two controls."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from xentgym.console import progress_bar
from xentgym.envs.contract import Task
from xentgym.eval.intervals import estimate
from xentgym.play.policy import Ask, Policy, Reply, passing, scripted
from xentgym.play.rollout import rollout
from xentgym.play.trajectory import Trajectory


def play_items(
    task: Task, policy: Policy, limit: int | None, at_once: int, description: str
) -> list[Trajectory]:
    """The split's first `limit` items. An item's seed is its number, so every policy meets the same maps."""
    count = max(1, min(len(task), limit or len(task)))  # starting an empty split gives its own error
    played: list[Trajectory] = []

    def numbered_by_item(asks: Sequence[Ask]) -> list[Reply]:
        return policy([replace(ask, episode=ask.episode + len(played)) for ask in asks])

    with progress_bar() as bar:
        job = bar.add_task(description, total=count)
        while items := range(count)[len(played) :][:at_once]:
            played += rollout([(task, task.start(item, item=item)) for item in items], numbered_by_item)
            bar.update(job, completed=len(played))
    return played


@dataclass(frozen=True)
class Evaluation:
    played: list[Trajectory]
    mismatched: list[float]  # on each map, the score of the next map's moves; empty if there is one map
    passes: list[float]  # on each map, the score of empty moves

    @property
    def scores(self) -> list[float]:
        return [trajectory.score for trajectory in self.played]

    def metrics(self) -> dict[str, Any]:
        controls: dict[str, Any] = {"mismatched": None, "mismatched_ci": None}
        if self.mismatched:
            margins = [own - other for own, other in zip(self.scores, self.mismatched, strict=True)]
            controls = estimate(self.mismatched).fields("mismatched") | estimate(margins).fields("margin")
        invalid = [played.invalid_moves / max(1, len(played.steps)) for played in self.played]
        return controls | estimate(self.passes).fields("pass") | estimate(invalid).fields("invalid_share")

    def result(self) -> dict[str, Any]:
        score = estimate(self.scores)
        name = self.played[0].task.name
        return {
            "env": name,
            "n": len(self.played),
            "mean": score.mean,
            "ci": score.ci,
            "metrics": self.metrics(),
        }


def evaluate(task: Task, policy: Policy, limit: int | None = None, at_once: int = 256) -> Evaluation:
    return with_controls(task, play_items(task, policy, limit, at_once, f"{task.name}: playing"), at_once)


def with_controls(task: Task, played: list[Trajectory], at_once: int = 256) -> Evaluation:
    """For plays of the split's first items."""
    limit = len(played)
    moves = [trajectory.moves for trajectory in played]
    others = scripted(moves[1:] + moves[:1])
    mismatched = (
        play_items(task, others, limit, at_once, f"{task.name}: other maps") if len(played) > 1 else []
    )
    passes = play_items(task, passing, limit, at_once, f"{task.name}: passing")
    return Evaluation(played, [t.score for t in mismatched], [t.score for t in passes])
