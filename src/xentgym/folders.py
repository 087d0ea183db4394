"""A command's output folder: one writer at a time, and resumed only under the settings that began it."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from xentgym.errors import XentgymError
from xentgym.files import locked, read_json, write_json

_LOCK = ".lock"


def stored_settings(folder: Path, mark: str) -> dict[str, Any]:
    """Empty unless the folder's config has the setting that marks one command's folders."""
    stored = read_json(path) if (path := folder / "config.json").is_file() else None
    return stored if isinstance(stored, dict) and mark in stored else {}


def check_vacant(folder: Path) -> None:
    """What a command leaves that was stopped before it wrote anything does not count."""
    if folder.is_file() or {entry.name for entry in folder.glob("*")} - {_LOCK, ".config.json.part"}:
        raise XentgymError(f"{folder} is in use but holds no run; choose another folder")


@dataclass(frozen=True)
class Folder:
    path: Path
    mark: str  # as for `stored_settings`
    config: dict[str, Any]

    def stored(self) -> dict[str, Any]:
        return stored_settings(self.path, self.mark)

    def check(self) -> None:
        """It must be new, or hold a run with these very settings."""
        if not (stored := self.stored()):
            return check_vacant(self.path)
        # A setting that is unset is not recorded, so one that was dropped shows only among the stored.
        for name, value in (dict.fromkeys(stored) | json.loads(json.dumps(self.config))).items():
            if name != "versions" and stored.get(name) != value:
                change = f"{name} was {stored.get(name)}, and is now {value}"
                raise XentgymError(
                    f"{self.path} holds a run with other settings ({change if len(change) < 160 else name}); "
                    "repeat its settings or choose another folder"
                )

    @contextmanager
    def held(self, wait: bool = False) -> Iterator[None]:
        self.check()  # or a lock file would be left in someone else's folder
        with locked(self.path / _LOCK, self.path, wait):
            self.check()  # another command may have taken it meanwhile
            yield

    def claim(self) -> None:
        """Best left until there is work to keep, so that a command that failed at once can be corrected."""
        if not (self.path / "config.json").exists():
            write_json(self.path / "config.json", self.config)
