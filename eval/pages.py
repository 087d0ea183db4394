"""A report: one page that works offline, and its tables as CSV and JSON."""

import base64
import csv
import io
import json
import re
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2

from xentgym import ranks
from xentgym.console import printable
from xentgym.eval.charts import Chart, chart_svg
from xentgym.eval.report import Cell, Table
from xentgym.eval.scenes import Scene
from xentgym.files import read_json, with_nulls, write_text

STYLE = files(__package__).joinpath("report.css")


@cache
def _template() -> jinja2.Template:
    text = files(__package__).joinpath("report.html").read_text(encoding="utf-8")
    environment = jinja2.Environment(
        autoescape=True,
        trim_blocks=True,
        finalize=lambda value: value if hasattr(value, "__html__") else printable(str(value)),
    )
    return environment.from_string(text, {"style": STYLE.read_text(encoding="utf-8")})


def _expanded(table: Table) -> list[list[Any]]:
    """The header and the rows, with a column of figures as three of numbers."""
    has_figures = [any(isinstance(row[n], Cell) for row in table.rows) for n in range(len(table.header))]

    def parts(cell: str, is_figure: bool) -> list[Any]:
        if isinstance(cell, Cell):
            return [cell.estimate.mean, *(cell.estimate.ci or (None, None))]
        return [None if cell == "-" else cell, None, None] if is_figure else [cell]

    ends = (("", ", low", ", high") if is_figure else ("",) for is_figure in has_figures)
    header = [name + end for name, own in zip(table.header, ends, strict=True) for end in own]
    return [
        header,
        *([p for each in zip(row, has_figures, strict=True) for p in parts(*each)] for row in table.rows),
    ]


def _inert(value: Any) -> Any:
    """A spreadsheet would run text that starts like a formula."""
    if not isinstance(value, str) or re.fullmatch(r"[+-]?[0-9.]+%?", value):
        return value
    return "'" * bool(re.match(r"\s*[=+@-]|[\t\n]", printable(value))) + printable(value)


@ranks.on_first
def _remove_earlier(folder: Path) -> None:
    """A table that this report no longer has must not be taken for one of its own."""
    earlier = read_json(path)["tables"] if (path := folder / "tables.json").exists() else []
    for table in earlier:
        (folder / "tables" / f"{Path(table['name']).name}.csv").unlink(missing_ok=True)


def _write_tables(folder: Path, tables: Sequence[Table], canary: str | None) -> None:
    stored: list[dict[str, Any]] = []
    _remove_earlier(folder)
    for table in tables:
        header, *rows = _expanded(table)
        csv.writer(text := io.StringIO()).writerows(
            map(_inert, row) for row in [header, *rows, *[[canary]] * bool(canary)]
        )
        name = "-".join(re.findall(r"\w+", table.title.partition("[")[0].lower()))[:60]
        name += f"-{len(stored) + 1}" if any(each["name"] == name for each in stored) else ""
        # Without a byte-order mark, Excel misreads UTF-8.
        write_text(folder / "tables" / f"{name}.csv", "\ufeff" + text.getvalue())
        stored.append({"name": name, "title": table.title, "header": header, "rows": rows})
    write_text(folder / "tables.json", json.dumps(with_nulls({"canary": canary, "tables": stored})) + "\n")


def write_report(
    folder: Path,
    title: str,
    tables: Sequence[Table],
    charts: Sequence[Chart] = (),
    scenes: Sequence[Scene] = (),
    canary: str | None = None,
) -> None:
    # As an image, an SVG can run no script whatever its labels are.
    images = [(chart.title, base64.b64encode(chart_svg(chart).encode()).decode()) for chart in charts]
    _write_tables(folder, tables, canary)
    page = _template().render(title=title, tables=tables, images=images, scenes=scenes, canary=canary)
    write_text(folder / "report.html", page)
