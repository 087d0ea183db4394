"""Plays one policy on any kind of environment, but for the items that are on record."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

from xentgym.batches import even_share, share_out, unfinished
from xentgym.console import log
from xentgym.endpoint import Endpoint, is_endpoint
from xentgym.envs.contract import Task
from xentgym.envs.exercise import ExerciseTask
from xentgym.envs.foreign import ForeignTask
from xentgym.envs.questions.task import QuestionTask
from xentgym.envs.themes.task import ThemesTask
from xentgym.errors import XentgymError
from xentgym.eval.evaluation import Row, first_items, play_batch, rows_of, with_controls
from xentgym.eval.programmatic import canary_in, run_program
from xentgym.eval.protocol import answer_items
from xentgym.eval.records import Records
from xentgym.eval.results import Result, game_result, question_result, scored_result, theme_result
from xentgym.eval.scenes import SCENES, Scene, scenes_of, with_solver
from xentgym.eval.seen import trained_on
from xentgym.eval.settings import EvalSettings, Method
from xentgym.eval.subjects import Subject
from xentgym.eval.themes import play_puzzles
from xentgym.lm.tokenizer import adapter_base
from xentgym.play.remote import RemotePolicy
from xentgym.solvers.settings import SolverSettings

_AT_ONCE = 256  # items, between two writes of the records
_ROUNDS_OF_REQUESTS = 4  # an endpoint's replies cost money, so fewer are at stake


class Evaluator:
    def __init__(self, name: str, settings: EvalSettings, solver: SolverSettings) -> None:
        self.settings, self.solver = settings, solver
        self.is_local = name != "solver" and not is_endpoint(name)
        if settings.method in ("both", "likelihood") and not self.is_local:
            raise XentgymError("only a local model gives likelihoods; use --method generation")
        self.seen = trained_on(name) if self.is_local and settings.split != "train" else set()
        self.at_once = _AT_ONCE
        self.policy: Any = None  # for the solver
        self.identity: dict[str, Any] = {"policy": name, **asdict(solver)}
        self.facts: dict[str, Any] = {}  # of the model, for comparing it with others
        if self.is_local:
            self._load(name)
        elif is_endpoint(name):
            endpoint = Endpoint.at(name, concurrency=settings.concurrency)
            self.policy = RemotePolicy(endpoint, settings.temperature, settings.seed, settings.reply_tokens)
            self.identity = {"policy": str(endpoint)}
            self.at_once = _ROUNDS_OF_REQUESTS * settings.concurrency

    def _load(self, name: str) -> None:
        from xentgym.lm.loading import load_frozen, version_of
        from xentgym.play.local import LocalPolicy

        given, model = self.settings, load_frozen(name, self.settings.device, self.settings.dtype)
        masks = not given.free, given.may_stop, given.may_repeat
        self.policy = LocalPolicy(model, given.temperature, given.seed, *masks, given.reply_tokens)
        base = model.tokenizer.base
        self.facts = {"base": base, "parameters": model.network.num_parameters(exclude_embeddings=True)}
        self.identity = {"policy": name, "policy_revision": version_of(name)}

    def evaluate(self, subject: Subject, records: Records, number: int) -> Result:
        if isinstance(subject, Path):
            return self._run_program(subject, records, number)
        task, left_out = self._unseen(subject)
        limit = self.settings.limit
        items = (
            task.sample(limit) if isinstance(task, QuestionTask) and len(task) else first_items(task, limit)
        )
        done = {item for item in items if records.get(number, item)}
        for made in self._play(task, items, done):
            records.add(number, [row for row in made if row["item"] not in done])
        rows = [row for item in items if (row := records.get(number, item))]
        if isinstance(task, QuestionTask):
            result = question_result(task, rows, self._method(task), self._conventions(), left_out)
            for note in result.fields["notes"]:
                log(f"{task.name}: {note}")
            return result
        if isinstance(task, ThemesTask):
            return theme_result(
                task, rows, {"method": self._method(task), "free": self.settings.free}, left_out
            )
        return game_result(with_controls(task, rows), task.skills, left_out, len(rows) == len(subject))

    def scenes(self, subject: Subject, result: Result) -> list[Scene]:
        """The first items, beside the solver's plays and, for a trained policy, its untrained self's."""
        if isinstance(subject, Path):
            return []
        task, rows = subject.without(self.seen), result.examples[:SCENES]
        items, columns = [row["item"] for row in rows], {}
        if self.is_local and adapter_base(self.identity["policy"]):
            from xentgym.lm.loading import load_frozen

            base = load_frozen(self.facts["base"], self.settings.device, self.settings.dtype)
            untrained = play_batch(task, replace(self.policy, model=base, cuts=True), items)
            columns["Untrained"] = [played.to_row() for played in untrained]
        columns["Policy" if self.policy else "Solver"] = list(rows)
        return scenes_of(task, items, with_solver(task, items, columns))

    def _unseen(self, whole: Task) -> tuple[Task, int]:
        """Without what the policy trained on, and how much that is."""
        task = whole.without(self.seen)
        if isinstance(whole, QuestionTask):
            count, kind = len(whole) - len(task), "questions"
        else:
            count = len(self.seen.intersection(whole.content_keys()))
            kind = {ThemesTask: "themes", ExerciseTask: "items", ForeignTask: "items"}.get(
                type(whole), "stories"
            )
        if count and not len(task):
            raise XentgymError(
                f"the policy trained on {task.name}, and too little of it is left to evaluate on"
            )
        if count:
            log(f"{task.name}: leaving out {count} {kind} that the policy trained on")
        return task, count

    def _conventions(self) -> dict[str, Any]:
        return {
            "name": self.settings.conventions,
            "template": self.settings.template,
            "free": self.settings.free,
        }

    def _method(self, task: QuestionTask | ThemesTask) -> Method:
        needs_a_reply = task.pay.judged if isinstance(task, QuestionTask) else task.mode == "name"
        if needs_a_reply and self.settings.method in ("both", "likelihood"):
            raise XentgymError(f"a judge reads the replies to {task.name}; use --method generation")
        writes = needs_a_reply or self.settings.free or not self.is_local
        return self.settings.method or ("generation" if writes else "both")

    def _questioned(self, instructs: bool) -> Any:
        """The policy, under the conventions for questions."""
        verbatim = self.settings.conventions == "upstream"
        if self.is_local:
            return replace(self.policy, template=self.settings.template, verbatim=verbatim, cuts=True)
        return self.policy and replace(self.policy, instructs=instructs and not verbatim, trims=not verbatim)

    def _run_program(self, path: Path, records: Records, number: int) -> Result:
        if self.policy is None:
            raise XentgymError(f"{path} is a programmatic task, which has no answer key for a solver")
        run = run_program(
            path, self.identity["policy"], self._questioned(False), self.settings, records, number
        )
        return scored_result(
            *run, not self.settings.limit, conventions=self._conventions(), canary=canary_in(path)
        )

    def _play(self, task: Task, items: Sequence[int], done: set[int]) -> Iterator[list[Row]]:
        if self.policy is None and not isinstance(task, QuestionTask):
            from xentgym.solvers.hints import solved_rows

            return solved_rows(task, items, self.solver, self.settings.seed, done)
        at_once = even_share(items, self.at_once)
        # An endpoint's replies cost money, and none is asked for twice.
        left = unfinished(items, done, at_once if self.is_local else 1)
        return share_out(partial(self._play_batch, task), left, at_once, f"{task.name}: playing")

    def _play_batch(self, task: Task, batch: Sequence[int]) -> list[Row]:
        task.forget()
        if isinstance(task, QuestionTask):
            policy, as_upstream = (
                self._questioned(not task.pay.judged),
                self.settings.conventions == "upstream",
            )
            return answer_items(task, policy, self._method(task), as_upstream, batch)
        if isinstance(task, ThemesTask):
            told = not self.is_local and task.mode != "score"  # which says how to reply by itself
            policy = replace(self.policy, instructs=True) if told else self.policy
            return play_puzzles(task, policy, batch, self._method(task) != "generation")
        return rows_of(batch, play_batch(task, self.policy, batch))
