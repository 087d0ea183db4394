"""A run folder: who may write to it, and where an interrupted run goes on from."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from xentgym.errors import XentgymError
from xentgym.files import locked, read_json, write_json

FORMAT = 1

_LOCK = ".lock"
_COMPLETE = "complete.json"  # written last into a checkpoint
# What a config that lacks these settings means.
_WITHOUT_HINTS = {"warm_start": 0, "hints": "none", "hint_coef": 1.0, "hint_budget": 12}


def stored_config(folder: Path | None) -> dict[str, Any]:
    """Empty unless the folder holds a run."""
    stored = read_json(path) if folder and (path := folder / "config.json").is_file() else None
    return _WITHOUT_HINTS | stored if isinstance(stored, dict) and "algorithm" in stored else {}


def check_usable(folder: Path, config: dict[str, Any]) -> None:
    """A folder must be new, or hold a run with these very settings."""
    if stored := stored_config(folder):
        for name, value in json.loads(json.dumps(config)).items():
            if name != "versions" and stored.get(name) != value:
                change = f"{name} was {stored.get(name)}, and is now {value}"
                raise XentgymError(
                    f"{folder} holds a run with other settings ({change if len(change) < 160 else name}); "
                    "repeat its settings or choose another --output-dir"
                )
    elif folder.is_file() or {entry.name for entry in folder.glob("*")} - {_LOCK, ".config.json.part"}:
        raise XentgymError(f"{folder} is in use but holds no run; choose another --output-dir")


@contextmanager
def claim(folder: Path, config: dict[str, Any]) -> Iterator[None]:
    with locked(folder / _LOCK, folder):
        check_usable(folder, config)
        if not (folder / "config.json").exists():
            write_json(folder / "config.json", config)
        yield


def mark_complete(checkpoint: Path, seconds: float) -> None:
    write_json(checkpoint / _COMPLETE, {"seconds": seconds})


def last_checkpoint(folder: Path) -> tuple[Path | None, float]:
    """The latest one that was written whole, and the seconds that the run had taken by then."""
    marks = sorted(
        folder.glob(f"checkpoint-*/{_COMPLETE}"), key=lambda mark: int(mark.parent.name.split("-")[1])
    )
    return (marks[-1].parent, read_json(marks[-1])["seconds"]) if marks else (None, 0.0)
