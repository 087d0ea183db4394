"""Score against budget for every solver. Stopped, it goes on from the hint files that it has written.

python benchmarks/solvers.py compare --stories FILE --out DIR    # the solvers, side by side
python benchmarks/solvers.py tune --out DIR                      # GCG's batch size, on training stories
python benchmarks/solvers.py games --out DIR                     # every shipped game
"""

import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from cyclopts import App

from xentgym.envs.lookup import make_task
from xentgym.envs.registry import GAMES
from xentgym.eval.evaluation import score_items
from xentgym.eval.intervals import estimate
from xentgym.files import append_json_lines, read_json_lines
from xentgym.play.policy import passing
from xentgym.solvers.hint_file import write_hints
from xentgym.solvers.settings import SolverSettings

app = App()


@dataclass(frozen=True)
class Run:
    rows: list[dict[str, Any]]
    seconds: float  # a map

    def scores(self, cost: int | None = None) -> np.ndarray:
        """What was in hand when `cost` had been spent, or at the end."""
        if cost is None:
            return np.array([row["scores"]["black"] for row in self.rows])
        return np.array(
            [max(f["scores"]["black"] for f in r["path"] if f["cost"] <= cost) for r in self.rows]
        )


def run(task: Any, maps: int, out: Path, **options: Any) -> Run:
    name = "-".join(map(str, [task.name, *options.values()]))
    path, times = out / f"{name}.jsonl", out / f"{name}.seconds"
    had = len(list(read_json_lines(path))) if path.exists() else 0
    _ = task.judge.model  # loaded before the clock starts
    task.judge.forget()
    started = time.monotonic()
    rows = write_hints(path, task, SolverSettings(**options), 0, maps)
    if len(rows) > had:
        append_json_lines(times, [time.monotonic() - started])
    return Run(rows[:maps], sum(seconds for _, seconds in read_json_lines(times)) / len(rows))


def line(*cells: Any) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


@app.command
def compare(
    *, stories: str, out: Path, game: str = "Condense", maps: int = 16, story_tokens: int = 32
) -> None:
    task = make_task(game, "all", stories=stories, story_tokens=story_tokens)
    budgets = {"gcg": (64, 256, 1024), "sample": (64, 256), "beam": (64, 256), "leader": (32, 64, 128, 256)}
    runs = {}
    for solver, each in budgets.items():
        for budget in each:
            found = runs[solver, budget] = run(task, maps, out, solver=solver, budget=budget)
            line(game, solver, budget, estimate(found.scores()), f"{found.seconds:.1f} s")
    for ours, theirs in ((64, 256), (256, 1024), (32, 256), (128, 1024)):
        lead = estimate(runs["leader", ours].scores() - runs["gcg", theirs].scores())
        line(game, f"leader at {ours} less gcg at {theirs}", lead)


@app.command
def tune(
    *, out: Path, maps: int = 6, story_tokens: int = 24, sizes: tuple[int, ...] = (2, 4, 8, 16, 32)
) -> None:
    task = make_task("Condense", "train", story_tokens=story_tokens)
    for size in sizes:
        budgets = (64, 256, 1024) if size > 4 else (64, 256)
        found = run(task, maps, out, solver="gcg", budget=budgets[-1], gcg_batch_size=size)
        line(size, *(f"{found.scores(cost).mean():.1f}" for cost in budgets))


@app.command
def games(*, out: Path, maps: int = 8, budget: int = 64, story_tokens: int = 32) -> None:
    for game in sorted(GAMES.glob("*.xent")):
        task = make_task(game.stem, "test", story_tokens=story_tokens)
        ours, sampled = (run(task, maps, out, solver=name, budget=budget) for name in ("leader", "sample"))
        passes = score_items(task, passing, maps, maps, "Passing")
        legal = sum(not row["invalid_moves"] for row in ours.rows)
        means = (f"{np.mean(scores):+.1f}" for scores in (passes, sampled.scores()))
        line(
            game.stem,
            f"{legal} of {maps}",
            *means,
            estimate(ours.scores()),
            estimate(ours.scores() - sampled.scores()),
        )


if __name__ == "__main__":
    app()
