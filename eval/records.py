"""An evaluation's folder. Each item's record is written as it is made, and is not made again."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

from xentgym.errors import XentgymError
from xentgym.eval.evaluation import Row
from xentgym.files import append_json_lines, resume_json_lines
from xentgym.folders import Folder

ITEMS, QUERIES = "trajectories.jsonl", "queries.jsonl"


class Records:
    """Rows by `task`, an environment's place in the command, and `item`. With no folder, none is stored."""

    def __init__(self, folder: Folder | None) -> None:
        self.folder = folder
        files = [folder.path / ITEMS, folder.path / QUERIES] if folder else []
        self._rows = {
            (row["task"], row["item"]): row for file in files for row in resume_json_lines(file, _check)
        }

    def get(self, task: int, item: int) -> Row | None:
        return self._rows.get((task, item))

    def add(self, task: int, rows: Sequence[Row], file: str = ITEMS) -> None:
        rows = [{**row, "task": task} for row in rows]
        self._rows.update(((task, row["item"]), row) for row in rows)
        if self.folder:
            self.folder.claim()
            append_json_lines(self.folder.path / file, rows)


def _check(place: str, row: Any) -> None:
    if not isinstance(row, dict) or not all(isinstance(row.get(name), int) for name in ("task", "item")):
        raise XentgymError(
            f"{place} is not an evaluation's record; remove the line, or choose another --output-dir"
        )


@contextmanager
def open_records(path: Path | None, config: dict[str, Any]) -> Iterator[Records]:
    folder = Folder(path, "evaluated", config) if path else None
    with folder.held() if folder else nullcontext():
        yield Records(folder)
