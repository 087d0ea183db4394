"""Before RL, the policy imitates the solver's first guesses.

A guess costs two judge evaluations and follows one rule on every map, so it is far cheaper and far easier to
learn than a searched move, whose tokens owe much to chance.
"""

import math
from collections.abc import Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from xentgym import ranks
from xentgym.console import log
from xentgym.envs.contract import Task
from xentgym.envs.xent.task import XentTask
from xentgym.files import read_json, write_json
from xentgym.lm.model import LanguageModel
from xentgym.solvers.hint_file import StoredHint, write_hints
from xentgym.solvers.hints import solve_items
from xentgym.solvers.settings import SolverSettings
from xentgym.train.base import load_adapter, save_adapter
from xentgym.train.lessons import Lesson, demonstrate_hints
from xentgym.train.offline import Example
from xentgym.train.progress import StepProgress
from xentgym.train.settings import HintSettings, RunSettings, Settings
from xentgym.train.sft import SFT
from xentgym.train.trl_config import trl_config

_GUESS = SolverSettings(budget=2)  # a pass, and one guess
_TRIAL_MAPS = 16
_DONE = "complete.json"


def _beats_a_pass(hint: dict[str, Any]) -> bool:
    return len(hint["path"]) > 1 and not hint["invalid_moves"]


def guesses_well(task: Task) -> bool:
    """Whether a guess beats a legal pass on most of a few maps."""
    if not isinstance(task, XentTask) or len(task.seats) > 1 or not task.program.story_count:
        return False
    if task.judge.endpoint:  # a guess needs the judge's embeddings
        return False
    items = range(len(task))[:_TRIAL_MAPS]
    hints = [hint for batch in solve_items(task, items, _GUESS, 0) for hint in batch.values()]
    good = sum(isinstance(hint, dict) and _beats_a_pass(hint) for hint in hints)
    return good > 0.6 * len(items)


def warm_start(
    policy: LanguageModel, adapted: Any, tasks: Sequence[Task], settings: Settings, folder: Path
) -> int:
    """Trains the adapter, or loads it if the folder has it. Returns the number of hints imitated."""
    if not (folder / _DONE).exists():
        log(f"Warm start: solving up to {settings.warm_start} maps")
        examples = [(shown,) for shown in demonstrate_hints(_lessons(tasks, settings, folder))]
        if examples:
            _imitate(policy, adapted, examples, settings, folder)
        ranks.on_first(save_adapter)(adapted, folder)
        write_json(folder / _DONE, {"hints": len(examples)})
    load_adapter(adapted, folder)
    return int(read_json(folder / _DONE)["hints"])


def _imitate(
    policy: LanguageModel, adapted: Any, examples: Sequence[Example], settings: Settings, folder: Path
) -> None:
    """As `train/sft.py` would by default. It is short, so a stopped run does it again."""
    shared = {field.name: getattr(settings, field.name) for field in fields(RunSettings)}
    imitation = replace(HintSettings(**shared), max_steps=None, trl={})
    config = trl_config(imitation, folder)
    config.save_strategy = "no"
    config.activation_checkpointing = settings.trl.get("activation_checkpointing", False)
    if "report_to" in settings.trl:
        config.report_to = []  # other trackers would take both stages for one
    trainer = SFT(policy, adapted, examples, imitation, config)
    with StepProgress("Warm start: imitating") as progress:
        trainer.add_callback(progress)
        trainer.train()


def _lessons(tasks: Sequence[Task], settings: Settings, folder: Path) -> list[Lesson]:
    lessons, weights = [], settings.weights or [1.0] * len(tasks)
    for number, (task, weight) in enumerate(zip(tasks, weights, strict=True)):
        path = folder / f"hints-{number}-{task.file_name}.jsonl"
        maps = math.ceil((settings.warm_start or 0) * weight / sum(weights))
        guess = replace(_GUESS, budget=_GUESS.budget * len(task.seats))
        lessons += [
            Lesson(str(path), StoredHint.model_validate(row), task)
            for row in write_hints(path, task, guess, settings.seed, maps)
            if _beats_a_pass(row)
        ]
    return lessons
