"""What counts as a word, and how words are banned from a move."""

import re
import string
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import Self

import regex


@dataclass(frozen=True)
class WordBan(ABC):
    words: frozenset[str]  # banned as whole words
    fragments: frozenset[str] = frozenset()  # banned inside a word too, and across neighbouring words

    @staticmethod
    @abstractmethod
    def split(text: str) -> list[str]:
        """The text's words, in the form in which they are compared."""

    @classmethod
    @abstractmethod
    def of(cls, source: str | tuple[str, ...]) -> Self:
        """Bans the words of a text, or the items of a list."""

    @abstractmethod
    def _remove(self, move: str) -> str: ...

    def apply(self, move: str) -> str:
        return re.sub(r"\s{2,}", " ", self._remove(move)).strip()

    def found_in(self, text: str) -> set[str]:
        words = self.split(text)
        letters = "".join(words)
        return set(self.words.intersection(words)) | {part for part in self.fragments if part in letters}


_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)
_NOT_A_BORDER = rf"[^\s{re.escape(string.punctuation)}]"


@dataclass(frozen=True)
class PlainBan(WordBan):
    """The `xent` rules: it sees only words set apart by white space or ASCII punctuation."""

    items: tuple[str, ...] | None = None  # of a list, which go as they are spelled, even as phrases

    @staticmethod
    def split(text: str) -> list[str]:
        return text.translate(_NO_PUNCTUATION).lower().split()

    @classmethod
    def of(cls, source: str | tuple[str, ...]) -> Self:
        if isinstance(source, str):
            return cls(frozenset(cls.split(source)))
        return cls(frozenset(map(str.lower, source)), items=source)

    def _remove(self, move: str) -> str:
        for word in sorted(self.found_in(move)) if self.items is None else self.items:
            move = re.sub(f"(?i)(?<!{_NOT_A_BORDER}){re.escape(word)}(?!{_NOT_A_BORDER})", "", move)
        return move


_LONG_WORD = 4
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Bopomofo}\p{Yi}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
_LETTER = r"[\p{L}\p{M}\p{N}]"
_UNSPACED_LETTER = regex.compile(rf"[{_LETTER}&&[{_UNSPACED}ー]]", regex.V1)
_WORD = regex.compile(rf"{_UNSPACED_LETTER.pattern}|[{_LETTER}--{_UNSPACED_LETTER.pattern}]+", regex.V1)
_GLUE = regex.compile(rf"{_LETTER}[^{_LETTER}]+{_LETTER}", regex.V1)
_IGNORED = regex.compile(r"[\p{Default_Ignorable_Code_Point}\p{Cf}\p{Script=Inherited}]")


@lru_cache(maxsize=1 << 16)
def _fold(character: str) -> str:
    """Without case, accent, width or style. An invisible character folds to nothing."""
    return _IGNORED.sub(
        "", unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", character).casefold())
    )


def fold(text: str) -> str:
    return text.lower() if text.isascii() else "".join(map(_fold, text))


def _is_punctuation(character: str) -> bool:
    return bool(_fold(character)) and not _WORD.search(_fold(character))


def _occurrences(part: str, text: str) -> Iterable[int]:
    start = -1
    while (start := text.find(part, start + 1)) >= 0:
        yield start


class StrictBan(WordBan):
    """The `strict` rules. In a script without spaces, any two neighbouring letters count as a long word."""

    @staticmethod
    def split(text: str) -> list[str]:
        return _WORD.findall(fold(text))

    @classmethod
    @lru_cache(maxsize=1 << 12)
    def of(cls, source: str | tuple[str, ...]) -> Self:
        text = fold(source if isinstance(source, str) else " ".join(source))
        words = {word for word in _WORD.findall(text) if not _UNSPACED_LETTER.match(word)}
        fragments = {word for word in words if len(word) >= _LONG_WORD}
        for run in regex.findall(_UNSPACED_LETTER.pattern + "+", text, regex.V1):
            fragments.update(map("".join, pairwise(run)))
            if len(run) == 1:
                words.add(run)
        return cls(frozenset(words), frozenset(fragments))

    def _remove(self, move: str) -> str:
        # Removing a word makes neighbours of others, as in "light the house".
        while (shorter := self._remove_once(move)) != move:
            move = shorter
        return move

    def _remove_once(self, move: str) -> str:
        origins = [position for position, character in enumerate(move) for _ in _fold(character)]
        origins.append(len(move))
        words = list(_WORD.finditer(fold(move)))
        letters = "".join(word[0] for word in words)
        owners = [word for word in words for _ in word[0]]
        banned = {word.span() for word in words if word[0] in self.words}
        for fragment in self.fragments:
            for start in _occurrences(fragment, letters):
                banned.update(word.span() for word in owners[start : start + len(fragment)])
        left = list(move)
        for start, end in banned:
            for position in range(origins[start], max(origins[end], origins[end - 1] + 1)):
                left[position] = ""
        # What glued a banned word to others goes too: a row of hyphens is itself worth a bit or two.
        for chunk in re.finditer(r"\S+", move) if banned else ():
            if "" in left[chunk.start() : chunk.end()] and _GLUE.search(fold(chunk[0])):
                for position in range(*chunk.span()):
                    if left[position] and _is_punctuation(left[position]):
                        left[position] = " "
        return "".join(left)
