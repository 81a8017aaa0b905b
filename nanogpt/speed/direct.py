"""The model's own `forward` methods, called without nn.Module's bookkeeping.

On one token there is so little arithmetic that looking for hooks and parameters is a third of the time.
"""

import copy
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class _Call(partial):
    """A function that stands in for a module, and answers for its attributes."""

    module: nn.Module

    def __getattr__(self, name: str) -> Any:
        return getattr(self.module, name)


def direct(module: nn.Module) -> Any:
    """For use in place of the module, whose weights it shares. One with hooks is left as it is."""
    if module._forward_hooks or module._forward_pre_hooks or "forward" in vars(module):
        return module
    if type(module) is nn.ModuleList:
        return [direct(child) for child in module]
    forward = _forward_of(module)
    if forward is None:
        return module
    call = _Call(forward)
    call.module = module
    return call


def _forward_of(module: nn.Module) -> Callable[..., Any] | None:
    if type(module) is nn.Linear:
        weight, bias = module.weight, module.bias
        return lambda x: F.linear(x, weight, bias)
    if type(module) is nn.LayerNorm:
        settings = module.normalized_shape, module.weight, module.bias, module.eps
        return lambda x: torch.layer_norm(x, *settings)
    if type(module) is nn.GELU and module.approximate == "none":
        return _gelu
    if type(module).__module__.startswith("torch."):
        return None
    twin = copy.copy(module)
    vars(twin).update({name: direct(child) for name, child in module.named_children()})
    return twin.forward


def _gelu(x: Tensor) -> Tensor:
    """Torch gives a contiguous tensor to oneDNN, which takes longer to start than one token takes."""
    if x.is_cpu and x.numel() == x.size(-1) and x.numel() % 2 == 0:
        return F.gelu(x.reshape(2, -1).T).T.reshape_as(x)
    return F.gelu(x)
