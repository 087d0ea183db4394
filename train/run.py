"""A whole training run: evaluate, train or resume, evaluate again, and write the folder."""

import json
import math
import time
from dataclasses import asdict, fields
from importlib.metadata import version
from pathlib import Path
from typing import Any

from transformers import set_seed

from xentgym import ranks
from xentgym.console import log
from xentgym.envs.contract import Task
from xentgym.envs.settings import QuestionSettings
from xentgym.eval.charts import Chart, Line
from xentgym.eval.evaluation import with_controls
from xentgym.eval.held_out import play_held_out
from xentgym.eval.pages import write_report
from xentgym.eval.scenes import SCENES, scenes_of, with_solver
from xentgym.eval.seen import record_trained_on, trained_on
from xentgym.files import read_json, read_json_lines, write_json, write_json_lines
from xentgym.lm.loading import load_trainable
from xentgym.lm.tokenizer import load_tokenizer
from xentgym.play.rollout import rollout
from xentgym.play.trajectory import Trajectory
from xentgym.seeds import derive_seed, digest
from xentgym.train.base import AdapterTrainer, Material
from xentgym.train.folder import FORMAT, RunFolder, last_checkpoint, mark_complete
from xentgym.train.progress import StepProgress
from xentgym.train.settings import RunSettings
from xentgym.train.summary import summarise, summary_tables
from xentgym.train.trl_config import trl_config

_EVALUATED_AT_ONCE = 64  # on a CPU, where more would only raise the run's peak memory


def train(trainer_type: type[AdapterTrainer], settings: RunSettings) -> dict[str, Any]:
    """Returns the summary. A finished run's is read back, and nothing is written."""
    started = time.monotonic()
    material = trainer_type.gather(settings)
    settings, tasks, held_out = material.settings, material.tasks, material.held_out
    config = _config(trainer_type.algorithm, material)
    folder = settings.output_dir or _default_folder(config, tasks)
    output = RunFolder(folder, "algorithm", config)
    output.check()
    if (folder / "summary.json").exists():
        log(f"{folder} is already finished")
        return dict(read_json(folder / "summary.json"))

    arguments = trl_config(settings, folder)
    set_seed(settings.seed)  # PEFT draws the adapter's first weights from the global generator
    model, adapted = load_trainable(settings.policy, settings.device, settings.dtype, settings.lora_rank)
    greedy = settings.player(model)
    at_once = _EVALUATED_AT_ONCE if model.device.type == "cpu" else settings.eval_limit
    # Better to fail now than an hour in, when the longest story comes up.
    rollout(material.longest + [(task, task.longest()) for task in held_out], greedy)

    with output.held():
        output.claim()
        checkpoint, earlier_seconds = last_checkpoint(folder)
        started -= earlier_seconds
        log(f"Resuming from {checkpoint}" if checkpoint else f"Training in {folder}")
        record_trained_on(folder, trained_on(settings.policy).union(material.content_keys))
        before = []
        for number, task in enumerate(held_out):
            path = folder / "held_out" / f"before-{number}-{task.file_name}.jsonl"
            if not path.exists():
                write_json_lines(path, play_held_out(task, greedy, settings.eval_limit, at_once))
            before.append([row for _, row in read_json_lines(path)])

        prepared = trainer_type.prepare(model, adapted, material, folder)
        build: Any = trainer_type
        trainer = build(model, adapted, material.source, settings, arguments)
        with _Keeper(folder, tasks, started) as keeper:
            trainer.add_callback(keeper)
            trainer.on_rollout = keeper.on_rollout
            trainer.train(resume_from_checkpoint=str(checkpoint) if checkpoint else None)
        trainer.save_model()
        adapted.eval()

        after = [
            with_controls(task, play_held_out(task, greedy, settings.eval_limit, at_once), at_once)
            for task in held_out
        ]
        for number, (task, each) in enumerate(zip(held_out, after, strict=True)):
            path = folder / "held_out" / f"after-{number}-{task.file_name}.jsonl"
            write_json_lines(path, each.rows)
        history = [entry for entry in trainer.state.log_history if trainer.curve[0] in entry]
        summary = {
            "format": FORMAT,
            **summarise(held_out, before, after),
            "episodes": prepared + trainer.episodes,
            "seconds": time.monotonic() - started,
        }
        if history and all(entry.get("frac_reward_zero_std") == 1 for entry in history):
            log("warning: on every map all episodes scored the same, so there was nothing to learn from")
        title = f"{trainer.algorithm.upper()}: {settings.policy}"
        scenes = []
        for task, untrained, trained in zip(held_out, before, after, strict=True):
            items, columns = range(len(untrained))[:SCENES], {"Untrained": untrained, "Trained": trained.rows}
            scenes += scenes_of(task, items, with_solver(task, items, columns))
        charts = _curves(history, *trainer.curve)
        write_report(folder, title, summary_tables(summary), charts, scenes, summary["canary"])
        write_json(folder / "summary.json", summary)
        log(
            f"Trained on {summary['episodes']} episodes in {summary['seconds']:.0f} s. The run is in {folder}"
        )
    return summary


