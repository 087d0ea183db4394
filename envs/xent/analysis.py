"""What can be told from a program without running it."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from xentgym.envs.xent.expressions import Compiler, Expression
from xentgym.envs.xent.maps import MAP_CALLS
from xentgym.envs.xent.program import Assign, Elicit, Ensure, Instruction, Program, Replay, Reward
from xentgym.envs.xent.values import REGISTERS

_AMOUNTS = {"xent", "nex", "xed", "dex"}
_RANDOM = {"sample", "shuffle"}
_JUDGED = {*_AMOUNTS, "is_true", "is_false"}


def names_in(node: ast.AST) -> set[str]:
    """Registers and functions alike."""
    return {part.id for part in ast.walk(node) if isinstance(part, ast.Name)}


def _syntax(instruction: Instruction) -> list[ast.expr]:
    """The expressions that can change a score."""
    match instruction:
        case Assign(values):
            return [value.node for value in values.values()]
        case Ensure(conditions):
            return [condition.node for condition in conditions]
        case Reward(_, amount):
            return [amount.node]
    return []


def _walk(instructions: list[Instruction]) -> Iterator[ast.AST]:
    return (part for instruction in instructions for node in _syntax(instruction) for part in ast.walk(node))


def _text_sources(node: ast.AST) -> set[str]:
    """The names that a string is made from, leaving out its context."""
    match node:
        case ast.BinOp(left, ast.BitOr()):
            return _text_sources(left)
        case ast.Name(name):
            return {name}
    return {name for child in ast.iter_child_nodes(node) for name in _text_sources(child)}


@lru_cache(maxsize=256)
def scores_a_move(program: Program) -> bool:
    """Whether any amount is taken of text that a player wrote, or that was made from it."""
    flows = [
        (name, _text_sources(value.node))
        for instruction in program.instructions
        if isinstance(instruction, Assign)
        for name, value in instruction.values.items()
    ]
    scored: set[str] = set()
    for node in _walk(program.instructions):
        match node:
            case ast.comprehension(ast.Name(variable), items):
                flows.append((variable, _text_sources(items)))
            case ast.Call(ast.Name(name), arguments, keywords) if name in _AMOUNTS:
                scored |= _text_sources([*arguments, *(k.value for k in keywords if k.arg == "text")][0])
    written = {name for i in program.instructions if isinstance(i, Elicit) for name in i.registers}
    while more := {name for name, sources in flows if sources & written} - written:
        written |= more
    return bool(scored & written)


def varies_with_seed(program: Program) -> bool:
    return bool(program.map_calls) or any(names_in(node) & _RANDOM for node in _walk(program.instructions))


Kind = Literal["ban", "words", "characters", "choices"]


@dataclass(frozen=True)
class Limit:
    kind: Kind
    value: Expression  # known before the move is made
    registers: frozenset[str]  # that the value reads


@lru_cache(maxsize=1024)
def move_limits(program: Program, line: int, register: str) -> tuple[Limit, ...]:
    """The limits that the instructions after an `elicit` put on one of its moves, where they are plain."""
    elicit = program.instructions[line]
    assert isinstance(elicit, Elicit)
    unknown = {*elicit.registers[elicit.registers.index(register) :], *_RANDOM, *_JUDGED, *MAP_CALLS}
    compiler = Compiler(program.source, program.code.split("\n"))
    limits: list[Limit] = []
    removals: list[Limit] = []
    used_whole = False

    def limit(kind: Kind, node: ast.expr) -> list[Limit]:
        names = names_in(node)
        return (
            [] if names & unknown else [Limit(kind, compiler.compile(node), frozenset(names & {*REGISTERS}))]
        )

    adjacent = True  # an `ensure` after the next `elicit` jumps back to that one
    for instruction in program.instructions[line + 1 :]:
        adjacent &= not isinstance(instruction, Elicit | Replay)
        if isinstance(instruction, Ensure):
            for node in _syntax(instruction) if adjacent else []:
                limits += [found for kind, value in _demands(node, register) for found in limit(kind, value)]
            continue
        for node in _syntax(instruction):
            for other in _removals(node, register):
                used_whole |= other is None
                removals += limit("ban", other) if other else []
        written = (
            instruction.values if isinstance(instruction, Assign) else getattr(instruction, "registers", ())
        )
        if register in written:
            break
        unknown.update(written)
    # Removal forbids nothing if the move also counts as it was written, or under some other ban.
    one_ban = len({ast.dump(removal.value.node) for removal in removals}) == 1
    return (*limits, *(removals[:1] if one_ban and not used_whole else []))


def _removals(node: ast.AST, register: str) -> Iterator[ast.expr | None]:
    """For each use of the register, the words that are removed from it, or None if it is used whole."""
    match node:
        case ast.Call(ast.Name("remove_common_words"), [ast.Name(name), other]) if name == register:
            yield other
        case ast.Name(name) if name == register:
            yield None
        case _:
            for child in ast.iter_child_nodes(node):
                yield from _removals(child, register)


def _demands(condition: ast.expr, register: str) -> Iterator[tuple[Kind, ast.expr]]:
    match condition:
        case ast.BoolOp(ast.And(), parts):
            for part in parts:
                yield from _demands(part, register)
        case ast.Call(ast.Name("only_uses_words"), [allowed, ast.Name(name)]) if name == register:
            yield "words", allowed
        case ast.Call(ast.Name("only_uses_chars"), [allowed, ast.Name(name)]) if name == register:
            yield "characters", allowed
        case ast.Compare(ast.Name(name), [ast.In()], [choices]) if name == register:
            yield "choices", choices
        case ast.Compare(
            ast.Call(ast.Name("len"), [ast.Call(ast.Name("common_word_set"), [first, second])]),
            [ast.Eq()],
            [ast.Constant(0)],
        ):
            for move, other in ((first, second), (second, first)):
                if isinstance(move, ast.Name) and move.id == register:
                    yield "ban", other
