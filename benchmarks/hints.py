"""Four ways to spend the same wall time on Condense. Stopped, it goes on from the runs that it has finished.

    python benchmarks/hints.py --out DIR

Every command runs in a fresh process, and is timed whole. The seeds of SFT alone share one hint file, and
each is charged for solving it.
"""

import subprocess
import sys
import time
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from cyclopts import App
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from xentgym.eval.intervals import estimate
from xentgym.files import read_json, read_json_lines, write_json

# The sizes make each arm last as long as the default run on two CPU cores.
HINTS_FOR_SFT = 1100
ARMS = {
    "SFT then RL": "ppo",
    "RL alone": "ppo --warm-start 0",
    "SFT alone": "sft",
    "RL with hints": "ppo --warm-start 0 --hints solver --hint-budget 3 --hint-coef 3 --num-generations 2 "
    "--per-device-train-batch-size 8 --learning-rate 0.0015 --entropy-coef 0 --beta 0 --max-steps 88",
}


def timed(record: Path, *arguments: object) -> float:
    if not record.exists():
        started = time.monotonic()
        subprocess.run([sys.executable, "-m", "xentgym", *map(str, arguments)], check=True, stdout=sys.stderr)
        write_json(record, time.monotonic() - started)
    return float(read_json(record))


def run_arm(arm: str, seed: int, out: Path) -> tuple[Path, float]:
    """The run's folder and its seconds."""
    folder, arguments, seconds = out / f"{arm.replace(' ', '-')}-{seed}", ARMS[arm].split(), 0.0
    if arguments[0] == "sft":
        hints = out / "hints.jsonl"
        solve = ["solve", "Condense", "--budget", 2, "--limit", HINTS_FOR_SFT, "--out", hints]
        arguments, seconds = [*arguments, "--hints", str(hints)], timed(out / "hints.seconds", *solve)
    train = ["train", *arguments, "--seed", seed, "--output-dir", folder]
    return folder, seconds + timed(folder.with_suffix(".seconds"), *train)


def held_out(folder: Path) -> np.ndarray:
    (path,) = folder.glob("held_out/after-*")
    return np.array([row["scores"]["black"] for _, row in read_json_lines(path)])


def curve(events: Path, tag: str, began: float, group: int) -> np.ndarray:
    """(2, points): seconds into the arm, and the figure, each averaged over about `group` entries."""
    entries = EventAccumulator(str(next(events.glob("runs/*")))).Reload().Scalars(tag)
    points = np.array([(each.wall_time - began, each.value) for each in entries])
    return np.array([part.mean(0) for part in np.array_split(points, max(2, len(points) // group))]).T


def draw(runs: dict[str, list[tuple[Path, float]]], path: Path) -> None:
    figure, (scores, losses) = plt.subplots(1, 2, figsize=(10, 4), width_ratios=(3, 2), layout="constrained")
    for number, (arm, each) in enumerate(runs.items()):
        for folder, seconds in each:
            began, style = (folder / "summary.json").stat().st_mtime - seconds, {"color": f"C{number}"}
            by_sft = ARMS[arm].startswith("sft")
            if not by_sft:
                scores.plot(*curve(folder, "train/reward", began, 4), alpha=0.6, **style)
            if (imitated := folder if by_sft else folder / "warm_start").exists():
                losses.plot(*curve(imitated, "train/loss", began, 16), alpha=0.6, **style)
        scores.plot(
            [seconds for _, seconds in each], [held_out(f).mean() for f, _ in each], "o", label=arm, **style
        )
    scores.set(title="Lines: sampled moves in RL. Dots: greedy moves on test maps.", ylabel="Bits")
    losses.set(title="Loss in imitation", ylabel="Nats a token")
    for axes in (scores, losses):
        axes.set(xlabel="Seconds, solving included", xlim=0)
    scores.legend()
    figure.savefig(path, metadata={"Date": None, "Creator": None})


def main(*, out: Path, seeds: tuple[int, ...] = (0, 1, 2)) -> None:
    runs: dict[str, list[tuple[Path, float]]] = {arm: [] for arm in ARMS}
    for seed in seeds:
        for arm in ARMS:
            runs[arm].append(run_arm(arm, seed, out))
    alone = np.mean([held_out(folder) for folder, _ in runs["RL alone"]], axis=0)
    for arm, each in runs.items():
        scores = np.array([held_out(folder) for folder, _ in each])
        mismatched = np.mean([read_json(folder / "summary.json")["mismatched"] for folder, _ in each])
        cells = [
            arm,
            ", ".join(f"{mean:+.2f}" for mean in scores.mean(1)),
            estimate(scores.mean(0)),
            estimate(scores.mean(0) - alone),
            f"{mismatched:+.1f}",
            ", ".join(f"{seconds:.0f}" for _, seconds in each),
        ]
        print("| " + " | ".join(map(str, cells)) + " |")
    plt.rcParams["svg.fonttype"] = "none"
    draw(runs, out / "hints.svg")


if __name__ == "__main__":
    App(default_command=main)()
