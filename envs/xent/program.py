"""Parses and checks a Xent program."""

import ast
import math
import re
import warnings
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import Any

from xentgym.envs.contract import MAX_CHARACTERS
from xentgym.envs.xent.expressions import MOST_REPEATS, Compiler, Expression
from xentgym.envs.xent.maps import generate_list
from xentgym.envs.xent.values import PLAYERS, READ_ONLY, REGISTERS, RIVALS, Position, Stored, Strings, Text
from xentgym.errors import GameError
from xentgym.rewards.amount import Amount

# Below what a judge charges for a context of a thousand tokens, and so below legal play in most any game.
DEFAULT_FORFEIT = -10_000.0

_MOST_LINES = 1000
_LONGEST_MOVE = 10_000  # tokens
_FLAGS = ("flag_1", "flag_2")
_INSTRUCTIONS = ("assign", "elicit", "reveal", "ensure", "reward", "beacon", "replay")


@dataclass(frozen=True)
class Assign:
    values: dict[str, Expression]


@dataclass(frozen=True)
class Elicit:
    player: str
    registers: tuple[str, ...]
    max_tokens: int


@dataclass(frozen=True)
class Reveal:
    player: str
    values: tuple[Expression, ...]


@dataclass(frozen=True)
class Ensure:
    conditions: tuple[Expression, ...]


@dataclass(frozen=True)
class Reward:
    player: str
    amount: Expression


@dataclass(frozen=True)
class Beacon:
    flag: str


@dataclass(frozen=True)
class Replay:
    target: int  # the beacon's number among the instructions
    times: int


Instruction = Assign | Elicit | Reveal | Ensure | Reward | Beacon | Replay


@dataclass(eq=False)
class Program:
    """Never changed once it is parsed. Copying or pickling it parses its code again, from a cache."""

    code: str
    source: str  # names it in errors
    instructions: list[Instruction] = field(default_factory=list)
    positions: list[Position] = field(default_factory=list)
    map_calls: dict[Position, partial[Stored]] = field(default_factory=dict)  # in reading order
    briefing: str = ""  # the written instructions
    labels: dict[str, str] = field(default_factory=dict)  # what observations call the registers
    reasons: dict[int, str] = field(default_factory=dict)  # why a move was rejected, by instruction
    forfeit: float = DEFAULT_FORFEIT
    seats: tuple[str, ...] = ()  # who moves
    players: tuple[str, ...] = ()  # who has a score

    def __reduce__(self) -> tuple[Any, ...]:
        return parse_program, (self.code, self.source)

    @property
    def move_count(self) -> int:
        """As written: `replay` and rejections ask for more."""
        return sum(len(i.registers) for i in self.instructions if isinstance(i, Elicit))

    @property
    def story_count(self) -> int:
        return sum(call.func is not generate_list for call in self.map_calls.values())


@lru_cache(maxsize=256)
def parse_program(code: str, source: str = "the game") -> Program:
    lines = re.split("\r\n?|\n", code)
    if len(lines) > _MOST_LINES or len(code) > MAX_CHARACTERS:
        raise GameError(
            f"a game has at most {_MOST_LINES} lines and {MAX_CHARACTERS} characters", source, 1, 1
        )
    program, compiler = Program(code, source), Compiler(source, lines)
    for number, line in enumerate(lines, 1):
        if line.strip().startswith("#"):
            _read_directive(program, line, number)
        elif line.strip():
            node = _parse_line(line, number, source)
            program.instructions.append(_instruction(node, compiler, program.instructions))
            program.positions.append(compiler.position(node))
    program.map_calls = dict(sorted(compiler.map_calls.items()))
    program.seats = tuple(dict.fromkeys(i.player for i in program.instructions if isinstance(i, Elicit)))
    if not program.seats:
        raise GameError("the game never asks for a move; add an `elicit`", source, 1, 1)
    named = {i.player for i in program.instructions if isinstance(i, Elicit | Reward)}
    program.players = tuple(player for player in PLAYERS if named & {player, RIVALS.get(player)})
    return program


def _read_directive(program: Program, line: str, number: int) -> None:
    """`# instructions: ...`, `# show s: ...`, `# reason: ...` or `# forfeit: ...`; or a plain comment."""
    match = re.fullmatch(r"\s*#\s*(instructions|forfeit|reason|show (\w+)):\s*(.*)", line.rstrip())
    if not match:
        return
    if match[1] == "instructions":
        program.briefing = f"{program.briefing} {match[3]}".strip()
    elif match[1] == "reason":
        program.reasons[len(program.instructions)] = match[3]
    elif match[1] == "forfeit":
        try:
            program.forfeit = float(match[3])
        except ValueError:
            program.forfeit = math.nan
        if not math.isfinite(program.forfeit):
            raise GameError("a forfeit is a number, such as -200", program.source, number, match.start(3) + 1)
    elif match[2] in REGISTERS:
        program.labels[match[2]] = match[3]


