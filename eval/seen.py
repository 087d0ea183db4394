"""What a run trained on, so that evaluation can leave it out."""

from collections.abc import Iterable
from pathlib import Path

from xentgym.files import read_json, write_json

WARM_START = "warm_start"  # a folder in a run's
_FILE = "trained_on.json"


def run_folder(policy: str) -> Path:
    """A checkpoint and a warm start belong to the folder that holds them."""
    folder = Path(policy).resolve()
    return folder.parent if folder.name.startswith("checkpoint-") or folder.name == WARM_START else folder


def trained_on(policy: str) -> set[str]:
    """Content keys. A policy that is not from a run has none."""
    path = run_folder(policy) / _FILE
    return set(read_json(path)) if path.is_file() else set()


def record_trained_on(folder: Path, content_keys: Iterable[str]) -> None:
    write_json(folder / _FILE, sorted(content_keys))
