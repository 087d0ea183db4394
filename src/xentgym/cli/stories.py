"""`xentgym stories`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter
from cyclopts.types import PositiveFloat, PositiveInt

from xentgym.console import log, progress_bar
from xentgym.errors import XentgymError
from xentgym.files import check_unused, write_json_lines


def stories(
    *,
    out: Path,
    count: Annotated[PositiveInt, Parameter(alias="-n")] = 1000,
    model: str = "openai-community/gpt2",
    tokens: PositiveInt = 50,
    temperature: PositiveFloat = 0.9,
    seed: int = 0,
    device: str = "auto",
    dtype: str = "float32",
) -> None:
    """Have a model write stories.

    Args:
        out: A new JSON Lines file.
        count: How many distinct stories.
        model: The author: a Hugging Face name or a folder. Base models suit best.
        tokens: A story's length, in the author's tokens.
        temperature: Higher gives more varied stories.
        seed: The same seed gives the same stories.
        device: auto, cpu, cuda or mps.
        dtype: float32, bfloat16 or float16.
    """
    if out.suffix != ".jsonl" or out.is_dir():
        raise XentgymError(f"stories are written as JSON Lines; give --out a new .jsonl file, not {out}")
    check_unused(out)
    out.parent.mkdir(parents=True, exist_ok=True)

    from xentgym.envs.xent.writing import write_stories
    from xentgym.lm.loading import load_frozen

    written = write_stories(load_frozen(model, device, dtype), count, tokens, seed, temperature)
    with progress_bar() as bar:
        write_json_lines(out, ({"text": text} for text in bar.track(written, count, description="Writing")))
    log(f"Wrote {count} stories by {model} to {out}")
