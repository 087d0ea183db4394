"""The options that every command gives its environments."""

from dataclasses import dataclass, fields

from cyclopts.types import PositiveInt

from xentgym.envs.contract import Task
from xentgym.envs.registry import make_task


@dataclass(frozen=True, kw_only=True)
class EnvSettings:
    judge: str | None = None
    """The judge: a Hugging Face name or a folder. By default openai-community/gpt2."""
    rules: str | None = None
    """strict (the default), or xent to match the reference engine."""
    stories: str | None = None
    """A text, JSON Lines or CSV file, a folder of them, or hf:NAME. By default the shipped pack."""
    story_tokens: PositiveInt | None = None
    """Cut each story to this many judge tokens. By default none is cut."""
    rounds: PositiveInt | None = None
    """Rounds on each map, of which the best counts. By default 1."""
    judge_device: str | None = None
    """auto (the default), cpu, cuda or mps."""
    judge_dtype: str | None = None
    """float32 (the default), or float16 or bfloat16, which can be off by whole bits."""

    def task(self, env: str, split: str) -> Task:
        return make_task(
            env, split, **{field.name: getattr(self, field.name) for field in fields(EnvSettings)}
        )
