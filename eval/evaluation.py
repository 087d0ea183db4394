"""Plays a policy on a split, beside two controls."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from xentgym.batches import even_share, share_out
from xentgym.envs.contract import Task
from xentgym.eval.intervals import estimate
from xentgym.play.policy import Policy, passing, scripted
from xentgym.play.rollout import rollout
from xentgym.play.trajectory import Trajectory

Row = dict[str, Any]  # a trajectory's


def first_items(task: Task, limit: int | None) -> range:
    return range(max(1, len(task)))[:limit]  # starting an empty split gives its own error


def play_batch(task: Task, policy: Policy, items: Sequence[int]) -> list[Trajectory]:
    """An item's seed is its number, so every policy meets the same maps."""
    return rollout(
        [(task, task.start(item, item=item)) for item in items],
        lambda asks: policy([replace(ask, episode=items[ask.episode]) for ask in asks]),
    )


def rows_of(items: Sequence[int], played: Sequence[Trajectory]) -> list[Row]:
    return [{**each.to_row(), "item": item} for item, each in zip(items, played, strict=True)]


def score_items(task: Task, policy: Policy, limit: int | None, at_once: int, description: str) -> list[float]:
    def scores(batch: Sequence[int]) -> list[float]:
        return [played.score for played in play_batch(task, policy, batch)]

    items = first_items(task, limit)
    return [
        score for part in share_out(scores, items, even_share(items, at_once), description) for score in part
    ]


def scores_of(task: Task, rows: Sequence[Row]) -> list[float]:
    return [row["scores"][task.seats[0]] for row in rows]


def invalid_shares(rows: Sequence[Row]) -> list[float]:
    return [row["invalid_moves"] / max(1, len(row["steps"])) for row in rows]


@dataclass(frozen=True)
class Evaluation:
    rows: list[Row]
    scores: list[float]
    mismatched: list[float]  # on each map, the score of the next map's moves; empty if there is one map
    passes: list[float]  # on each map, the score of empty moves

    def metrics(self) -> dict[str, Any]:
        controls: dict[str, Any] = {"mismatched": None, "mismatched_ci": None}
        if self.mismatched:
            margins = [own - other for own, other in zip(self.scores, self.mismatched, strict=True)]
            controls = estimate(self.mismatched).fields("mismatched") | estimate(margins).fields("margin")
        invalid = invalid_shares(self.rows)
        return controls | estimate(self.passes).fields("pass") | estimate(invalid).fields("invalid_share")

    def result(self) -> dict[str, Any]:
        score = estimate(self.scores)
        return {
            "env": self.rows[0]["env"],
            "n": len(self.rows),
            "mean": score.mean,
            "ci": score.ci,
            "metrics": self.metrics(),
        }


def mismatched_scores(task: Task, rows: list[Row], at_once: int) -> list[float]:
    """On each of the split's first items, the score of the next one's moves."""
    others = scripted([row["moves"] for row in rows[1:] + rows[:1]])
    return score_items(task, others, len(rows), at_once, f"{task.name}: other maps")


def with_controls(task: Task, rows: list[Row], at_once: int = 256) -> Evaluation:
    """For plays of the split's first items."""
    task.forget()
    mismatched = mismatched_scores(task, rows, at_once) if len(rows) > 1 else []
    passes = score_items(task, passing, len(rows), at_once, f"{task.name}: passing")
    return Evaluation(rows, scores_of(task, rows), mismatched, passes)
