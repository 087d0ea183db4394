"""Hints as JSON Lines: written a batch at a time, resumed after a stop, and read for training."""

import json
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, Field, FiniteFloat

from xentgym.console import log
from xentgym.envs.xent.task import XentTask
from xentgym.errors import XentgymError
from xentgym.files import append_json_lines, locked, parse_json_lines, read_json_lines, read_text, write_text
from xentgym.play.replay import StoredPlay, read_play
from xentgym.play.trajectory import FORMAT
from xentgym.solvers.hints import Hint, solve_items
from xentgym.solvers.settings import SolverSettings


class OtherPlay(BaseModel):
    moves: list[str]
    scores: dict[str, FiniteFloat]


class StoredHint(StoredPlay):
    """What training reads of a row. Only `moves` is needed, so a trajectory or a play by hand will do."""

    moves: Annotated[list[str], Field(min_length=1)]
    env: str | None = None
    program: str | None = None
    split: str = "train"
    story_keys: list[str] | None = None
    invalid_moves: int = 0
    runners_up: tuple[OtherPlay, ...] = ()
    weaker: tuple[OtherPlay, ...] = ()


def read_hints(path: Path) -> Iterator[tuple[str, StoredHint]]:
    rows = list(read_json_lines(path))
    if not rows:
        raise XentgymError(f"{path} has no hints; `xentgym solve` writes them")
    return ((place, read_play(StoredHint, place, row)) for place, row in rows)


def write_hints(
    path: Path, task: XentTask, settings: SolverSettings, seed: int, limit: int | None
) -> list[dict[str, Any]]:
    """Solves the split's first items, but for those that the file has. Returns all its rows."""
    shared = {
        "env": task.name,
        **task.settings(),
        "split": task.split,
        **asdict(settings),
        "solver_seed": seed,
    }
    with locked(path.with_name(f".{path.name}.lock"), path):
        rows = _resume(path, task, shared)
        done = {row["item"] for row in rows}
        items = [item for item in range(len(task))[:limit] if item not in done]
        if done:
            log(f"{path} has {len(done)} hints; {len(items)} maps are left")
        failures = []
        for batch in solve_items(task, items, settings, seed) if items else ():
            new = [
                {**hint.to_row(), **shared, "item": item, "story_keys": task.keys_of(item)}
                for item, hint in batch.items()
                if isinstance(hint, Hint)
            ]
            failures += [(item, error) for item, error in batch.items() if not isinstance(error, Hint)]
            if new:
                append_json_lines(path, new)
                rows += new
    if failures and not rows:
        raise failures[0][1]
    for item, error in failures:
        log(f"warning: map {item} has no hint, as no move can be played on it: {error}")
    return rows


def _resume(path: Path, task: XentTask, shared: dict[str, Any]) -> list[dict[str, Any]]:
    """The file's rows, if this very command wrote them. A last line that a stop cut short is dropped."""
    text = read_text(path) if path.exists() else ""
    whole, newline, last = text.rpartition("\n")
    kept = whole + newline if _is_cut_short(last) else text + "\n"
    rows = []
    for place, row in parse_json_lines(kept, path):
        if not isinstance(row, dict) or not isinstance(row.get("item"), int) or "solver" not in row:
            raise XentgymError(f"{place} is not a hint, and nothing was changed; choose another --out")
        known = 0 <= row["item"] < len(task)
        wanted = {**shared, "stories": task.stories_of(row["item"]) if known else None}
        for name, value in wanted.items():
            if row.get(name) != value:
                raise XentgymError(
                    f"{place} was solved with another `{name}`, and nothing was changed; "
                    "repeat its settings or choose another --out"
                )
        rows.append(row)
    if kept != text:
        write_text(path, kept)
    return rows


def _is_cut_short(line: str) -> bool:
    opening = f'{{"format": {FORMAT}, "env": '
    try:
        json.loads(line)
    except ValueError:
        return line[: len(opening)] == opening[: len(line)]
    return False
