"""What commands share: progress on standard error, and a user's mistake as one line."""

import errno
import gc
import io
import os
import re
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from functools import cache
from typing import TYPE_CHECKING, NoReturn

from cyclopts import App, CycloptsError
from rich.console import Console

from xentgym import ranks
from xentgym.errors import XentgymError, first_line

if TYPE_CHECKING:
    from rich.progress import Progress

_FULL_DISK = re.compile("No space left on device|PytorchStreamWriter failed writing|unexpected pos ")
_NO_MEMORY = re.compile("out of memory|can't allocate memory")

# Stories and moves are shown as they are, never read as markup.
stdout = Console(markup=False, emoji=False, highlight=False)
stderr = Console(markup=False, emoji=False, highlight=False, stderr=True)


def printable(text: str) -> str:
    """Control characters as escapes, so that a story or a model can't drive the terminal."""
    return re.sub(r"(?![\n\t])[\x00-\x1f\x7f-\x9f\ud800-\udfff]", lambda match: ascii(match[0])[1:-1], text)


def log(message: str) -> None:
    if not ranks.own():
        stderr.print(printable(message), soft_wrap=True)


log_once = cache(log)


def progress_bar() -> "Progress":
    from rich.progress import MofNCompleteColumn, Progress, TimeElapsedColumn

    columns = (*Progress.get_default_columns(), MofNCompleteColumn(), TimeElapsedColumn())
    return Progress(
        *columns, console=stderr, disable=not stderr.is_terminal or ranks.own() > 0, transient=True
    )


def _fail(message: str, status: int = 2) -> NoReturn:
    stderr.print(printable(" ".join(message.split())), soft_wrap=True)
    sys.exit(status)


def run_app(app: App, arguments: Sequence[str] | None = None) -> None:
    if arguments is None:  # a process of its own: what it has imported need never be walked again
        gc.freeze()
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a story may not fit the terminal's encoding
    again = (
        "For training, solving, a study or an evaluation with a folder, the same command goes on from here"
    )
    app.suppress_keyboard_interrupt = False
    try:
        ranks.join()
        with redirect_stdout(io.StringIO() if ranks.own() else sys.stdout):
            app(arguments, exit_on_error=False, print_error=False, result_action="return_none")
    except BrokenPipeError:
        sys.exit(1)
    except KeyboardInterrupt:
        _fail(f"Stopped. {again}.", 130)
    except Exception as error:
        # Torch and safetensors report these two in errors of their own.
        if getattr(error, "errno", None) == errno.ENOSPC or _FULL_DISK.search(str(error)):
            _fail(f"error: the disk is full ({first_line(error)}). {again}, once there is room.")
        if isinstance(error, MemoryError) or (
            isinstance(error, RuntimeError) and _NO_MEMORY.search(str(error))
        ):
            _fail(
                f"error: out of memory ({first_line(error)[:80]}). {again}. If it still does not fit, "
                "start anew with --dtype bfloat16, a smaller batch, or another --judge-device."
            )
        if isinstance(error, XentgymError | CycloptsError | OSError):
            _fail(f"error: {error}")
        raise
