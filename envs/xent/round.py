"""One run of a program on one map. It stops at each move, and whenever it needs the judge."""

import ast
import copy
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from xentgym.envs.xent.analysis import scores_a_move
from xentgym.envs.xent.program import Assign, Elicit, Ensure, Program, Replay, Reveal, Reward
from xentgym.envs.xent.rules import Rules
from xentgym.envs.xent.values import ALL_SEEING, PUBLIC, REGISTERS, RIVALS, Position, Scope, Stored, Text
from xentgym.errors import GameError
from xentgym.rewards.amount import Amount, Answers, Term
from xentgym.rewards.judge import Judge

MOST_REJECTIONS = 10  # in a row on one line; the next forfeits the round
_MOST_STEPS = 100_000
_MOST_MOVES = 1000
_MOST_TERMS = 10_000


@dataclass(frozen=True)
class Map:
    """A game with its stories fixed."""

    program: Program
    rules: Rules
    judge: Judge
    seed: int
    stories: tuple[str, ...]
    fixed: Mapping[Position, Stored]


@dataclass(frozen=True)
class Move:
    player: str
    register: str
    text: str  # as cut to length


@dataclass(frozen=True)
class Payment:
    player: str
    amount: Amount

    @property
    def signs(self) -> dict[str, int]:
        """What black or white is paid, the other loses."""
        return {self.player: 1} | ({RIVALS[self.player]: -1} if self.player in RIVALS else {})


