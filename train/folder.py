"""A run folder: its stored settings, and where an interrupted run goes on from."""

from pathlib import Path
from typing import Any

from xentgym.files import read_json, write_json
from xentgym.folders import Folder, stored_settings

FORMAT = 1

_COMPLETE = "complete.json"  # written last into a checkpoint
# What a config that lacks these settings means.
_WITHOUT_HINTS = {"warm_start": 0, "hints": "none", "hint_coef": 1.0, "hint_budget": 12}


def stored_config(folder: Path | None) -> dict[str, Any]:
    """Empty unless the folder holds a run."""
    stored = stored_settings(folder, "algorithm") if folder else {}
    return _WITHOUT_HINTS | stored if stored.get("algorithm") in ("ppo", "grpo") else stored


class RunFolder(Folder):
    def stored(self) -> dict[str, Any]:
        return stored_config(self.path)


def mark_complete(checkpoint: Path, seconds: float) -> None:
    write_json(checkpoint / _COMPLETE, {"seconds": seconds})


def last_checkpoint(folder: Path) -> tuple[Path | None, float]:
    """The latest one that was written whole, and the seconds that the run had taken by then."""
    marks = sorted(
        folder.glob(f"checkpoint-*/{_COMPLETE}"), key=lambda mark: int(mark.parent.name.split("-")[1])
    )
    return (marks[-1].parent, read_json(marks[-1])["seconds"]) if marks else (None, 0.0)
