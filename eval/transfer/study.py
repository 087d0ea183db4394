"""A study's jobs. Each has its own files and lock, so any number of processes can share them out."""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Protocol

from xentgym.console import log
from xentgym.envs.contract import Task
from xentgym.errors import BusyError, XentgymError
from xentgym.eval.seen import trained_on
from xentgym.eval.subjects import describe
from xentgym.eval.transfer.cells import Scores, policy_scores, top_scores
from xentgym.eval.transfer.settings import StudySettings
from xentgym.files import locked, read_json, write_json
from xentgym.play.policy import Policy
from xentgym.seeds import digest

UNTRAINED, TOP = "untrained", "top"


@dataclass(frozen=True)
class Source:
    name: str
    envs: tuple[str, ...]
    weights: tuple[float, ...] = ()
    shuffled: bool = False

    @property
    def label(self) -> str:
        return self.name + ", shuffled rewards" * self.shuffled

    def player(self, seed: int) -> str:
        return f"{_file_name(self.name)}{'-shuffled' * self.shuffled}-seed{seed}"


class Trainers(Protocol):
    """What a study needs from the trainers."""

    def train(self, source: Source, seed: int, folder: Path) -> None:
        """Resumes, and does nothing to a finished run."""

    def load(self, run: Path | None) -> Policy:
        """None is the untrained policy."""


def _file_name(name: str) -> str:
    plain = re.sub(r"[^\w+-]", "_", name)[:60]
    return plain if plain == name else f"{plain}-{digest(name)[:6]}"


@dataclass(frozen=True)
class Study:
    folder: Path
    sources: Sequence[Source]
    targets: Sequence[Task]
    seeds: int
    settings: StudySettings

    def path(self, player: str, target: Task) -> Path:
        return self.folder / "cells" / player / f"{_file_name(target.name)}.json"

    def read(self, player: str, target: Task) -> Scores | None:
        if not (path := self.path(player, target)).exists():
            return None
        stored: Scores = read_json(path)
        return stored

    def check_targets(self) -> None:
        for target in self.targets:
            now = describe(target)
            for path in self.folder.glob(f"cells/*/{self.path(TOP, target).name}"):
                if read_json(path)["target"] != json.loads(json.dumps(now)):
                    raise XentgymError(
                        f"{target.name} has changed since {path} was made; choose another folder"
                    )

    def run(self, trainers: Trainers, shard: tuple[int, int]) -> None:
        """Of every `shard[1]` jobs, the one numbered `shard[0]`. One that another process holds is left."""
        jobs = {UNTRAINED: partial(self._evaluate, UNTRAINED, lambda: trainers.load(None))}
        for seed in range(self.seeds):
            jobs |= {s.player(seed): partial(self._train, trainers, s, seed) for s in self.sources}
        jobs |= {f"{TOP}-{_file_name(target.name)}": partial(self._solve, target) for target in self.targets}
        left = list(jobs)[shard[0] - 1 :: shard[1]]
        while len(busy := [name for name in left if not self._attempt(name, jobs[name])]) < len(left):
            left = busy

    def _attempt(self, name: str, job: Callable[[], None]) -> bool:
        try:
            with locked(self.folder / "locks" / f"{name}.lock", self.folder):
                job()
        except BusyError:
            return False
        return True

    def _train(self, trainers: Trainers, source: Source, seed: int) -> None:
        run = self.folder / "runs" / source.player(seed)
        trainers.train(source, seed, run)
        seen = trained_on(str(run))
        for target in self.targets:
            if seen.intersection(target.content_keys()):
                raise XentgymError(
                    f"{source.name} trains on held-out items of {target.name}; leave one of them out"
                )
        self._evaluate(source.player(seed), lambda: trainers.load(run))

    def _evaluate(self, player: str, load: Callable[[], Policy]) -> None:
        if missing := [target for target in self.targets if not self.path(player, target).exists()]:
            log(f"Evaluating {player} on {', '.join(target.name for target in missing)}")
            policy, second = load(), str(self.settings.second_judge)
            for target in missing:
                self._store(
                    player, target, partial(policy_scores, target, policy, self.settings.limit, second)
                )

    def _solve(self, target: Task) -> None:
        if not self.path(TOP, target).exists():
            log(f"Solving {target.name}")
            self._store(TOP, target, partial(top_scores, target, self.settings.limit, self.settings.budget))

    def _store(self, player: str, target: Task, measure: Callable[[], Scores]) -> None:
        target.forget()
        write_json(self.path(player, target), measure())