@dataclass
class Round:
    map: Map
    number: int = 0
    line: int = 0  # the next instruction
    steps: int = 0
    work: int = 0
    terms: int = 0  # that the judge has been asked about
    registers: dict[str, Stored] = field(default_factory=REGISTERS.copy)
    revealed: set[tuple[str, str]] = field(default_factory=set)  # player, register
    glimpses: list[tuple[str, Stored]] = field(default_factory=list)  # revealed values that are no register
    moves: list[Move] = field(default_factory=list)  # those that stand
    payments: list[Payment] = field(default_factory=list)
    replays: dict[int, int] = field(default_factory=dict)  # by line
    failures: dict[int, int] = field(default_factory=dict)  # in a row, by line
    taken: int = 0  # moves given to the present `elicit`
    latest_elicit: tuple[int, int, int] = (0, 0, 0)  # its line, and the moves and payments before it
    rejected: list[Move] = field(default_factory=list)  # the last attempt, until the next is made
    broken: tuple[int, int] = (0, 0)  # the line and the condition that rejected it
    missed_by: Amount | None = None  # if that condition compared quantities, their difference
    rejections: int = 0
    forfeiter: str | None = None
    blocked_on: list[Term] = field(default_factory=list)

    @property
    def over(self) -> bool:
        return self.line == len(self.map.program.instructions)

    @property
    def elicit(self) -> Elicit:
        instruction = self.map.program.instructions[self.line]
        assert isinstance(instruction, Elicit), "the round is not waiting for a move"
        return instruction

    def sees(self, player: str, register: str) -> bool:
        return player in ALL_SEEING or register[0] in PUBLIC or (player, register) in self.revealed

    def scope(self, answers: Answers) -> Scope:
        on = self.map
        from_start = not on.rules.free_first_token and scores_a_move(on.program)
        seed = (on.seed, self.number, self.steps)
        return Scope(
            self.registers, on.fixed, on.rules, on.judge.tokenizer, from_start, answers, seed, work=self.work
        )

    def take(self, move: str) -> None:
        elicit = self.elicit
        if not self.taken:
            self.latest_elicit = self.line, len(self.moves), len(self.payments)
        text = self.map.judge.tokenizer.cut(move, slice(elicit.max_tokens), self.map.rules.specials)
        self.moves.append(Move(elicit.player, elicit.registers[self.taken], text))
        self.registers[elicit.registers[self.taken]] = Text(text)
        self.rejected = []
        self.taken = (self.taken + 1) % len(elicit.registers)
        self.line += not self.taken

    def run(self, answers: Answers) -> None:
        """Up to the next move, the end, or an instruction that needs more answers."""
        program = self.map.program
        self.blocked_on = []
        while not self.over and not isinstance(program.instructions[self.line], Elicit):
            self._check_limits()
            scope = self.scope(answers)
            try:
                values = self._evaluate(scope)
            except GameError:
                if not scope.missing:  # otherwise the fault may have come from a guess
                    raise
            if scope.missing:
                self.blocked_on = scope.missing
                return
            self._commit(values, scope)

    def _check_limits(self) -> None:
        for count, most, what in (
            (self.steps, _MOST_STEPS, "instructions"),
            (len(self.moves) + self.rejections, _MOST_MOVES, "moves"),
            (self.terms, _MOST_TERMS, "cross-entropies"),
        ):
            if count > most:
                program = self.map.program
                raise GameError(
                    f"a round has at most {most} {what}", program.source, *program.positions[self.line]
                )

    def amount(self, player: str) -> Amount:
        """All that the player has been paid."""
        return sum((p.amount * p.signs[player] for p in self.payments if player in p.signs), Amount())

    def requests(self, answers: Answers) -> list[Term]:
        terms = [term for payment in self.payments for term in payment.amount.unanswered(answers)]
        ahead = self
        # Asking now for what follows if the move is accepted makes a step one batch, not one per line.
        while ahead.blocked_on:
            terms += ahead.blocked_on
            if not isinstance(self.map.program.instructions[ahead.line], Ensure | Reward):
                break
            ahead = ahead.copy()
            ahead.line, ahead.steps, ahead.payments = ahead.line + 1, ahead.steps + 1, []
            try:
                ahead.run(answers)
            except GameError:  # the skipped `ensure` may be there to prevent it
                break
            terms += [term for payment in ahead.payments for term in payment.amount.unanswered(answers)]
        return terms

    def copy(self) -> Self:
        twin = copy.copy(self)
        vars(twin).update((k, v.copy()) for k, v in vars(self).items() if isinstance(v, list | dict | set))
        return twin

    def scores(self, answers: Answers) -> dict[str, float]:
        scores = dict.fromkeys(self.map.program.players, 0.0)
        for payment in self.payments:
            bits = payment.amount.bits(answers)
            for player, sign in payment.signs.items():
                scores[player] += sign * bits
        return scores

    def _evaluate(self, scope: Scope) -> list[Any]:
        """Changes nothing, so it can be done again when the judge has answered."""
        match self.map.program.instructions[self.line]:
            case Assign(values):
                return [value.evaluate(scope) for value in values.values()]
            case Reveal(_, shown):
                return [value.evaluate(scope) for value in shown]
            case Reward(_, amount):
                return [amount.evaluate(scope)]
            case Ensure(conditions):
                passed: list[bool] = []
                for condition in conditions:
                    # A later condition may rely on an earlier one, as an index does on a length.
                    if all(passed) or scope.missing:
                        scope.compared = None
                        passed.append(condition.evaluate(scope))
                return passed
        return []

    def _commit(self, values: list[Any], scope: Scope) -> None:
        line = self.line
        self.line, self.steps, self.work = line + 1, self.steps + 1, scope.work
        self.terms += scope.terms
        match self.map.program.instructions[line]:
            case Assign(targets):
                self.registers.update(zip(targets, values, strict=True))
            case Reveal(player, shown):
                for expression, value in zip(shown, values, strict=True):
                    if isinstance(expression.node, ast.Name):
                        self.revealed.add((player, expression.node.id))
                    else:
                        self.glimpses.append((player, value))
            case Reward(player):
                self.payments.append(Payment(player, Amount.of(values[0])))
            case Ensure() if all(values):
                self.failures[line] = 0
            case Ensure():
                self.missed_by = scope.compared
                self._reject(line, values.index(False))
            case Replay(target, times):
                self.replays[line] = (self.replays.get(line, 0) + 1) % (times + 1)
                if self.replays[line]:
                    self.line = target

    def _reject(self, line: int, condition: int) -> None:
        self.line, moves, payments = self.latest_elicit
        self.moves, self.rejected, self.broken = self.moves[:moves], self.moves[moves:], (line, condition)
        self.rejections += 1
        self.failures[line] = self.failures.get(line, 0) + 1
        if not self.map.rules.pays_rejected_moves:
            del self.payments[payments:]
        if self.failures[line] > MOST_REJECTIONS:
            self.forfeiter = self.elicit.player
            self.payments = [Payment(self.forfeiter, Amount.of(self.map.program.forfeit))]
            self.line = len(self.map.program.instructions)
