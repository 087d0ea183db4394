"""What happened in an episode, and its form as a row of JSON Lines."""

from dataclasses import dataclass
from typing import Any

from xentgym.envs.contract import Task, Turn
from xentgym.play.policy import Reply

FORMAT = 1


@dataclass(frozen=True)
class Step:
    turn: Turn
    reply: Reply
    move: str  # as parsed from the reply
    reward: float  # what the task's first seat gained

    def to_row(self) -> dict[str, Any]:
        drawn = self.reply.sample
        row = {
            "player": self.turn.player,
            "observation": self.turn.observation,
            "reply": self.reply.text,
            "reward": self.reward,
        }
        if drawn is None:
            return row
        return {**row, "prompt_ids": drawn.request.prompt, "reply_ids": drawn.ids, "logprobs": drawn.logprobs}


@dataclass(frozen=True)
class Trajectory:
    task: Task
    item: dict[str, Any]
    steps: list[Step]
    scores: dict[str, float]
    invalid_moves: int

    @property
    def score(self) -> float:
        return float(self.scores[self.task.seats[0]])

    @property
    def moves(self) -> list[str]:
        """In order, rejected ones included."""
        return [step.move for step in self.steps]

    def to_row(self) -> dict[str, Any]:
        return {
            "format": FORMAT,
            "env": self.task.name,
            **self.task.settings(),
            **self.item,
            "moves": self.moves,
            "scores": self.scores,
            "invalid_moves": self.invalid_moves,
            "steps": [step.to_row() for step in self.steps],
        }