def _curves(history: list[dict[str, Any]], figure: str, description: str) -> list[Chart]:
    """The figure by environment and seat, where it is logged so."""

    def line(label: str, name: str) -> Line:
        return Line(label, [(entry["step"], entry[name]) for entry in history if name in entry])

    names = dict.fromkeys(name for entry in history for name in entry if name.startswith(f"{figure}/"))
    lines = [line(name.partition("/")[2], name) for name in names] or [line(figure, figure)]
    return [Chart(description, "Step", figure.capitalize(), lines)] if history else []


def _config(algorithm: str, material: Material) -> dict[str, Any]:
    settings, tasks = material.settings, material.tasks + material.held_out
    optional = {"opponent", "seat", "shuffle_rewards", *(field.name for field in fields(QuestionSettings))}
    unset = {name for name in optional if getattr(settings, name) is None}
    recorded = {name: value for name, value in asdict(settings).items() if name not in {"output_dir", *unset}}
    return {
        "format": FORMAT,
        "algorithm": algorithm,
        **json.loads(json.dumps(recorded, default=str)),
        "policy_revision": load_tokenizer(settings.policy).revision,
        "environments": [{"name": task.name, **task.settings()} for task in material.tasks],
        "content_hash": digest(*(key for task in tasks for key in task.fingerprint())),
        **material.identity,
        **({"processes": ranks.count()} if ranks.count() > 1 else {}),
        "versions": {name: version(name) for name in ("xentgym", "torch", "transformers", "peft", "trl")},
    }


def _default_folder(config: dict[str, Any], tasks: list[Task]) -> Path:
    number = derive_seed(ascii({name: value for name, value in config.items() if name != "versions"}))
    names = "+".join(task.file_name for task in tasks)[:60]
    return Path("runs", f"{config['algorithm']}-{names}-seed{config['seed']}-{number % 16**6:06x}")


class _Keeper(StepProgress):
    """Keeps a sample of each rollout, and marks checkpoints as whole."""

    def __init__(self, folder: Path, tasks: list[Task], started: float) -> None:
        super().__init__("Training")
        self.folder, self.tasks, self.started = folder, tasks, started

    def on_rollout(self, step: int, trajectories: list[Trajectory]) -> None:
        self.status = f"Training, score {sum(t.score for t in trajectories) / len(trajectories):+.2f}"
        sampled = trajectories[:: math.ceil(len(trajectories) / 8)]
        write_json_lines(
            self.folder / "trajectories" / f"step-{step:06}.jsonl", map(Trajectory.to_row, sampled)
        )

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        super().on_train_begin(args, state, control)
        self._forget()

    def on_save(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        mark_complete(self.folder / f"checkpoint-{state.global_step}", time.monotonic() - self.started)
        self._forget()

    def _forget(self) -> None:
        for task in self.tasks:
            task.forget()
