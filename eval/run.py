"""A whole evaluation, from the command's arguments to its results and its folder."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from xentgym.endpoint import is_endpoint
from xentgym.envs.settings import EnvSettings
from xentgym.envs.themes.task import ThemesTask
from xentgym.errors import XentgymError
from xentgym.eval.evaluator import Evaluator
from xentgym.eval.pages import write_report
from xentgym.eval.records import open_records
from xentgym.eval.replies import score_replies
from xentgym.eval.report import Table, canary_of
from xentgym.eval.results import result_tables, suite_result
from xentgym.eval.scenes import Scene
from xentgym.eval.settings import EvalSettings
from xentgym.eval.subjects import describe, gather
from xentgym.files import check_unused, with_nulls, write_json
from xentgym.play.trajectory import FORMAT
from xentgym.solvers.settings import SolverSettings

Outcome = tuple[dict[str, Any], list[Table]]  # the results, and the tables to print

_FREE_TO_CHANGE = ("limit", "output_dir", "concurrency")


def run_evaluation(
    envs: Sequence[str], policy: str, settings: EvalSettings, options: EnvSettings, solver: SolverSettings
) -> Outcome:
    if is_endpoint(policy) and not options.mode:  # as the benchmark has it; a pick ranks only one candidate
        options = replace(options, mode="score")
    subjects, listed = gather(envs, settings, options)
    evaluator = Evaluator(policy, settings, solver)
    config = {
        "format": FORMAT,
        "evaluated": list(map(describe, subjects)),
        **evaluator.identity,
        **{name: value for name, value in asdict(settings).items() if name not in _FREE_TO_CHANGE},
    }
    with open_records(settings.output_dir, config) as records:
        results = [evaluator.evaluate(subject, records, number) for number, subject in enumerate(subjects)]
        suites = [suite_result(s.name, [results[place] for place in s.places], s.missing) for s in listed]
        printed = with_nulls(
            {"results": [each.fields for each in results], **({"suites": suites} if suites else {})}
        )
        if folder := records.folder:
            folder.claim()
            name = evaluator.identity["policy"]
            scenes = [
                each for pair in zip(subjects, results, strict=True) for each in evaluator.scenes(*pair)
            ]
            stored = {"policy": name, **evaluator.facts, **printed}
            _write(folder.path, name, stored, result_tables(results, suites, True), scenes)
    return printed, result_tables(results, suites, False)


def run_on_replies(
    envs: Sequence[str], replies: Sequence[Path], settings: EvalSettings, options: EnvSettings
) -> Outcome:
    (task, *others), _ = gather(envs, settings, options)
    if others or not isinstance(task, ThemesTask):
        raise XentgymError("--replies are to theme items; name one folder or file of them")
    results, tables = score_replies(task, replies, settings.limit)
    if folder := settings.output_dir:
        check_unused(folder)
        _write(folder, task.name, with_nulls(results), tables)
    return with_nulls(results), tables


def _write(
    folder: Path, title: str, results: dict[str, Any], tables: Sequence[Table], scenes: Sequence[Scene] = ()
) -> None:
    write_json(folder / "results.json", results)
    write_report(folder, title, tables, scenes=scenes, canary=canary_of(results["results"]))
