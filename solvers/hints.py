"""Solves maps, and replays what was found as trajectories."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from xentgym.console import progress_bar
from xentgym.envs.contract import Task
from xentgym.envs.xent.episode import XentEpisode
from xentgym.envs.xent.task import XentTask
from xentgym.errors import XentgymError
from xentgym.play.policy import Ask, Reply
from xentgym.play.rollout import rollout
from xentgym.play.trajectory import Trajectory
from xentgym.seeds import derive_seed
from xentgym.solvers.search import Found, Search, Solver, run_searches
from xentgym.solvers.settings import SolverSettings
from xentgym.solvers.trials import Goal

_RUNNERS_UP = 3
_WEAKER = 4
_TOKENS_A_MAP = 64  # roughly, for sizing batches


@dataclass(frozen=True)
class Hint:
    played: Trajectory
    cost: int  # judge evaluations
    path: list[Found]
    runners_up: list[Found]
    weaker: list[Found]

    def to_row(self) -> dict[str, Any]:
        def plays(found: list[Found]) -> list[dict[str, Any]]:
            return [{"moves": each.texts, "scores": each.scores, "cost": each.cost} for each in found]

        others = {name: plays(getattr(self, name)) for name in ("runners_up", "weaker", "path")}
        return {**self.played.to_row(), "cost": self.cost, **others}


def solvable(task: Task) -> XentTask:
    if not isinstance(task, XentTask):
        raise XentgymError(f"solvers play Xent games, and {task.name} is not one")
    if not task.seats:
        raise XentgymError(f"nobody moves in {task.name}, so there is nothing to solve")
    if not len(task):
        task.start(0)  # raises, and says why the split is empty
    return task


def solve_items(
    task: XentTask, items: Sequence[int], settings: SolverSettings, seed: int
) -> Iterator[dict[int, Hint | XentgymError]]:
    """A batch at a time. A map on which every play breaks the game or overruns the judge gives the error."""
    solver = settings.build(task.judge)
    at_once = task.judge.model.budget.tokens // _TOKENS_A_MAP
    with progress_bar() as bar:
        job = bar.add_task(f"{task.name}: solving", total=len(items))
        for start in range(0, len(items), at_once):
            episodes = {item: task.start(item, item=item) for item in items[start : start + at_once]}
            yield dict(
                zip(episodes, solve(task, list(episodes.values()), solver, settings, seed), strict=True)
            )
            bar.advance(job, len(episodes))


def play_solver(task: Task, settings: SolverSettings, seed: int, limit: int | None) -> list[Trajectory]:
    """The solver as a policy, on the split's first items."""
    played = []
    for batch in solve_items(solvable(task), range(len(task))[:limit], settings, seed):
        for hint in batch.values():
            if isinstance(hint, XentgymError):
                raise hint
            played.append(hint.played)
    return played


def solve(
    task: XentTask, episodes: Sequence[XentEpisode], solver: Solver, settings: SolverSettings, seed: int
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
        search.best.error or _hint(next(played), cost, search)
        for search, cost in zip(searches, spent, strict=True)
    ]


def _replay(task: XentTask, episodes: list[XentEpisode], searches: list[Search]) -> list[Trajectory]:
    """Earlier rounds climb the path of improvements. An illegal play is repeated until it forfeits."""
    plans = []
    for search in searches:
        path = [found.texts for found in search.path if any(found.texts)] or [search.best.texts]
        plans.append([*_spread(path[:-1] or path, task.rounds - 1), search.best.texts])

    def planned(asks: Sequence[Ask]) -> list[Reply]:
        rounds = [episodes[ask.episode].rounds[-1] for ask in asks]
        return [
            Reply("".join(plans[ask.episode][now.number][len(now.moves) :][:1]))
            for ask, now in zip(asks, rounds, strict=True)
        ]

    return rollout([(task, episode) for episode in episodes], planned)


def _spread(items: list[Any], count: int) -> list[Any]:
    """`count` of the items at even steps, in order."""
    return [items[i * len(items) // count] for i in range(count)]


def _hint(played: Trajectory, cost: int, search: Search) -> Hint:
    ranked = sorted(search.legal.values(), key=lambda found: -found.objective)
    others = [found for found in ranked if found.texts != search.best.texts]
    rest = others[_RUNNERS_UP:]
    weaker = _spread(rest[::-1], min(_WEAKER, len(rest)))[::-1]
    return Hint(played, cost, search.path, others[:_RUNNERS_UP], weaker)
