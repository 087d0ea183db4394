"""Has models make puzzles, in the five stages of the public benchmark. Each stage keeps its own file."""

import random
import re
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from xentgym.batches import in_batches
from xentgym.envs.splits import content_key
from xentgym.envs.themes.episode import bullets, numbered
from xentgym.envs.themes.generator import load_themes
from xentgym.envs.themes.paths import ITEMS
from xentgym.envs.themes.puzzle import CANDIDATES, MARKER, Puzzle
from xentgym.errors import XentgymError
from xentgym.files import append_json_lines, resume_json_lines, write_json_lines
from xentgym.seeds import derive_seed

Model = Callable[[Sequence[tuple[str, int]]], list[str]]  # from prompts and their seeds to replies
Pack = dict[str, Any]  # a puzzle in the making
Work = Generator[str, str, Pack]  # yields prompts, and is sent the replies

_AT_ONCE = 16
_EXAMPLES, _ANTI_EXAMPLES = 4, 20
_NEEDED = 3 + CANDIDATES - 1  # anti-examples: three to show, and the distractors
_FITS, _MISSES = 7, 4  # the least grade of an example, and the most of an anti-example
_LONGEST_LINE = 300


class _DroppedError(Exception):
    """Says why a pack goes no further."""


def _said(reply: str) -> str:
    return reply.rpartition("</think>")[2].replace(MARKER, "").replace("**", "").strip()


def _list_in(reply: str, unless: Sequence[str] = ()) -> list[str]:
    """Its distinct bulleted or numbered lines."""
    lines = re.findall(r"(?m)^\s*(?:[-*•]|\d+[.)])[ \t]+(\S.*)", _said(reply))
    known = set(map(content_key, unless))
    fresh = {content_key(line): line.strip() for line in lines if len(line) <= _LONGEST_LINE}
    return [line for key, line in fresh.items() if key not in known]


def _theme_in(reply: str) -> str:
    lines = (line.strip(' ".') for line in re.split(r"(?i)\btheme:", _said(reply))[-1].split("\n"))
    return next((line for line in lines if line and not line.endswith(":")), "")[:_LONGEST_LINE]


def _invent(pack: Pack, generator: random.Random) -> Work:
    words = ", ".join(generator.choice(theme.members) for theme in generator.sample(load_themes(), 3))
    reply = yield (
        f"Let these words start your thoughts: {words}. Invent one narrow theme: a kind of thing with a "
        "further property, such that anyone could check whether something belongs. Reply with one line, "
        "`Theme: ...`."
    )
    if not (theme := _theme_in(reply)):
        raise _DroppedError("no theme")
    return {"theme": theme}


def _fill(pack: Pack, generator: random.Random) -> Work:
    lead, form = f"Theme: {pack['theme']}\n\n", "Reply with a bulleted list of short names, and no remarks."
    examples = _list_in((yield f"{lead}List {_EXAMPLES} varied things that clearly belong. {form}"))[
        :_EXAMPLES
    ]
    if len(examples) < _EXAMPLES:
        raise _DroppedError("too few examples")
    reply = yield (
        f"{lead}These belong:\n{bullets(tuple(examples))}\nList {_ANTI_EXAMPLES} things, written in the "
        f"same way, that are of the same broad kind and might be taken to belong, but do not. {form}"
    )
    anti_examples = _list_in(reply, examples)[:_ANTI_EXAMPLES]
    if len(anti_examples) < _NEEDED:
        raise _DroppedError("too few anti-examples")
    return pack | {"examples": examples, "anti_examples": anti_examples}


def _cross_check(pack: Pack, generator: random.Random) -> Work:
    """The two lists are mixed, so that the checker can't tell them apart by their places."""
    things = pack["examples"] + pack["anti_examples"]
    generator.shuffle(things)
    reply = yield (
        f"Theme: {pack['theme']}\n\n{numbered(tuple(things))}\nGrade each from 0 to 10 for how surely it "
        "belongs. Reply with a line for each: its number, a colon and the grade."
    )
    found = re.findall(r"(?m)^\W*(\d{1,2})\b.*?\b(\d{1,2})(?:/10)?\W*$", _said(reply))
    grades = {
        things[int(number) - 1]: int(grade) for number, grade in found if 0 < int(number) <= len(things)
    }
    if any(example not in grades for example in pack["examples"]):
        raise _DroppedError("unreadable grades")
    if any(grades[example] < _FITS for example in pack["examples"]):
        raise _DroppedError("a weak example")
    misses = [thing for thing in pack["anti_examples"] if grades.get(thing, _FITS) <= _MISSES]
    if len(misses) < _NEEDED:
        raise _DroppedError("too few sure anti-examples")
    return pack | {"anti_examples": sorted(misses, key=lambda thing: -grades[thing])[:_NEEDED]}


