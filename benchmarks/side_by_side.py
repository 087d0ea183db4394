"""Times xentgym beside the `xent` package and TRL's stock GRPO trainer, in float32. Run `make benchmark`.

Each side is timed in a fresh process, after a warm-up, and the two take turns.
"""

import multiprocessing
import resource
import statistics
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import Literal

import ours
import peer
from cyclopts import App
from rich.table import Table
from workload import Timing, plays

from xentgym.console import log, run_app, stdout

Work = Literal["moves", "stories", "training"]
Side = Callable[[], Timing]


def cases(work: Work) -> dict[str, tuple[Side, Side]]:
    if work == "stories":
        return {"Stories of 50 tokens": (partial(ours.stories, 256), partial(peer.stories, 8))}
    if work == "training":
        return {"Training episodes": (partial(ours.training, 4), partial(peer.training, 1))}
    shapes = {
        "Condense moves, vector of 32, 8 a map": (32, 8, 32),
        "Condense moves, vector of 32, 1 a map": (64, 1, 32),
        "Condense moves, vector of 1, 16 a map": (4, 16, 1),
    }
    return {
        name: (partial(ours.moves, plays(maps, each), width), partial(peer.moves, plays(maps, each)))
        for name, (maps, each, width) in shapes.items()
    }


def _with_peak_memory(side: Side) -> tuple[Timing, float]:
    timing = side()
    unit = 1 if sys.platform == "darwin" else 1024
    return timing, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9


def measure(side: Side) -> tuple[Timing, float]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_with_peak_memory, side).result()


def main(*works: Work, repeats: int = 3) -> None:
    """Print the median rates, and the range of the ratio over the repeats."""
    table = Table("Work", "xentgym a second", "Peer a second", "Ratio (range)", "Peak GB, ours / peer's")
    for work in works or ("moves", "stories", "training"):
        for name, sides in cases(work).items():
            log(name)
            runs = [[measure(side) for side in sides] for _ in range(repeats)]
            for (own, _), (other, _) in runs:
                if any(abs(a - b) > 0.002 for a, b in zip(own.scores, other.scores, strict=True)):
                    raise SystemExit(f"{name}: the two sides disagree on a score")
            own_rate, peer_rate = (statistics.median(run[side][0].rate for run in runs) for side in (0, 1))
            own_peak, peer_peak = (max(run[side][1] for run in runs) for side in (0, 1))
            ratios = [own.rate / other.rate for (own, _), (other, _) in runs]
            ratio = f"{own_rate / peer_rate:.1f} ({min(ratios):.1f} to {max(ratios):.1f})"
            table.add_row(
                name, f"{own_rate:.2f}", f"{peer_rate:.2f}", ratio, f"{own_peak:.1f} / {peer_peak:.1f}"
            )
    stdout.print(table)


if __name__ == "__main__":
    run_app(App(default_command=main))
