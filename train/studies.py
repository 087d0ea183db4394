"""Sets up a transfer study, and trains its runs."""

import gc
import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from importlib import import_module
from pathlib import Path
from typing import Any

from xentgym import ranks
from xentgym.console import log
from xentgym.errors import XentgymError
from xentgym.eval.mixtures import read_mixture
from xentgym.eval.report import Table
from xentgym.eval.seen import trained_on
from xentgym.eval.transfer.matrix import write_results
from xentgym.eval.transfer.settings import StudySettings
from xentgym.eval.transfer.study import Source, Study
from xentgym.folders import Folder
from xentgym.lm.loading import load_frozen, load_unshared
from xentgym.lm.tokenizer import load_tokenizer
from xentgym.play.masks import masks_of
from xentgym.play.policy import Policy
from xentgym.rewards.judge import DEFAULT_JUDGE
from xentgym.seeds import digest
from xentgym.solvers.hint_file import write_hints
from xentgym.solvers.settings import SolverSettings
from xentgym.train.folder import FORMAT
from xentgym.train.run import train
from xentgym.train.settings import HintSettings
from xentgym.train.trl_config import trl_config

_SECOND_JUDGE = "HuggingFaceTB/SmolLM2-135M"
_OWN_EVALUATION = 8  # items; the study's cells measure each run


@dataclass(frozen=True)
class _Trainers:
    study: Study
    settings: Any

    def train(self, source: Source, seed: int, folder: Path) -> None:
        _free_models()
        name = self.study.settings.trainer
        own: dict[str, Any] = {"weights": source.weights}
        if isinstance(self.settings, HintSettings):
            shares = zip(source.envs, source.weights or [1.0] * len(source.envs), strict=True)
            total = sum(source.weights) or len(source.envs)
            own = {"hints": tuple(self._hints(env, weight / total) for env, weight in shares)}
        own |= {"env": source.envs, "seed": seed, "shuffle_rewards": source.shuffled or None}
        trainer = getattr(import_module(f"xentgym.train.{name}"), name.upper())
        train(trainer, replace(self.settings, **own, output_dir=folder, eval_limit=_OWN_EVALUATION))

    def _hints(self, env: str, share: float) -> Path:
        given, task = self.study.settings, self.settings.task(env, "train")
        maps = max(1, round(given.hint_maps * share))
        budget = (given.hint_search or (8 if given.trainer == "dpo" else 2)) * len(task.seats)
        path = self.study.folder / "hints" / f"{task.file_name}-{maps}.jsonl"
        write_hints(path, task, SolverSettings(budget=budget), 0, maps)
        return path

    def load(self, run: Path | None) -> Policy:
        _free_models()
        load, name = (load_unshared, str(run)) if run else (load_frozen, self.settings.policy)
        policy: Policy = self.settings.player(load(name, self.settings.device, self.settings.dtype))
        return policy


def _free_models() -> None:
    """The last job's are held by their masks, and in cycles."""
    masks_of.cache_clear()
    gc.collect()


def _source(given: str, settings: Any) -> Source:
    envs, weights = read_mixture([given] if Path(given).exists() else given.split("+"), ())
    names = "+".join(settings.task(env, "train").name for env in envs)
    return Source(Path(given).stem if given.lower().endswith(".toml") else names, tuple(envs), tuple(weights))


def run_study(
    sources: Sequence[str],
    targets: Sequence[str],
    seeds: int,
    shared: StudySettings,
    settings: Any,
    folder: Path | None,
    shard: tuple[int, int],
) -> tuple[dict[str, Any], list[Table]]:
    """`settings` are the trainer's."""
    if ranks.count() > 1:
        raise XentgymError("a study needs no launcher; start the same command several times, or use --shard")
    judge = settings.judge or DEFAULT_JUDGE
    second = shared.second_judge or (DEFAULT_JUDGE if judge == _SECOND_JUDGE else _SECOND_JUDGE)
    shared, seen = replace(shared, second_judge=second), trained_on(settings.policy)
    trained = [_source(given, settings) for given in sources]
    held_out = [
        seated.without(seen)
        for env in targets
        for seated in settings.seated(settings.task(env, settings.eval_split), settings.policy)
    ]
    for kind, names in (("sources", [s.name for s in trained]), ("targets", [t.name for t in held_out])):
        if twice := [name for name in names if names.count(name) > 1]:
            raise XentgymError(f"two {kind} are named {twice[0]}; give each once, or rename one")
    training = {name: value for name, value in asdict(settings).items() if value is not None}
    config = json.loads(json.dumps({"format": FORMAT, "study": asdict(shared), **training}, default=str))
    folder = folder or Path("runs", f"transfer-{digest(ascii(config))[:6]}")

    # A mistake must show now, while the folder is still free for the corrected command.
    load_tokenizer(settings.policy)
    trl_config(replace(settings, learning_rate=1e-3, max_steps=1, **_any_sampling(settings)), folder)
    for target in held_out:
        target.start(0, item=0)
        if target.judge:
            load_tokenizer(second)
    output = Folder(folder, "study", config)
    output.check()
    study = Study(folder, [*trained, replace(trained[0], shuffled=True)], held_out, seeds, shared)
    study.check_targets()
    with output.held(wait=True):
        output.claim()

    study.run(_Trainers(study, settings), shard)
    with output.held(wait=True):
        results, tables = write_results(study, f"Transfer: {shared.trainer.upper()}, {settings.policy}")
    rest = "" if results["complete"] else ", but other jobs are not done; run the command again once they are"
    log(f"The study is in {folder}{rest}")
    return results, tables


def _any_sampling(settings: Any) -> dict[str, float]:
    """For those that RL fills in only once it knows its environments."""
    return {} if isinstance(settings, HintSettings) else {"temperature": 1.0, "entropy_coef": 0.0}