def _validate(pack: Pack, generator: random.Random) -> Work:
    *shown, hidden = generator.sample(pack["examples"], _EXAMPLES)
    misses = generator.sample(pack["anti_examples"], _NEEDED)
    puzzle = Puzzle(
        theme=pack["theme"],
        examples=tuple(shown),
        anti_examples=tuple(misses[:3]),
        candidates=(hidden, *misses[3:]),
        answer=0,
    ).shuffled(generator)
    asking = (
        f"\n\n{numbered(puzzle.candidates)}\nWhich one belongs? Reply with its number alone, or with `none`."
    )
    marks = puzzle.read_pick((yield f"Theme: {puzzle.theme}{asking}"))
    if not marks or not puzzle.top1(marks):
        raise _DroppedError("not solved with its theme")
    reply = yield (
        f"These belong to a hidden theme:\n{bullets(puzzle.examples)}\n"
        f"These do not:\n{bullets(puzzle.anti_examples)}\n"
        "Give the two likeliest themes. Reply with a bulleted list, and no remarks."
    )
    if not (rivals := _list_in(reply)[:2]):
        raise _DroppedError("no other themes proposed")
    for rival in rivals:
        if (marks := puzzle.read_pick((yield f"Theme: {rival}{asking}"))) and not puzzle.top1(marks):
            raise _DroppedError("ambiguous")
    return puzzle.model_dump(mode="json")


@dataclass(frozen=True)
class Tally:
    stage: str
    entered: int
    dropped: list[str]  # a reason for each


def make_puzzles(folder: Path, count: int, seed: int, writer: Model, checker: Model) -> list[Tally]:
    """Starts `count` themes, and writes the puzzles that survive. Stored work is not repeated."""
    packs: dict[int, Pack] = {number: {} for number in range(count)}
    stages = {
        "themes": (_invent, writer),
        "examples": (_fill, writer),
        "cross-check": (_cross_check, checker),
        "validation": (_validate, checker),
    }
    tallies = []
    for place, (name, (work, model)) in enumerate(stages.items(), 1):
        rows = _run_stage(folder / f"{place}-{name}.jsonl", packs, derive_seed(seed, name), work, model)
        tallies.append(Tally(name, len(packs), [row["dropped"] for row in rows if row["dropped"]]))
        packs = {row["number"]: row["pack"] for row in rows if not row["dropped"]}
    distinct: dict[str, Pack] = {}
    for number, pack in packs.items():
        distinct.setdefault(content_key(pack["theme"]), pack | {"name": str(number)})
    write_json_lines(folder / ITEMS, distinct.values())
    return [*tallies, Tally("items", len(packs), ["a repeated theme"] * (len(packs) - len(distinct)))]


def _check_row(place: str, row: Any) -> None:
    if not isinstance(row, dict) or not row.keys() >= {"number", "pack", "dropped"}:
        raise XentgymError(f"{place} is not a stage's row; remove the line, or choose another folder")


def _run_stage(
    path: Path, packs: dict[int, Pack], seed: int, work: Callable[[Pack, random.Random], Work], model: Model
) -> list[dict[str, Any]]:
    rows = {row["number"]: row for row in resume_json_lines(path, _check_row)}
    left = [number for number in packs if number not in rows]
    for batch in in_batches(left, _AT_ONCE, path.stem):
        works = {number: work(packs[number], random.Random(derive_seed(seed, number))) for number in batch}
        prompts = {number: next(each) for number, each in works.items()}
        while prompts:
            replies = model(
                [(prompt, derive_seed(seed, number, prompt)) for number, prompt in prompts.items()]
            )
            for number, reply in zip(list(prompts), replies, strict=True):
                try:
                    prompts[number] = works[number].send(reply)
                except (StopIteration, _DroppedError) as end:
                    pack, dropped = (end.value, None) if isinstance(end, StopIteration) else (None, str(end))
                    rows[number] = {"format": 1, "number": number, "pack": pack, "dropped": dropped}
                    del prompts[number]
        append_json_lines(path, [rows[number] for number in batch])
    return [rows[number] for number in packs]
