"""Loads models by Hugging Face name, model folder or run folder."""

import warnings
from functools import cache
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

import torch
from safetensors import SafetensorError
from transformers import AutoModelForCausalLM
from transformers.utils.logging import disable_progress_bar

from xentgym.console import stderr
from xentgym.errors import ModelError, first_line
from xentgym.lm.kernels import speed_up
from xentgym.lm.model import LanguageModel
from xentgym.lm.probes import enable_exact_shortcuts
from xentgym.lm.tokenizer import adapter_base, load_tokenizer, unloadable
from xentgym.seeds import digest

# Torch reads only tensors from a pickle, and refuses anything else in it.
_UNLOADABLE = (OSError, ValueError, SafetensorError, UnpicklingError)
_DTYPES = {"float32": torch.float32, "bfloat16": torch.bfloat16, "float16": torch.float16}


def find_device(name: str) -> torch.device:
    """`auto` is CUDA or MPS where there is one, else the CPU."""
    try:
        device = (torch.accelerator.current_accelerator(True) or "cpu") if name == "auto" else name
        return torch.empty(0, device=device).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise ModelError(f"can't use the device {name!r}; try auto or cpu ({first_line(error)})") from error


def _load_network(name: str, device: torch.device, dtype: str) -> Any:
    """The model, or the one under its adapter, frozen and without dropout."""
    if dtype not in _DTYPES:
        raise ModelError(f"unknown precision {dtype!r}; use one of {', '.join(_DTYPES)}")
    tokenizer = load_tokenizer(name)
    if not stderr.is_terminal:
        disable_progress_bar()
    try:
        loaded: Any = AutoModelForCausalLM.from_pretrained(
            tokenizer.base,
            revision=tokenizer.revision,
            dtype=_DTYPES[dtype],
            device_map=device,
            trust_remote_code=False,
            output_loading_info=True,
        )
    except _UNLOADABLE as error:
        raise unloadable(name, error) from error
    network, report = loaded
    if missing := report["missing_keys"]:
        raise ModelError(f"{name} has no weights for {min(missing)}; use a whole causal language model")
    return network.eval().requires_grad_(False)


def _with_adapter(network: Any, name: str, trainable: bool) -> Any:
    from peft import PeftModel

    try:
        return PeftModel.from_pretrained(network, name, is_trainable=trainable)
    except _UNLOADABLE as error:
        raise unloadable(name, error) from error


def version_of(name: str) -> str | None:
    """Changes when the model's weights do. None if that can't be told."""
    files = [file.stat() for file in sorted(Path(name).glob("*.safetensors"))]
    stamp = digest(*(part for each in files for part in (each.st_size, each.st_mtime_ns)))
    return stamp if files else load_tokenizer(name).revision


def _prepare(network: Any, name: str) -> LanguageModel:
    tokenizer = load_tokenizer(name)
    version = None if adapter_base(name) else version_of(name)  # an adapter may change any weight under it
    source = (tokenizer.base, version, network.dtype) if version else object()
    model = LanguageModel(network.eval(), tokenizer, source)
    speed_up(network.base_model, model.origin)
    enable_exact_shortcuts(model)
    speed_up(model.head, model.origin)  # only now, as a judge would otherwise pack it for the probes alone
    return model


def load_frozen(name: str, device: str = "auto", dtype: str = "float32") -> LanguageModel:
    """A model that nobody trains. It is loaded once a process, whoever asks for it."""
    return _load_frozen(name, find_device(device), dtype)


def load_unshared(name: str, device: str = "auto", dtype: str = "float32") -> LanguageModel:
    """A frozen model whose memory is freed once it is dropped."""
    return _load_frozen.__wrapped__(name, find_device(device), dtype)


@cache
def _load_frozen(name: str, device: torch.device, dtype: str) -> LanguageModel:
    network = _load_network(name, device, dtype)
    if adapter_base(name):
        network = _with_adapter(network, name, trainable=False).merge_and_unload()
    return _prepare(network, name)


def load_trainable(name: str, device: str, dtype: str, lora_rank: int) -> tuple[LanguageModel, Any]:
    """A copy of its own, and its PEFT wrapper: a new LoRA adapter, or the one that `name` holds."""
    from peft import LoraConfig, get_peft_model

    network = _load_network(name, find_device(device), dtype)
    if adapter_base(name):
        adapted = _with_adapter(network, name, trainable=True)
        return _prepare(network, name), adapted
    model = _prepare(network, name)
    lora = LoraConfig(
        r=lora_rank, lora_alpha=2 * lora_rank, target_modules="all-linear", task_type="CAUSAL_LM"
    )
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "fan_in_fan_out")  # PEFT sets it for each layer, and says so
        return model, get_peft_model(network, lora, revision=model.tokenizer.revision)
