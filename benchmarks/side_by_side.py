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
from typing import Any, Literal

import ours
import peer
from cyclopts import App
from workload import Timing, plays

from xentgym.console import run_app

Work = Literal["moves", "stories", "training"]
Side = Callable[[], Timing]


def cases(work: Work) -> dict[str, tuple[Side, Side]]:
    if work == "stories":
        return {"Stories of 50 tokens": (partial(ours.stories, 256), partial(peer.stories, 8))}
    if work == "training":
        return {"Training episodes": (partial(ours.training, 4), partial(peer.training, 1))}
    single = plays("Condense", 24, 1)
    sides = {
        "One env.step, on a new map": (partial(ours.steps, single), partial(peer.moves, "Condense", single))
    }
    for game, maps, each in (
        ("Condense", 32, 8),
        ("Condense", 64, 1),
        ("Two-Ways", 16, 8),
        ("Horizon", 16, 8),
    ):
        given, width = plays(game, maps, each), min(maps, 32)
        # The peer keeps nothing between moves, so a sample gives its rate.
        sides[f"{game}, vector of {width}, {each} a map"] = (
            partial(ours.moves, game, given, width),
            partial(peer.moves, game, given[:: len(given) // 16]),
        )
    return sides


def _with_peak_memory(side: Side) -> tuple[Timing, float]:
    timing = side()
    unit = 1 if sys.platform == "darwin" else 1024
    return timing, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9


def apart(work: Callable[..., Any], *arguments: Any) -> Any:
    """A child's peak memory starts from its parent's, so this process loads no model."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()


def product_share(timings: list[Timing]) -> str:
    if not timings[0].operations:
        return ""
    shares = [each.operations / each.most_operations for each in timings]
    best = statistics.median(each.most_operations for each in timings) / 1e9
    return f"{statistics.median(shares):.0%} ({min(shares):.0%} to {max(shares):.0%}) of {best:.0f} GFLOP/s"


def main(*works: Work, repeats: int = 3) -> None:
    """Print the median rates, and the range of the ratio over the repeats."""
    print(
        "| Work | xentgym, a second | Peer | Ratio (range) | Of the product rate | Peak GB, ours / peer's |"
    )
    for work in works or ("moves", "stories", "training"):
        for name, sides in apart(cases, work).items():
            runs = [[apart(_with_peak_memory, side) for side in sides] for _ in range(repeats)]
            for (own, _), (other, _) in runs:
                sampled = own.scores[:: len(own.scores) // len(other.scores)] if own.scores else []
                if any(abs(a - b) > 0.002 for a, b in zip(sampled, other.scores, strict=True)):
                    raise SystemExit(f"{name}: the two sides disagree on a score")
            own_rate, peer_rate = (statistics.median(run[side][0].rate for run in runs) for side in (0, 1))
            own_peak, peer_peak = (max(run[side][1] for run in runs) for side in (0, 1))
            ratios = [own.rate / other.rate for (own, _), (other, _) in runs]
            ratio = f"{own_rate / peer_rate:.1f} ({min(ratios):.1f} to {max(ratios):.1f})"
            share = product_share([own for (own, _), _ in runs])
            rates = f"{own_rate:.1f} | {peer_rate:.2f} | {ratio}"
            print(f"| {name} | {rates} | {share} | {own_peak:.1f} / {peer_peak:.1f} |", flush=True)


if __name__ == "__main__":
    run_app(App(default_command=main))
