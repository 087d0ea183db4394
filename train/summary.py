"""A run's result: the same held-out maps before and after training."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from xentgym.eval.evaluation import Evaluation
from xentgym.eval.intervals import estimate
from xentgym.eval.report import CONTROLS, EXAMPLES, Table, example_table, score_table

Row = dict[str, Any]


def _compare(before: Sequence[Row], after: Evaluation) -> Row:
    seats = [trajectory.task.seats[0] for trajectory in after.played]
    untrained = np.array([row["scores"][seat] for row, seat in zip(before, seats, strict=True)])
    return {
        "n": len(before),
        **estimate(untrained).fields("before"),
        **estimate(after.scores).fields("after"),
        **estimate(after.scores - untrained).fields("gain"),
        **after.metrics(),
    }


def summarise(before: Sequence[list[Row]], after: Sequence[Evaluation]) -> Row:
    """Each argument has an entry for each environment. The top-level figures pool all their maps."""
    pooled = Evaluation(
        [trajectory for each in after for trajectory in each.played],
        [score for each in after for score in each.mismatched] if all(e.mismatched for e in after) else [],
        [score for each in after for score in each.passes],
    )
    pairs = list(zip(before, after, strict=True))
    examples = example_table(
        {
            "Before": [row for rows in before for row in rows[:EXAMPLES]],
            "After": [trajectory.to_row() for each in after for trajectory in each.played[:EXAMPLES]],
        }
    )
    return {
        **_compare([row for rows in before for row in rows], pooled),
        "envs": [{"env": each.played[0].task.name, **_compare(rows, each)} for rows, each in pairs],
        "examples": examples.rows,
    }


def summary_tables(summary: Row) -> list[Table]:
    lines = {"Before": "before", "After": "after", "Gain": "gain", **CONTROLS}
    examples = Table("The first held-out maps", ["Map", "Before", "After"], summary["examples"])
    return [score_table(lines, summary["envs"]), examples]
