"""`xentgym themes`."""

import json
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter
from cyclopts.types import NonNegativeFloat, PositiveInt

from xentgym.cli.options import JsonFlag
from xentgym.console import log
from xentgym.folders import Folder

if TYPE_CHECKING:
    from xentgym.envs.themes.pipeline import Model


def themes(
    *,
    policy: str,
    out: Path,
    count: Annotated[PositiveInt, Parameter(alias="-n")] = 100,
    checker: str | None = None,
    temperature: NonNegativeFloat = 0.9,
    reply_tokens: PositiveInt = 512,
    seed: int = 0,
    concurrency: PositiveInt = 8,
    as_json: JsonFlag = False,
) -> None:
    """Have models make theme puzzles. The same command again resumes.

    Args:
        policy: The writer: a Hugging Face name, a folder, or an endpoint as URL#MODEL.
        out: A folder for each stage's work and the items. It is an environment to every other command.
        count: Themes to start with. A higher count extends the folder.
        checker: The model that grades and validates. By default the writer.
        temperature: The writer's. The checker is greedy.
        reply_tokens: The longest reply.
        seed: For the seed words and the sampling.
        concurrency: Requests to an endpoint at once.
    """
    from xentgym.envs.contract import Turn
    from xentgym.envs.themes.pipeline import make_puzzles
    from xentgym.eval.report import Table, print_tables
    from xentgym.play.loading import load_writer
    from xentgym.play.policy import Ask

    config = {"format": 1, "writer": policy, "checker": checker or policy, "temperature": temperature}
    folder = Folder(out, "writer", config | {"reply_tokens": reply_tokens, "seed": seed})

    def model(name: str, heat: float, key: str) -> "Model":
        player = load_writer(name, heat, reply_tokens, concurrency, key)

        def reply(prompts: Sequence[tuple[str, int]]) -> list[str]:
            replies = player([Ask(Turn(prompt), number, 0) for prompt, number in prompts])
            folder.claim()
            return [each.text for each in replies]

        return reply

    folder.check()
    writer = model(policy, temperature, "XENTGYM_API_KEY")
    grader = model(checker or policy, 0, "XENTGYM_GRADER_API_KEY" if checker else "XENTGYM_API_KEY")
    with folder.held():
        tallies = make_puzzles(out, count, seed, writer, grader)
    stages = [{"stage": t.stage, "entered": t.entered, "dropped": dict(Counter(t.dropped))} for t in tallies]
    made = tallies[-1].entered - len(tallies[-1].dropped)
    if as_json:
        print(json.dumps({"items": made, "stages": stages}))
    else:
        reasons = ["; ".join(f"{n}: {why}" for why, n in Counter(t.dropped).most_common()) for t in tallies]
        rows = [
            [t.stage, str(t.entered), str(len(t.dropped)), why]
            for t, why in zip(tallies, reasons, strict=True)
        ]
        print_tables([Table("Stages", ["Stage", "Entered", "Dropped", "Why"], rows)])
    log(f"{out} has {made} items" + ("" if made else "; try a stronger --policy, or a higher --count"))
