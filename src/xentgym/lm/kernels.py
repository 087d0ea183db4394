"""Faster float32 kernels for CPUs, with the same mathematics."""

import math
import os
from collections.abc import Callable, Hashable
from functools import cached_property, partial
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
import torch
from torch import Tensor, nn
from transformers.activations import NewGELUActivation
from transformers.pytorch_utils import Conv1D

_ALIGNMENT = 64  # bytes
_LOG2_E = 1 / math.log(2)
_PACKED: WeakValueDictionary[Hashable, Tensor] = WeakValueDictionary()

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


def exp_below_(values: Tensor, top: Tensor) -> Tensor:
    """`exp(values - top)` in place. Torch's `exp` is MKL's, which off Intel's CPUs is a third as fast."""
    return torch.add(top * -_LOG2_E, values, alpha=_LOG2_E, out=values).exp2_()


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

    def __init__(self, weight: Tensor, bias: Tensor | None, origin: Hashable = None) -> None:
        """Weights of one `origin` are equal, as a policy's and a judge's often are, and are packed once."""
        self.weight, self.bias = weight.detach(), None if bias is None else bias.detach()
        self.origin, self.packs = origin or object(), _has_onednn(weight)

    @cached_property
    def packed(self) -> Tensor:
        if (packed := _PACKED.get(self.origin)) is None:
            packed = _PACKED[self.origin] = torch.ops.mkldnn._reorder_linear_weight(self.weight)
        return packed

    def __call__(self, inputs: Tensor) -> Tensor:
        if not self.packs or not inputs.numel():
            return nn.functional.linear(inputs, self.weight, self.bias)
        if inputs.requires_grad:
            result: Tensor = _FrozenProduct.apply(inputs, self)  # type: ignore[no-untyped-call]
            return result
        return _product(inputs, self.packed, self.bias)

    def transposed(self, outputs: Tensor) -> Tensor:
        """`outputs @ weight`."""
        return _product(outputs, self.weight.t(), None) if self.packs else outputs @ self.weight


def _fused_mlp(mlp: Any, states: Tensor) -> Any:
    """GPT-2's, with GELU applied while the product is still in the CPU's registers."""
    layer = vars(mlp.c_fc).get("forward")
    if states.requires_grad or not isinstance(layer, FrozenLinear):  # an adapter has wrapped it
        return type(mlp).forward(mlp, states)
    return mlp.c_proj(
        torch.ops.mkldnn._linear_pointwise(states, layer.packed, layer.bias, "gelu", [], "tanh")
    )


def speed_up(model: nn.Module, origin: Callable[[Tensor], Hashable]) -> None:
    """Swaps the kernels of a model, for its frozen weights. LoRA may be added afterwards."""
    for name, module in list(model.named_modules()):
        if isinstance(module, NewGELUActivation):
            model.set_submodule(name, nn.GELU(approximate="tanh"))
        elif type(module).__name__ == "GPT2MLP" and isinstance(module.act, NewGELUActivation):
            vars(module)["forward"] = partial(_fused_mlp, module)
        elif type(module) in (nn.Linear, Conv1D) and not module.weight.requires_grad:
            weight = module.weight.t() if type(module) is Conv1D else module.weight
            if _has_onednn(weight):
                vars(module)["forward"] = FrozenLinear(weight, module.bias, origin(module.weight))
