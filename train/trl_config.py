"""Builds TRL's configuration from our settings and those passed through."""

import dataclasses
import difflib
import math
from pathlib import Path
from typing import Any, NoReturn

from transformers import HfArgumentParser
from trl import GRPOConfig  # type: ignore[attr-defined]

from xentgym.errors import XentgymError, first_line
from xentgym.lm.loading import find_device
from xentgym.train.settings import Settings

_OUR_DEFAULTS: dict[str, Any] = {
    "bf16": False,
    "activation_checkpointing": False,
    "disable_dropout": True,
    "pad_to_multiple_of": None,
    "shuffle_dataset": False,
    "dataloader_pin_memory": False,
    "disable_tqdm": True,
    "logging_steps": 1,
    "report_to": "tensorboard",
    "save_total_limit": 2,
    "warmup_steps": 0.05,
}

# Settings that would be ignored, or would break a promise, by the start of their names.
_REFUSED = {
    ("top_p", "top_k", "min_p", "repetition_penalty", "generation_kwargs", "chat_template_kwargs"): (
        "moves are sampled from the very distribution that is trained; use --temperature"
    ),
    ("max_completion_length", "mask_truncated"): "the environment sets a move's length; see --reply-tokens",
    ("bf16", "fp16", "cast_lm_head", "model_init_kwargs", "use_cpu", "trust_remote_code"): (
        "use --policy, --dtype and --device"
    ),
    (
        "use_vllm",
        "vllm_",
        "use_transformers_",
        "use_liger",
        "deepspeed",
        "fsdp",
        "torch_compile",
        "router_aux",
    ): ("it can't apply the move masks or share prompts"),
    ("eval_", "do_eval", "load_best_model"): "evaluation runs before and after; see --eval-limit",
    ("resume_from", "ignore_data_skip", "save_only_model", "save_strategy", "num_train_epochs"): (
        "a run lasts --max-steps, and the same command again resumes it"
    ),
    ("reward_weights", "log_completions", "generation_batch_size", "disable_dropout"): (
        "the trainer sets this itself"
    ),
}

# TRL checks these only at the first step, when the run folder already exists.
_CHOICES = {
    "loss_type": ("dapo", "grpo", "bnpo", "dr_grpo", "cispo", "sapo", "luspo", "vespo"),
    "importance_sampling_level": ("token", "sequence"),
    "scale_rewards": ("group", "batch", "none"),
}


class _Parser(HfArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise XentgymError(message)


def parse_trl_options(options: dict[str, str]) -> dict[str, Any]:
    """Gives command-line text the types of `GRPOConfig`'s fields."""
    options = {name.replace("-", "_"): value for name, value in options.items()}
    _check_names(options)
    parser = _Parser([GRPOConfig])  # type: ignore[list-item]
    parsed = parser.parse_args([f"--{name}={value}" for name, value in options.items()])
    return {name: getattr(parsed, name) for name in options}


def _check_names(options: dict[str, Any]) -> None:
    known = [field.name for field in dataclasses.fields(GRPOConfig) if field.init]
    for name in options:
        flag = "--" + name.replace("_", "-")
        if name not in known:
            ours = [field.name for field in dataclasses.fields(Settings)]
            close = difflib.get_close_matches(name, ours + known, n=1)
            hint = f"did you mean --{close[0].replace('_', '-')}?" if close else "see --help"
            raise XentgymError(f"unknown option {flag}; {hint}")
        for starts, reason in _REFUSED.items():
            if name.startswith(starts):
                raise XentgymError(f"TRL's {flag} does not apply here: {reason}")


def trl_config(settings: Settings, output_dir: Path) -> Any:
    _check_names(settings.trl)
    names = {field.name for field in dataclasses.fields(GRPOConfig)}
    shared = {name: value for name, value in vars(settings).items() if name in names}
    device = find_device(settings.device)
    if device.index:
        raise XentgymError("the policy trains on the first GPU; choose it with CUDA_VISIBLE_DEVICES")
    ours: dict[str, Any] = {"output_dir": str(output_dir), "use_cpu": device.type == "cpu"}
    try:
        config: Any = GRPOConfig(**_OUR_DEFAULTS | shared | settings.trl | ours)
    except ValueError as error:
        raise XentgymError(first_line(error)) from error
    for name, choices in _CHOICES.items():
        if getattr(config, name) not in choices:
            raise XentgymError(f"unknown {name} {getattr(config, name)!r}; use one of {', '.join(choices)}")
    if config.world_size > 1:
        raise XentgymError("training runs in one process; start it without a launcher")
    config._n_gpu = min(config.n_gpu, 1)  # other GPUs are left to the judge
    # TRL does not save a rollout, so only a checkpoint between two of them resumes exactly.
    batches = math.lcm(
        config.steps_per_generation * config.num_iterations, config.gradient_accumulation_steps
    )
    period = batches // config.gradient_accumulation_steps
    config.save_steps = math.ceil(settings.save_steps / period) * period
    return config
