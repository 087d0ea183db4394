"""Finds a move's pieces among the tokens that the judge reads, whatever the game did with the move."""

from bisect import bisect_right
from collections.abc import Collection, Sequence
from difflib import SequenceMatcher
from itertools import accumulate
from typing import NamedTuple

from xentgym.rewards.amount import Term
from xentgym.rewards.judge import Judge
from xentgym.solvers.alphabet import Move

# In characters. Less could match by chance: anywhere in a text, and near the rest of the move.
_SHORTEST_ANCHOR, _SHORTEST_RUN = 8, 3


class Place(NamedTuple):
    move: int
    piece: int
    token: int  # in the term's context and text together


def find_places(judge: Judge, term: Term, play: Sequence[Move], given: Collection[str]) -> list[Place]:
    """`given` are texts that hold no move, however much they look like one."""
    places = []
    context_tokens = len(judge.tokenizer.encode(term.context, term.specials))
    for side, offset in ((term.context, term.from_start), (term.text, term.from_start + context_tokens)):
        if side in given or not side:
            continue
        starts = judge.tokenizer.starts(side, term.specials)
        for number, move in enumerate(play):
            where = _align("".join(move), side)
            for piece, end in enumerate(accumulate(map(len, move))):
                first = end - len(move[piece].lstrip() or move[piece])
                if move[piece] and first in where:
                    places.append(Place(number, piece, offset + bisect_right(starts, where[first]) - 1))
    return places


def _align(move: str, side: str) -> dict[int, int]:
    """From the move's characters to the side's. A game may have stripped, cut, thinned or wrapped it."""
    # Backwards, so that of equal runs the last wins: a move mostly follows what it repeats.
    matcher = SequenceMatcher(None, side[::-1], move[::-1], autojunk=False)
    in_side, in_move, size = matcher.find_longest_match()
    if size < min(len(move.strip()), _SHORTEST_ANCHOR):
        return {}
    near = max(0, in_side - in_move)
    matcher.set_seq1(side[::-1][near : in_side - in_move + len(move)])
    return {
        len(move) - 1 - run.b - i: len(side) - 1 - near - run.a - i
        for run in matcher.get_matching_blocks()
        if run.size >= min(size, _SHORTEST_RUN)
        for i in range(run.size)
    }
