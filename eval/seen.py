"""What a run trained on, so that evaluation can leave it out."""

from collections.abc import Iterable
from pathlib import Path

from xentgym.files import read_json, write_json

_FILE = "trained_on.json"


def trained_on(policy: str) -> set[str]:
    """Content keys, for a run folder or one of its checkpoints. Other policies have none."""
    folder = Path(policy).resolve()
    path = (folder.parent if folder.name.startswith("checkpoint-") else folder) / _FILE
    return set(read_json(path)) if path.is_file() else set()


def record_trained_on(folder: Path, content_keys: Iterable[str]) -> None:
    write_json(folder / _FILE, sorted(content_keys))
