"""Hint files as lessons: the turns that a policy would meet, and the moves to make or avoid on them."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cache
from typing import Any

from xentgym.console import log
from xentgym.envs.contract import Episode, Task, Turn, parse_move, settle
from xentgym.envs.settings import EnvSettings
from xentgym.envs.splits import content_key, split_of
from xentgym.envs.xent.episode import XentEpisode
from xentgym.envs.xent.program import parse_program
from xentgym.envs.xent.task import XentTask
from xentgym.errors import XentgymError
from xentgym.seeds import derive_seed
from xentgym.solvers.hint_file import StoredHint, read_hints
from xentgym.train.base import Material, check_one_mover
from xentgym.train.settings import HintSettings

Demonstration = list[tuple[Turn, str]]

_HELD_OUT = ("validation", "test")
_OWN = ("judge", "rules", "rounds")  # a hint's own hold, unless an option overrides them


@dataclass(frozen=True)
class Lesson:
    place: str  # in its file
    hint: StoredHint
    task: XentTask

    def start(self) -> XentEpisode:
        try:
            return self.task.start(self.hint.seed, stories=self.hint.stories)
        except XentgymError as error:
            raise XentgymError(f"{self.place}: {error}") from error

    @property
    def keys(self) -> list[str]:
        """Of its stories as they stand, and as they were before any cut."""
        return [*map(content_key, self.hint.stories), *(self.hint.story_keys or ())]


def demonstrate(episodes: Sequence[Episode], plays: Sequence[Sequence[str]]) -> list[Demonstration]:
    """Each play's moves beside their turns. No judge is asked about the last move, which nothing follows."""
    shown: list[Demonstration] = [[] for _ in plays]
    live = list(range(len(plays)))
    while live := [i for i in live if len(shown[i]) < len(plays[i])]:
        settle([episodes[i] for i in live])
        turns = {i: turn for i in live if (turn := episodes[i].turn())}
        for i, turn in turns.items():
            shown[i].append((turn, plays[i][len(shown[i])]))
            episodes[i].act(parse_move(shown[i][-1][1]))
        live = list(turns)
    return shown


def demonstrate_hints(lessons: Sequence[Lesson]) -> list[Demonstration]:
    episodes = [lesson.start() for lesson in lessons]
    shown = demonstrate(episodes, [lesson.hint.moves for lesson in lessons])
    for lesson, episode, each in zip(lessons, episodes, shown, strict=True):
        if len(each) < len(lesson.hint.moves):
            raise XentgymError(f"{lesson.place}: the game ended after {len(each)} of its moves")
        if episode.invalid_moves():
            raise XentgymError(f"{lesson.place}: {lesson.task.name} rejects one of its moves")
    return shown


def read_lessons(settings: HintSettings) -> Material:
    """Its source is the lessons."""
    if not settings.hints:
        raise XentgymError("give --hints a file; `xentgym solve` writes one")
    task_for = cache(lambda split, *game: _task(settings, split, *game))
    lessons, games, skipped = [], {}, 0
    for path in settings.hints:
        for place, hint in read_hints(path):
            game = (hint.env, hint.program, hint.judge, hint.rules, hint.rounds)
            try:
                lesson = Lesson(place, hint, task_for("train", *game))
            except XentgymError as error:
                raise XentgymError(f"{place}: {error}") from error
            games[game] = lesson.task
            _check_not_held_out(lesson)
            skipped += bool(hint.invalid_moves)
            lessons += [] if hint.invalid_moves else [lesson]
    if not lessons:
        raise XentgymError("every hint has a rejected move; solve with a higher --budget")
    if skipped:
        log(f"Skipping {skipped} hints that have a rejected move")

    tasks: list[Task] = list(games.values())
    first = tasks[0].settings()
    inherited = replace(settings, **{name: getattr(settings, name) or first[name] for name in _OWN})
    held_out = [inherited.task(env, settings.eval_split) for env in settings.env] or [
        task_for(settings.eval_split, *game) for game in games
    ]
    for task in held_out:
        check_one_mover(task)
    _check_apart(lessons, [*held_out, *(task_for(split, *next(iter(games))) for split in _HELD_OUT)])
    longest = max(lessons, key=lambda lesson: sum(map(len, lesson.hint.stories)))
    digest = derive_seed(*(ascii(lesson.hint.model_dump()) for lesson in lessons))
    keys = {key for lesson in lessons for key in lesson.keys}
    identity = {"hints_hash": f"{digest:012x}"}
    return Material(settings, tasks, held_out, lessons, keys, [(longest.task, longest.start())], identity)


def _task(settings: HintSettings, split: str, name: str | None, code: str | None, *own: Any) -> XentTask:
    """The game whose code a hint holds, or else the one that --env names."""
    given = {field.name: getattr(settings, field.name) for field in fields(EnvSettings)}
    given |= {key: given[key] or value for key, value in zip(_OWN, own, strict=True)}
    if code is not None:
        program = parse_program(code, f"{name or 'Game'}.xent")
        task: Task = XentTask(program, split=split, **{k: v for k, v in given.items() if v is not None})
    elif len(settings.env) == 1:
        task = EnvSettings(**given).task(settings.env[0], split)
    else:
        raise XentgymError("this hint does not hold its game; name it with --env")
    if not isinstance(task, XentTask):
        raise XentgymError(f"hints are for Xent games, and {task.name} is not one")
    check_one_mover(task)
    return task


def _held_out(lesson: Lesson) -> XentgymError:
    return XentgymError(
        f"{lesson.place} is a hint from a held-out map, and training on it would spoil evaluation; "
        "solve with --split train"
    )


def _check_not_held_out(lesson: Lesson) -> None:
    hint = lesson.hint
    splits: list[str] = [split_of(key) for key in hint.story_keys or map(content_key, hint.stories)]
    if any(split in _HELD_OUT for split in splits or [hint.split]):
        raise _held_out(lesson)


def _check_apart(lessons: list[Lesson], held_out: list[Task]) -> None:
    """A row's own word for its split may be stale, or missing from a cut story."""
    keys = {key for task in held_out for key in task.content_keys()}
    keys.update(content_key(s) for task in held_out if isinstance(task, XentTask) for s in task.stories)
    for lesson in lessons:
        if keys.intersection(lesson.keys):
            raise _held_out(lesson)
