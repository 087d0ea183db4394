"""`xentgym eval`."""

import json
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter
from cyclopts.types import NonNegativeFloat, PositiveInt

from xentgym.cli.options import DEFAULTS, SOLVER_DEFAULTS, EnvOptions, JsonFlag
from xentgym.console import log
from xentgym.envs.splits import Split
from xentgym.errors import XentgymError
from xentgym.files import check_unused, write_json, write_json_lines
from xentgym.solvers.settings import SolverSettings

_Flag = Annotated[bool, Parameter(negative=())]


def evaluate(
    *envs: str,
    policy: str,
    split: Split | None = None,
    limit: PositiveInt | None = None,
    output_dir: Path | None = None,
    options: EnvOptions = DEFAULTS,
    temperature: NonNegativeFloat = 0.0,
    seed: int = 0,
    free: _Flag = False,
    may_stop: _Flag = False,
    may_repeat: _Flag = False,
    reply_tokens: PositiveInt = 256,
    device: str = "auto",
    dtype: str = "float32",
    solver: SolverSettings = SOLVER_DEFAULTS,
    as_json: JsonFlag = False,
) -> None:
    """Measure a policy, beside a pass and its own moves on other maps.

    Args:
        envs: Environment ids or .xent files.
        policy: A Hugging Face name, a model folder, a run folder, or `solver`.
        split: By default test for the shipped stories, and all for your own. What a run trained on is
            left out, unless this is train.
        limit: The most maps for each environment.
        output_dir: A new folder for the results, the trajectories and a report.
        temperature: 0 is greedy.
        seed: For sampling. The maps do not depend on it.
        free: No token masks: the reply may reason, and mark its move with <move> tags.
        may_stop: Let the policy end a Xent move early.
        may_repeat: Let the policy repeat a word in a move under a ban.
        reply_tokens: The longest free reply.
        device: The policy's: auto, cpu, cuda or mps.
        dtype: The policy's: float32, bfloat16 or float16.
    """
    if not envs:
        raise XentgymError("name at least one environment; `xentgym list` shows them")
    if policy != "solver" and solver != SOLVER_DEFAULTS:
        raise XentgymError("a solver's options need --policy solver")
    if output_dir:
        check_unused(output_dir)
    tasks = [options.task(env, split or ("all" if options.stories else "test")) for env in envs]

    from xentgym.eval import evaluation, report
    from xentgym.eval.seen import trained_on
    from xentgym.lm.loading import load_frozen
    from xentgym.play.local import LocalPolicy
    from xentgym.solvers.hints import play_solver

    seen = set() if split == "train" else trained_on(policy)
    left_out = [len(seen.intersection(task.content_keys())) for task in tasks]
    for task, count in zip(tasks, left_out, strict=True):
        if count:
            log(f"{task.name}: leaving out {count} stories that the policy trained on")
    if policy == "solver":
        evaluations = [
            evaluation.with_controls(task, play_solver(task, solver, seed, limit)) for task in tasks
        ]
    else:
        model = load_frozen(policy, device, dtype)
        player = LocalPolicy(model, temperature, seed, not free, may_stop, may_repeat, reply_tokens)
        evaluations = [evaluation.evaluate(task.without(seen), player, limit) for task in tasks]

    results = [
        {**each.result(), "left_out": count} for each, count in zip(evaluations, left_out, strict=True)
    ]
    flat = [{**result, **result["metrics"], "mean_ci": result["ci"]} for result in results]
    examples = [played.to_row() for each in evaluations for played in each.played[: report.EXAMPLES]]
    tables = [
        report.score_table({"Score": "mean", **report.CONTROLS}, flat),
        report.example_table({"Moves": examples}),
    ]
    if as_json:
        print(json.dumps({"results": results}))
    else:
        report.print_tables(tables)
    if output_dir:
        check_unused(output_dir)  # another command may have taken it meanwhile
        rows = (played.to_row() for each in evaluations for played in each.played)
        write_json_lines(output_dir / "trajectories.jsonl", rows)
        write_json(output_dir / "results.json", {"policy": policy, "results": results})
        report.write_report(output_dir / "report.html", policy, tables)
