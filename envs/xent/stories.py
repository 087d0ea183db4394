"""Reads stories from files, folders and Hugging Face data sets."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl

from xentgym.envs.splits import content_key
from xentgym.errors import XentgymError, first_line
from xentgym.files import read_json_lines, read_text

StorySource = str | PathLike[str] | Sequence[str]

PACK = Path(__file__).with_name("pack.jsonl")


def load_stories(source: StorySource) -> dict[str, str]:
    """The distinct stories that are not blank, in order, by content key."""
    texts: Iterable[str]
    if isinstance(source, str) and source.startswith("hf:"):
        texts = _read_data_set(source)
    elif isinstance(source, str | PathLike):
        texts = _read_path(Path(source))
    else:
        texts, source = (_checked(text, "the list of stories") for text in source), "the list"
    stories: dict[str, str] = {}
    for text in texts:
        if text.strip():
            stories.setdefault(content_key(text), unicodedata.normalize("NFC", text))
    if not stories:
        raise XentgymError(f"{source} has no stories; give paragraphs of text, or rows with a `text` field")
    return stories


@cache
def load_pack() -> Mapping[str, str]:
    return load_stories(PACK)


def _checked(text: Any, place: str) -> str:
    if not isinstance(text, str):
        raise XentgymError(f"{place}: a story must be text, in a field named `text`")
    return text


def _read_path(path: Path) -> Iterator[str]:
    if path.is_dir():
        for file in sorted(path.rglob("*")):
            hidden = any(part.startswith(".") for part in file.relative_to(path).parts)
            if file.suffix.lower() in _READERS and file.is_file() and not hidden:
                yield from _read_path(file)
    else:
        yield from _READERS.get(path.suffix.lower(), _read_paragraphs)(path)


def _read_paragraphs(path: Path) -> Iterator[str]:
    lines = "\n".join(line.rstrip() for line in read_text(path).split("\n"))
    return iter(re.split("\n{2,}", lines.strip("\n")))


def _read_json_lines(path: Path) -> Iterator[str]:
    for place, row in read_json_lines(path):
        yield _checked(row.get("text") if isinstance(row, dict) else None, place)


def _read_table(path: Path) -> Iterator[str]:
    lines = io.StringIO(read_text(path))
    # The header is the first line that names the column; spreadsheets may put a title above it.
    headers = (
        (number, delimiter, delimiter + " " in line, names)
        for number, line in enumerate(lines, 1)
        for delimiter in ("\t,;" if path.suffix.lower() == ".tsv" else ",;\t")
        if "text" in (names := [name.strip().strip('"').lower() for name in line.split(delimiter)])
    )
    header_line, delimiter, spaced, names = next(headers, (0, "", False, []))
    if not names:
        raise XentgymError(f"{path} has no `text` column; name the stories' column in a header row")
    rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=spaced, strict=True)
    try:
        for row in rows:
            if any(cell.strip() for cell in row[len(names) :]):
                raise csv.Error("more fields than the header has")
            yield "".join(row[names.index("text") :][:1])
    except csv.Error as error:
        place = f"{path}, line {header_line + rows.line_num}"
        raise XentgymError(f"{place}: {error}; put each story in double quotes") from error


_READERS = {
    ".txt": _read_paragraphs,
    ".jsonl": _read_json_lines,
    ".ndjson": _read_json_lines,
    ".json": _read_json_lines,
    ".csv": _read_table,
    ".tsv": _read_table,
}


def _read_data_set(source: str) -> Iterator[str]:
    """`hf:NAME?config=...&split=train[:1000]&column=text&revision=...`; all but the name is optional."""
    from datasets import load_dataset

    name, _, query = source.removeprefix("hf:").partition("?")
    options = {"config": None, "split": "train", "column": "text", "revision": None, **dict(parse_qsl(query))}
    config, split, column, revision, *unknown = options.values()
    if unknown:
        raise XentgymError(f"{source}: a data set's options are config, split, column and revision")
    try:
        rows = load_dataset(name, config, split=split, revision=revision)
    except Exception as error:  # the library has no common base for its errors
        raise XentgymError(f"can't load the data set {name!r}: {first_line(error)}") from error
    if column not in rows.column_names:
        raise XentgymError(f"{name} has no column {column!r}; set ?column= to one of {rows.column_names}")
    return (_checked(text, source) for text in rows[column] if text is not None)
