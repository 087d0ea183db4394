"""The trainers' settings, which are also their command lines."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter, validators
from cyclopts.types import NonNegativeFloat, PositiveFloat, PositiveInt

from xentgym.envs.settings import EnvSettings

_Several = Parameter(consume_multiple=True, negative=())
_Share = Annotated[float, Parameter(validator=validators.Number(gte=0, lte=1))]


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Settings(EnvSettings):
    env: Annotated[tuple[str, ...], _Several] = ("Condense",)
    """Environment ids or .xent files."""
    weights: Annotated[tuple[float, ...], _Several] = ()
    """How often each environment is played. By default equally."""
    policy: str = "openai-community/gpt2"
    """A Hugging Face name, a model folder, or a run folder to go on from."""
    output_dir: Path | None = None
    """The run folder. By default one under runs/, named after the settings."""
    seed: Annotated[int, Parameter(validator=validators.Number(gte=0, lt=1 << 32))] = 0
    """Decides the maps, the sampling and the adapter's first weights."""
    max_steps: PositiveInt = 80
    """Optimiser steps."""
    per_device_train_batch_size: PositiveInt = 32
    """Episodes in a step."""
    steps_per_generation: PositiveInt = 2
    """Batches in a rollout."""
    num_generations: PositiveInt = 8
    """Episodes on each map."""
    learning_rate: PositiveFloat = 1e-3
    """The peak rate."""
    beta: NonNegativeFloat = 0.001
    """The weight of the KL to the starting policy."""
    entropy_coef: NonNegativeFloat = 0.02
    """The weight of the entropy bonus."""
    temperature: PositiveFloat = 0.8
    """For sampling in training. Evaluation is greedy."""
    lora_rank: PositiveInt = 16
    """Of a new adapter, on all linear layers."""
    may_stop: bool = False
    """Let the policy end a Xent move early. It may then learn to pass."""
    may_repeat: bool = False
    """Let the policy repeat a word in a move under a ban. It then learns little else."""
    reply_tokens: PositiveInt = 256
    """The longest reply, where an environment sets no limit."""
    eval_split: Literal["test", "validation"] = "test"
    """Tune on validation, and report on test."""
    eval_limit: PositiveInt = 256
    """Held-out maps for each environment."""
    save_steps: PositiveInt = 10
    """Steps between checkpoints, rounded up to whole rollouts."""
    device: str = "auto"
    """The policy's: auto, cpu, cuda or mps."""
    dtype: str = "float32"
    """The policy's frozen weights: float32, bfloat16 or float16."""
    trl: Annotated[dict[str, Any], Parameter(parse=False)] = field(default_factory=dict)
    """Any further settings of TRL's `GRPOConfig`."""


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class PPOSettings(Settings):
    gamma: _Share = 1.0
    """The discount for each token."""
    gae_lambda: _Share = 0.95
    """0 trusts the value head, and 1 only the rewards."""
    value_coef: NonNegativeFloat = 0.5
    """The weight of the value loss."""
    value_clip: PositiveFloat = 0.2
    """How far a value may move on one rollout before its loss is clipped."""
