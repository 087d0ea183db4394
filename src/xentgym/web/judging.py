"""The judge as a completions endpoint that only echoes its prompts' log-probabilities."""

import re
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, NonNegativeInt

from xentgym.endpoint import UNSCORED
from xentgym.errors import XentgymError
from xentgym.lm.tokenizer import Ids
from xentgym.rewards.judge import Judge

MOST_PROMPTS = 1024


class Echo(BaseModel):
    model: str
    prompt: Annotated[
        list[Annotated[list[NonNegativeInt], Field(min_length=1)]], Field(max_length=MOST_PROMPTS)
    ]
    echo: Literal[True]


def _pairs(prompts: list[list[int]], unscored: str | None) -> list[tuple[Ids, Ids]]:
    counts = ["1"] * len(prompts) if unscored is None else unscored.split(",")
    if len(counts) != len(prompts) or not all(re.fullmatch("[1-9][0-9]{0,8}", count) for count in counts):
        raise XentgymError(f"the header {UNSCORED} must have a positive number for each prompt")
    return [(tuple(ids[:n]), tuple(ids[n:])) for ids, n in zip(prompts, map(int, counts), strict=True)]


def echo(judge: Judge, request: Echo, unscored: str | None) -> dict[str, Any]:
    if request.model != judge.name:
        raise XentgymError(f"this server has only the model {judge.name}")
    if any(max(prompt) >= len(judge.tokenizer.inner) for prompt in request.prompt):
        raise XentgymError(f"a prompt has a token that {judge.name} lacks")
    pairs = _pairs(request.prompt, unscored)
    choices = [
        {
            "index": index,
            "text": "",
            "finish_reason": "length",
            "logprobs": {"token_logprobs": [None] * len(context) + own.tolist()},
        }
        for index, ((context, _), own) in enumerate(zip(pairs, judge.logprobs(pairs), strict=True))
    ]
    return {"object": "text_completion", "model": judge.name, "choices": choices}
