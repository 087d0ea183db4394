"""A training run's evaluation: held-out items, played as in training."""

from collections.abc import Sequence

from xentgym.batches import even_share, share_out
from xentgym.envs.contract import Task
from xentgym.envs.questions.task import QuestionTask
from xentgym.envs.themes.task import ThemesTask
from xentgym.eval.evaluation import Row, first_items, play_batch, rows_of
from xentgym.eval.themes import marks_by_likelihood
from xentgym.play.local import LocalPolicy
from xentgym.rewards.metrics import likeliest

LIKELIEST = "likeliest_score"


def play_held_out(task: Task, policy: LocalPolicy, limit: int, at_once: int) -> list[Row]:
    def rows(batch: Sequence[int]) -> list[Row]:
        task.forget()
        played = rows_of(batch, play_batch(task, policy, batch))
        return [row | more for row, more in zip(played, _beside(task, policy, batch), strict=True)]

    items = first_items(task, limit)
    parts = share_out(rows, items, even_share(items, at_once), f"{task.name}: evaluating")
    return [row for part in parts for row in part]


def _beside(task: Task, policy: LocalPolicy, items: Sequence[int]) -> list[Row]:
    """An item's content key, the score of its likeliest choice, and those of any baselines."""
    if isinstance(task, QuestionTask):
        episodes = [task.start(item, item=item) for item in items]
        weighed = policy.likelihoods([(each.asked.observation, each.shown.labels) for each in episodes])
        return [
            {"key": e.question.key}
            | ({LIKELIEST: e.question.scores[likeliest(w.logprobs)]} if w.logprobs else {})
            for e, w in zip(episodes, weighed, strict=True)
        ]
    if isinstance(task, ThemesTask):
        puzzles = [task.start(item, item=item) for item in items]
        return [
            {
                "key": each.puzzle.key,
                LIKELIEST: each.puzzle.top1(marks),
                "baselines": {name: each.pay(own) for name, own in each.puzzle.baselines().items()},
            }
            for each, marks in zip(puzzles, marks_by_likelihood(policy, puzzles), strict=True)
        ]
    return [{}] * len(items)
