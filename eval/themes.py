"""Theme puzzles: a policy's marks for the candidates, and their metrics beside two baselines."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from xentgym.envs.themes.episode import ThemeEpisode
from xentgym.envs.themes.puzzle import CANDIDATES, EVEN, Marks, Puzzle, write_marks
from xentgym.envs.themes.task import ThemesTask
from xentgym.eval.evaluation import Row, rows_of
from xentgym.eval.intervals import Figure, estimate_of, resample
from xentgym.play.policy import Ask, Policy, Reply
from xentgym.play.rollout import rollout
from xentgym.rewards.metrics import mean_of
from xentgym.seeds import derive_seed

if TYPE_CHECKING:
    from xentgym.play.local import LocalPolicy

MEAN_RANK = "mean_rank"


def marks_by_likelihood(policy: "LocalPolicy", episodes: Sequence[ThemeEpisode]) -> list[Marks]:
    """Of each candidate as the reply, when the puzzle is put as a pick."""
    asked = [(each.observation("pick"), each.puzzle.candidates) for each in episodes]
    return [tuple(each.logprobs) for each in policy.likelihoods(asked)]


def play_puzzles(task: ThemesTask, policy: Any, items: Sequence[int], by_likelihood: bool) -> list[Row]:
    """Trajectories, each with its `marks`, which are None if the reply could not be read."""
    episodes = [task.start(item, item=item) for item in items]
    weighed = marks_by_likelihood(policy, episodes) if by_likelihood else []

    def reply(asks: Sequence[Ask]) -> list[Reply]:
        if not weighed:
            player: Policy = policy
            return player([Ask(ask.turn, items[ask.episode], ask.step) for ask in asks])
        picks = (
            e.puzzle.candidates[marks.index(max(marks))] for e, marks in zip(episodes, weighed, strict=True)
        )
        return list(map(Reply, picks if task.mode == "pick" else map(write_marks, weighed)))

    played = rollout([(task, episode) for episode in episodes], reply)
    found: Sequence[Marks | None] = [*weighed] or [episode.marks for episode in episodes]
    return [row | {"marks": marks} for row, marks in zip(rows_of(items, played), found, strict=True)]


def theme_figures(pairs: Sequence[tuple[Puzzle, Marks | None]]) -> dict[str, Figure]:
    """A reply that can't be read counts as chance. The puzzles of one theme are resampled together."""
    players = {"": [marks or EVEN for _, marks in pairs]}
    for name in ("longest", "overlap"):
        players[f"{name}_"] = [puzzle.baselines()[name] for puzzle, _ in pairs]
    statistics = {"unread_share": mean_of(marks is None for _, marks in pairs)}
    puzzles = [puzzle for puzzle, _ in pairs]
    for prefix, marks in players.items():
        statistics[prefix + MEAN_RANK] = mean_of(map(Puzzle.rank, puzzles, marks))
        statistics[prefix + "top1"] = mean_of(map(Puzzle.top1, puzzles, marks))
    keys = [puzzle.key for puzzle in puzzles]
    figures = resample(statistics, keys, len(set(keys)), derive_seed(MEAN_RANK))
    return figures | {"inverse_rank_score": 100 * (CANDIDATES / figures[MEAN_RANK] - 1) / (CANDIDATES - 1)}


def theme_fields(name: str, count: int, figures: dict[str, Figure]) -> dict[str, Any]:
    estimates = {metric: estimate_of(figure) for metric, figure in figures.items()}
    return {
        "env": name,
        "n": count,
        "mean": estimates[MEAN_RANK].mean,
        "ci": estimates[MEAN_RANK].ci,
        "preferred": MEAN_RANK,
        "metrics": {k: v for metric, each in estimates.items() for k, v in each.fields(metric).items()},
    }
