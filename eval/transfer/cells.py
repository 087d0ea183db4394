"""One player's scores on one target's held-out items."""

from typing import Any

from xentgym.batches import in_batches
from xentgym.envs.contract import Task
from xentgym.eval.evaluation import Row, first_items, mismatched_scores, scores_of
from xentgym.eval.report import canary_of
from xentgym.eval.scenes import SCENES, play_solver
from xentgym.eval.subjects import describe
from xentgym.play.policy import Policy
from xentgym.play.rollout import rollout
from xentgym.play.trajectory import FORMAT
from xentgym.rewards.judge import load_judge
from xentgym.solvers.hints import solved_rows
from xentgym.solvers.settings import SolverSettings

Scores = dict[str, Any]  # as it is stored

_AT_ONCE = 64
_SOLVED_AT_ONCE = 16


def _stored(task: Task, rows: list[Row], **more: Any) -> Scores:
    return {
        "format": FORMAT,
        "target": describe(task),
        "canary": canary_of(rows),
        "scores": scores_of(task, rows),
        "moves": [row["moves"] for row in rows],
        **more,
        "examples": rows[:SCENES],
    }


def policy_scores(task: Task, policy: Policy, limit: int, second_judge: str) -> Scores:
    """With two controls. The second judge answers the very terms that the first was asked."""
    rows: list[Row] = []
    second: list[float] = []
    for items in in_batches(first_items(task, limit), _AT_ONCE, f"{task.name}: playing"):
        episodes = [task.start(item, item=item) for item in items]
        rows += [played.to_row() for played in rollout([(task, episode) for episode in episodes], policy)]
        amounts = [amount for episode in episodes if (amount := episode.amount(task.seats[0]))]
        if task.judge and len(amounts) == len(episodes):
            judge = load_judge(second_judge, task.judge.device, task.judge.dtype)
            answers = judge.answer(term for amount in amounts for _, term in amount.terms)
            second += [amount.bits(answers) for amount in amounts]
            judge.forget()
    mismatched = mismatched_scores(task, rows, _AT_ONCE)
    clusters = [task.cluster(item) for item in range(len(rows))]
    return _stored(
        task,
        rows,
        mismatched=mismatched,
        second=second if len(second) == len(rows) else None,
        clusters=clusters,
    )


def top_scores(task: Task, limit: int, budget: int) -> Scores:
    """The solver's, or the answer key's."""
    rows: list[Row] = []
    for items in in_batches(first_items(task, limit), _SOLVED_AT_ONCE, f"{task.name}: solving"):
        played = play_solver(task, items, budget)
        rows += played or [
            row for own in solved_rows(task, items, SolverSettings(budget=budget), 0) for row in own
        ]
    return _stored(task, rows)
