"""Four ways to spend the same wall time on Condense. Stopped, it goes on from the runs that it has finished.

    python benchmarks/hints.py --out DIR

Every command runs in a fresh process, and is timed whole. The seeds share the hints, and each is charged for
solving all of those that it uses.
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

# An arm is a list of stages. The sizes make each last as long as `python train/ppo.py` on two CPU cores.
ARMS = {
    "RL alone": ["ppo --hints none"],
    "SFT alone": ["solve --budget 3 --limit 1000", "sft --num-train-epochs 2"],
    "SFT then RL": [
        "solve --budget 3 --limit 400",
        "sft --num-train-epochs 1",
        "ppo --hints none --max-steps 48",
    ],
    "RL with hints": ["ppo"],
}


def timed(arguments: list[str], record: Path) -> float:
    if not record.exists():
        started = time.monotonic()
        subprocess.run([sys.executable, "-m", "xentgym", *arguments], check=True, stdout=subprocess.DEVNULL)
        write_json(record, time.monotonic() - started)
    return float(read_json(record))


def run_arm(arm: str, seed: int, out: Path) -> tuple[Path, float]:
    """The last run's folder, and the seconds of all the stages."""
    seconds, inputs = 0.0, []
    for stage in ARMS[arm]:
        command, *options = stage.split()
        name = arm.replace(" ", "-") + (".jsonl" if command == "solve" else f"-{command}-{seed}")
        made = out / name
        if command == "solve":
            arguments, inputs = ["solve", "Condense", "--out", made, *options], ["--hints", made]
        else:
            if stage != ARMS[arm][-1]:
                options += ["--eval-limit", "1"]  # an arm pays for one evaluation, as the others do
            arguments = ["train", command, "--seed", seed, "--output-dir", made, *inputs, *options]
            inputs = ["--policy", made]
        seconds += timed(list(map(str, arguments)), out / f"{name}.seconds")
    return made, seconds


def held_out(folder: Path) -> np.ndarray:
    return np.array(
        [row["scores"]["black"] for _, row in read_json_lines(next(folder.glob("held_out/after-*")))]
    )


def curve(folder: Path, seconds: float) -> tuple[np.ndarray, np.ndarray]:
    """Seconds into the arm, and the mean score of sampled moves, in eight parts of the run."""
    events = EventAccumulator(str(next(folder.glob("runs/*")))).Reload()
    if "train/reward" not in events.Tags()["scalars"]:
        return np.zeros(0), np.zeros(0)
    ended = (folder / "summary.json").stat().st_mtime
    points = np.array(
        [(seconds + each.wall_time - ended, each.value) for each in events.Scalars("train/reward")]
    )
    times, scores = np.array([part.mean(0) for part in np.array_split(points, 8)]).T
    return times, scores


def main(*, out: Path, seeds: tuple[int, ...] = (0, 1, 2)) -> None:
    runs = {(arm, seed): run_arm(arm, seed, out) for seed in seeds for arm in ARMS}
    alone = np.mean([held_out(runs["RL alone", seed][0]) for seed in seeds], axis=0)
    figure, axes = plt.subplots(figsize=(7, 4), layout="constrained")
    for number, arm in enumerate(ARMS):
        folders, times = zip(*(runs[arm, seed] for seed in seeds), strict=True)
        scores = np.array([held_out(folder) for folder in folders])
        mismatched = np.mean([read_json(folder / "summary.json")["mismatched"] for folder in folders])
        by_seed = ", ".join(f"{mean:+.2f}" for mean in scores.mean(1))
        cells = arm, by_seed, estimate(scores.mean(0)), estimate(scores.mean(0) - alone), f"{mismatched:+.1f}"
        print("| " + " | ".join(map(str, cells)) + f" | {np.mean(times):.0f} s |")
        for folder, seconds in zip(folders, times, strict=True):
            axes.plot(*curve(folder, seconds), color=f"C{number}", alpha=0.6)
        axes.plot(times, scores.mean(1), "o", color=f"C{number}", label=arm)
    axes.set(xlabel="Seconds, solving included", ylabel="Bits", xlim=0)
    axes.set_title("Lines: sampled moves in training. Dots: greedy moves on test maps.", fontsize=10)
    axes.legend()
    figure.savefig(out / "hints.svg", metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    App(default_command=main)()
