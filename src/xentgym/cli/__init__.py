"""The `xentgym` command. Each subcommand imports torch only when it runs."""

from collections.abc import Sequence

from cyclopts import App

from xentgym.cli.stories import stories
from xentgym.console import run_app

app = App(name="xentgym", help="Train and evaluate language models on Xent games.")
app.command(stories)


def main(arguments: Sequence[str] | None = None) -> None:
    run_app(app, arguments)
