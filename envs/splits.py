"""Splits go by content, so no seed, order or file can put one item on both sides."""

import hashlib
from typing import Literal, get_args

from xentgym.envs.words import fold
from xentgym.errors import XentgymError

Split = Literal["train", "validation", "test", "all"]


def content_key(text: str) -> str:
    """Equal for texts that differ only in case, accents or white space."""
    return hashlib.sha256("".join(fold(text).split()).encode(errors="replace")).hexdigest()[:16]


def split_of(key: str) -> Split:
    tenth = int(key, 16) % 10
    return "test" if tenth == 0 else "validation" if tenth == 1 else "train"


def check_split(split: str) -> None:
    if split not in get_args(Split):
        raise XentgymError(f"unknown split {split!r}; use one of {', '.join(get_args(Split))}")
