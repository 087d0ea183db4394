"""Solves maps, and replays what was found as trajectories."""

import random
from collections.abc import Container, Iterator, Sequence
from typing import Any

from xentgym.batches import share_out, unfinished
from xentgym.envs.contract import Task
from xentgym.envs.questions.task import QuestionTask
from xentgym.envs.seats import Seated
from xentgym.envs.themes.task import ThemesTask
from xentgym.envs.xent.benchmark import BenchmarkTask
from xentgym.envs.xent.episode import XentEpisode
from xentgym.envs.xent.task import XentTask
from xentgym.errors import XentgymError
from xentgym.play.policy import Ask, Reply
from xentgym.play.rollout import rollout
from xentgym.play.trajectory import Trajectory
from xentgym.seeds import derive_seed
from xentgym.solvers.answers import solve_puzzles, solve_questions
from xentgym.solvers.hint import Hint, ranked_hint, spread
from xentgym.solvers.sampled import solve_by_playing
from xentgym.solvers.search import Search, Solver, run_searches
from xentgym.solvers.settings import SolverSettings
from xentgym.solvers.trials import Goal

XentGame = XentTask | BenchmarkTask

_ANSWERS_AT_ONCE = 64
_TOKENS_A_MAP = 64  # roughly, for sizing batches


def solve_batch(
    task: Task, items: Sequence[int], settings: SolverSettings, seed: int
) -> Sequence[Hint | XentgymError]:
    if isinstance(task, QuestionTask):
        return solve_questions(task, items)
    if isinstance(task, ThemesTask):
        return solve_puzzles(task, items, settings)
    if isinstance(task, XentGame):
        episodes: Any = [task.start(item, item=item) for item in items]
        return solve(task, episodes, settings.build(task.judge), settings, seed)
    return solve_by_playing(task, items, settings, seed)


def solve_items(
    task: Task, items: Sequence[int], settings: SolverSettings, seed: int, done: Container[int] = ()
) -> Iterator[dict[int, dict[str, Any] | XentgymError]]:
    """Hints' rows, a batch at a time. A map on which every play breaks the game gives the error."""
    if isinstance(task, Seated):
        raise XentgymError("the solver plays every seat itself; drop --opponent")
    at_once = (
        task.judge.model.budget.tokens // _TOKENS_A_MAP if isinstance(task, XentGame) else _ANSWERS_AT_ONCE
    )

    def rows(batch: Sequence[int]) -> list[tuple[int, dict[str, Any] | XentgymError]]:
        # A search magnifies the judge's last digits. With whole batches and no memory of earlier ones, the
        # result is the same after a stop and on any number of processes.
        task.forget()
        hints = zip(batch, solve_batch(task, batch, settings, seed), strict=True)
        return [(item, hint.to_row() if isinstance(hint, Hint) else hint) for item, hint in hints]

    batches = share_out(rows, unfinished(items, done, at_once), at_once, f"{task.name}: solving")
    return ({item: row for item, row in batch if item not in done} for batch in batches)


def solved_rows(
    task: Task, items: Sequence[int], settings: SolverSettings, seed: int, done: Container[int] = ()
) -> Iterator[list[dict[str, Any]]]:
    """The same, but a map with no hint is an error."""
    for batch in solve_items(task, items, settings, seed, done):
        rows = []
        for item, row in batch.items():
            if isinstance(row, XentgymError):
                raise row
            rows.append({**row, "item": item})
        yield rows


def solve(
    task: XentGame, episodes: Sequence[XentEpisode], solver: Solver, settings: SolverSettings, seed: int
) -> list[Hint | XentgymError]:
    """Where several players move, each in turn answers the others' moves, on an equal share of the budget."""
    searches: list[Search] = []
    spent = [0] * len(episodes)
    for number, seat in enumerate(task.seats):
        starts = [search.best.play for search in searches] or [()] * len(episodes)
        searches = [
            Search(
                # A game may draw anew in each round, and the best play goes in the last.
                Goal(episode.map, seat, task.rounds - 1, settings.fluency),
                max(1, (settings.budget - cost) // (len(task.seats) - number)),
                random.Random(derive_seed(seed, episode.map.seed, seat)),
                start,
            )
            for episode, start, cost in zip(episodes, starts, spent, strict=True)
        ]
        run_searches(searches, solver)
        spent = [cost + search.cost for cost, search in zip(spent, searches, strict=True)]
    playable = [i for i, search in enumerate(searches) if not search.best.error]
    played = iter(_replay(task, [episodes[i] for i in playable], [searches[i] for i in playable]))
    return [
        search.best.error
        or ranked_hint(next(played), cost, search.path, search.best.texts, search.legal.values())
        for search, cost in zip(searches, spent, strict=True)
    ]


def _replay(task: XentGame, episodes: list[XentEpisode], searches: list[Search]) -> list[Trajectory]:
    """Earlier rounds climb the path of improvements. An illegal play is repeated until it forfeits."""
    plans = []
    for search in searches:
        path = [found.texts for found in search.path if any(found.texts)] or [search.best.texts]
        plans.append([*spread(path[:-1] or path, task.rounds - 1), search.best.texts])

    def planned(asks: Sequence[Ask]) -> list[Reply]:
        rounds = [episodes[ask.episode].rounds[-1] for ask in asks]
        return [
            Reply("".join(plans[ask.episode][now.number][len(now.moves) :][:1]))
            for ask, now in zip(asks, rounds, strict=True)
        ]

    return rollout([(task, episode) for episode in episodes], planned)
