"""Reading users' files, and writing ours so that nothing is half written or overwritten."""

import json
import os
import tomllib
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from xentgym import ranks
from xentgym.errors import BusyError, XentgymError

if TYPE_CHECKING:
    from pydantic import BaseModel

_Model = TypeVar("_Model", bound="BaseModel")


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise XentgymError(f"can't read {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise XentgymError(f"{path} is not UTF-8 text (at byte {error.start}); save it as UTF-8") from error


def read_json(path: Path) -> Any:
    try:
        return json.loads(read_text(path))
    except (json.JSONDecodeError, RecursionError) as error:
        raise XentgymError(f"{path} is damaged ({error})") from error


def read_toml(path: Path) -> dict[str, Any]:
    """With its keys in lower case."""

    def lowered(value: Any) -> Any:
        if isinstance(value, dict):
            return {key.lower(): lowered(each) for key, each in value.items()}
        return list(map(lowered, value)) if isinstance(value, list) else value

    try:
        return dict(lowered(tomllib.loads(read_text(path))))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise XentgymError(f"{path} is not valid TOML ({error})") from error


def read_json_lines(path: Path) -> Iterator[tuple[str, Any]]:
    """Each row, after the words that name its place in an error."""
    return parse_json_lines(read_text(path), path)


def parse_json_lines(text: str, path: Path) -> Iterator[tuple[str, Any]]:
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip():
            place = f"{path}, line {number}"
            try:
                yield place, json.loads(line)
            except (ValueError, RecursionError) as error:
                raise XentgymError(f"{place}: not JSON; put one JSON object on each line") from error


@ranks.on_first
def write_text(path: Path, text: str) -> None:
    """Whole or not at all."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.part")
    try:
        draft.write_text(text, encoding="utf-8", newline="")
    except OSError as error:
        draft.unlink(missing_ok=True)
        raise OSError(error.errno, error.strerror, str(path)) from error
    draft.replace(path)


def with_nulls(value: Any) -> Any:
    """In place of infinities, which JSON lacks. An impossible answer's log-probability is one."""
    return json.loads(json.dumps(value), parse_constant=lambda _: None)


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=2) + "\n")


def write_json_lines(path: Path, rows: Iterable[Any]) -> None:
    write_text(path, "".join(json.dumps(row) + "\n" for row in rows))


@ranks.on_first
def append_json_lines(path: Path, rows: Iterable[Any]) -> None:
    """On the disk when it returns. A stop can leave at most the last line unfinished."""
    with path.open("a", encoding="utf-8") as file:
        file.write("".join(json.dumps(row) + "\n" for row in rows))
        file.flush()
        os.fsync(file.fileno())


def resume_json_lines(path: Path, check: Callable[[str, Any], None] = lambda place, row: None) -> list[Any]:
    """The rows of a file that we append to. Once all pass the check, a last line cut short is dropped."""
    text = read_text(path) if path.exists() else ""
    whole, newline, last = text.rpartition("\n")
    kept = whole + newline if _is_cut_short(last) else text + "\n"
    rows = []
    for place, row in parse_json_lines(kept, path):
        check(place, row)
        rows.append(row)
    if kept != text:
        write_text(path, kept)
    return rows


def _is_cut_short(line: str) -> bool:
    opening = '{"format": '
    try:
        json.loads(line)
    except ValueError:
        return line[: len(opening)] == opening[: len(line)]
    return False


@contextmanager
def locked(lock: Path, guarded: Path, wait: bool = False) -> Iterator[None]:
    from filelock import FileLock, Timeout

    @ranks.on_first
    def acquire() -> None:
        lock.parent.mkdir(parents=True, exist_ok=True)
        try:
            held.enter_context(FileLock(lock, blocking=wait).acquire())
        except Timeout as error:
            raise BusyError(f"another run is writing to {guarded}; wait, or choose another path") from error

    with ExitStack() as held:
        acquire()
        yield


def validated(model: type[_Model], place: str, row: Any) -> _Model:
    from pydantic import ValidationError

    try:
        return model.model_validate(row)
    except ValidationError as error:
        fault = error.errors()[0]
        field, *inner = fault["loc"] or ["the row"]
        where = f" (at {'.'.join(map(str, fault['loc']))})" if inner else ""
        raise XentgymError(f"{place}: `{field}`: {fault['msg'].lower()}{where}") from error


def check_unused(path: Path) -> None:
    """An empty folder counts as unused."""
    if path.is_file() or (path.is_dir() and any(path.iterdir())):
        raise XentgymError(f"{path} is already in use and nothing in it was changed; choose another path")
