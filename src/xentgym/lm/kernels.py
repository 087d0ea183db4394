"""Faster float32 kernels for CPUs, with the same mathematics."""

import math
import os
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from transformers.activations import NewGELUActivation
from transformers.pytorch_utils import Conv1D

_ALIGNMENT = 64  # bytes

if hasattr(os, "register_at_fork"):
    # OpenMP's threads don't survive a fork, and an async vector's worker would wait for them forever.
    os.register_at_fork(after_in_child=lambda: torch.set_num_threads(1))


def large_empty(like: Tensor, shape: tuple[int, ...]) -> Tensor:
    """NumPy asks the system for huge pages and torch does not, which spares most of the page faults."""
    if not like.is_cpu:
        return like.new_empty(shape)
    size = math.prod(shape) * like.dtype.itemsize
    memory = torch.from_numpy(np.empty(size + _ALIGNMENT, np.uint8))
    # Aligned as torch would: a product's last digits can depend on it.
    return memory[-memory.data_ptr() % _ALIGNMENT :][:size].view(like.dtype).view(shape)


def _has_onednn(weight: Tensor) -> bool:
    return (
        weight.is_cpu
        and weight.dtype == torch.float32
        and torch.backends.cpu.get_cpu_capability().startswith("AVX")
        and torch.backends.mkldnn.is_available()
    )


def _product(inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    result: Tensor = torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")
    return result


class _FrozenProduct(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, layer: "FrozenLinear") -> Tensor:
        ctx.layer = layer
        return layer(inputs.detach())

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return ctx.layer.transposed(gradient), None


class FrozenLinear:
    """`inputs @ weight.T + bias` for a weight that never changes.

    On x86 it runs on oneDNN, which uses the widest vectors on every maker's CPU. Torch's default,
    MKL, does so only on Intel's.
    """

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        self.weight, self.bias = weight.detach(), None if bias is None else bias.detach()
        self.packed = torch.ops.mkldnn._reorder_linear_weight(self.weight) if _has_onednn(weight) else None

    def __call__(self, inputs: Tensor) -> Tensor:
        if self.packed is None or not inputs.numel():
            return nn.functional.linear(inputs, self.weight, self.bias)
        if inputs.requires_grad:
            result: Tensor = _FrozenProduct.apply(inputs, self)  # type: ignore[no-untyped-call]
            return result
        return _product(inputs, self.packed, self.bias)

    def transposed(self, outputs: Tensor) -> Tensor:
        """`outputs @ weight`."""
        return outputs @ self.weight if self.packed is None else _product(outputs, self.weight.t(), None)


def speed_up(model: nn.Module) -> None:
    """Swaps the kernels of a model whose present weights stay frozen. LoRA may be added afterwards."""
    for name, module in list(model.named_modules()):
        if isinstance(module, NewGELUActivation):
            model.set_submodule(name, nn.GELU(approximate="tanh"))
        elif type(module) is nn.Linear and _has_onednn(module.weight):
            vars(module)["forward"] = FrozenLinear(module.weight, module.bias)
        elif type(module) is Conv1D and _has_onednn(module.weight):
            vars(module)["forward"] = FrozenLinear(module.weight.t(), module.bias)
