"""The two rule sets."""

from dataclasses import dataclass

from xentgym.envs.words import PlainBan, StrictBan, WordBan
from xentgym.errors import XentgymError


@dataclass(frozen=True)
class Rules:
    name: str
    ban: type[WordBan]
    specials: bool  # `<|endoftext|>` in a move or story is the special token
    free_first_token: bool  # even where a player's text is scored
    pays_rejected_moves: bool  # what a move earned before an `ensure` turned it down


_RULES = {
    "strict": Rules("strict", StrictBan, specials=False, free_first_token=False, pays_rejected_moves=False),
    "xent": Rules("xent", PlainBan, specials=True, free_first_token=True, pays_rejected_moves=True),
}


def find_rules(name: str) -> Rules:
    if name not in _RULES:
        raise XentgymError(f"unknown rules {name!r}; use strict or xent")
    return _RULES[name]
