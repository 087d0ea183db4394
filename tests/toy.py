"""Small environments that need no judge."""

import random
from dataclasses import dataclass, field

from xentgym.envs.contract import Episode, LegalMove, Task, Turn
from xentgym.envs.registry import register

OPTIONS = ("a", "b", "c", "d")


@dataclass
class Lock(Episode):
    """Two turns. The first move must be the sign that is shown, and the second the one after the first.

    Both are paid only at the end, so the first turn learns nothing unless credit crosses turns.
    """

    sign: int
    pay: float
    moves: list = field(default_factory=list)

    def turn(self):
        if len(self.moves) == 2:
            return None
        observation = f"after {self.moves[0].upper()}" if self.moves else f"sign {self.sign}"
        return Turn(observation, LegalMove(choices=OPTIONS))

    def act(self, move):
        self.moves.append(move)

    def scores(self):
        if len(self.moves) < 2 or self.moves[0] not in OPTIONS:
            return {"black": 0.0}
        first, second = self.moves
        return {
            "black": self.pay
            * ((first == OPTIONS[self.sign]) + (second == OPTIONS[OPTIONS.index(first) - 3]))
        }


class LockTask(Task):
    def __init__(self, split, name="Lock", pay=1.0):
        self.name, self.pay = name, pay

    def __len__(self):
        return len(OPTIONS)

    def start(self, seed, item=None):
        return Lock(random.Random(seed).randrange(len(OPTIONS)) if item is None else item, self.pay)


register("Lock", LockTask)
register("Unpaid", lambda split: LockTask(split, "Unpaid", pay=0.0))
register("Broken", lambda split: LockTask(split, "Broken", pay=float("nan")))