def _parse_line(line: str, number: int, source: str) -> ast.expr:
    """The line's syntax tree, with positions in the whole file. Python parses it and never runs it."""
    indent = line[: len(line) - len(line.lstrip())]
    try:
        with warnings.catch_warnings(action="ignore"):
            node = ast.parse(line.lstrip(), mode="eval").body
    except SyntaxError as error:
        column = len(indent) + (error.offset or 1)
        raise GameError(error.msg.partition(" (detected")[0], source, number, column) from error
    except (ValueError, RecursionError, MemoryError) as error:
        raise GameError("this line is not text, or is nested too deeply", source, number, 1) from error
    for part in ast.walk(node):
        if isinstance(part, ast.expr | ast.keyword):
            part.lineno, part.col_offset = number, part.col_offset + len(indent.encode())
    return node


def _instruction(node: ast.expr, compiler: Compiler, earlier: list[Instruction]) -> Instruction:
    if not (isinstance(node, ast.Call) and isinstance(node.func, ast.Name)):
        compiler.fail(node, f"a line is one call to {', '.join(_INSTRUCTIONS)}")
    name, arguments, player = node.func.id, node.args, "black"
    if name not in _INSTRUCTIONS:
        compiler.unknown(node, "instruction", name, _INSTRUCTIONS)
    if node.keywords and name != "assign":
        compiler.fail(node.keywords[0], f"`{name}` takes no named arguments")
    match name, arguments:
        case "elicit" | "reveal" | "reward", [ast.Name(first), *rest] if first in PLAYERS:
            player, arguments = first, rest
        case "elicit" | "reveal" | "reward", [ast.Name(first), _, *_] if len(first) > 2:
            compiler.unknown(arguments[0], "player", first, PLAYERS)
    match name, arguments:
        case "assign", [] if node.keywords:
            return _assign(node, compiler)
        case "elicit", [*registers, length] if registers:
            names = tuple(_move_register(register, compiler) for register in registers)
            return Elicit(player, names, compiler.count(length, 1, _LONGEST_MOVE))
        case "reveal", [_, *_]:
            return Reveal(player, tuple(compiler.compile(value, Text, Strings) for value in arguments))
        case "ensure", [_, *_]:
            if not any(isinstance(instruction, Elicit) for instruction in earlier):
                compiler.fail(node, "`ensure` needs an earlier `elicit` to jump back to")
            return Ensure(tuple(compiler.compile(condition, bool) for condition in arguments))
        case "reward", [amount]:
            return Reward(player, compiler.compile(amount, Amount, float))
        case "beacon", [ast.Name(flag)] if flag in _FLAGS:
            return Beacon(flag)
        case "replay", [ast.Name(flag), times] if flag in _FLAGS:
            beacons = [number for number, instruction in enumerate(earlier) if instruction == Beacon(flag)]
            if not beacons:
                compiler.fail(arguments[0], f"there is no earlier `beacon({flag})`")
            return Replay(beacons[-1], compiler.count(times, 0, MOST_REPEATS))
    compiler.fail(node, f"write it like `{_USAGE[name]}`")


_USAGE = {
    "assign": "assign(s=story())",
    "elicit": "elicit(x, 10)",
    "reveal": "reveal(alice, s)",
    "ensure": "ensure(x != s)",
    "reward": "reward(xed(s | x))",
    "beacon": "beacon(flag_1)",
    "replay": "replay(flag_1, 2)",
}


def _check_writable(name: str, node: ast.expr | ast.keyword, compiler: Compiler) -> None:
    if name not in REGISTERS:
        compiler.unknown(node, "register", name, REGISTERS)
    if name[0] in READ_ONLY:
        compiler.fail(node, f"`{name}` can't be written; use s, t, x, y, p or l")


def _assign(node: ast.Call, compiler: Compiler) -> Assign:
    values = {}
    for keyword in node.keywords:
        name = keyword.arg or "**"
        _check_writable(name, keyword, compiler)
        if name in values:
            compiler.fail(keyword, f"`{name}` is assigned twice")
        values[name] = compiler.compile(keyword.value, Strings if REGISTERS[name] == () else Text)
    return Assign(values)


def _move_register(node: ast.expr, compiler: Compiler) -> str:
    if not isinstance(node, ast.Name) or REGISTERS.get(node.id) == ():
        compiler.fail(node, "a move goes into a string register, such as x")
    _check_writable(node.id, node, compiler)
    return node.id
