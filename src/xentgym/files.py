"""Reading users' files, and writing ours so that nothing is half written or overwritten."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from xentgym.errors import XentgymError


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise XentgymError(f"can't read {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise XentgymError(f"{path} is not UTF-8 text (at byte {error.start}); save it as UTF-8") from error


def read_json_lines(path: Path) -> Iterator[tuple[str, Any]]:
    """Each row, after the words that name its place in an error."""
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if line.strip():
            place = f"{path}, line {number}"
            try:
                yield place, json.loads(line)
            except (ValueError, RecursionError) as error:
                raise XentgymError(f"{place}: not JSON; put one JSON object on each line") from error


def write_text(path: Path, text: str) -> None:
    """Whole or not at all."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.part")
    draft.write_text(text, encoding="utf-8")
    draft.replace(path)


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=2) + "\n")


def write_json_lines(path: Path, rows: Iterable[Any]) -> None:
    write_text(path, "".join(json.dumps(row) + "\n" for row in rows))


def check_unused(path: Path) -> None:
    """An empty folder counts as unused."""
    if path.is_file() or (path.is_dir() and any(path.iterdir())):
        raise XentgymError(f"{path} is already in use and nothing in it was changed; choose another path")
