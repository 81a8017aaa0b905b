"""Attention, dropout and linear layers, in whichever way is fastest. Tests hold them to model.py's."""

import math
from functools import cache
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

TABLE_CONTEXT = 512  # tokens; beyond this, a table of scores no longer fits in a CPU's cache
ONEDNN_PRODUCTS = 3_000_000  # multiplications; for fewer, calling oneDNN costs more than it gains


def dropout(x: Tensor, p: float) -> Tensor:
    """Zero a random share p of the values, and scale up the rest to keep their mean."""
    if p == 0:
        return x
    if x.is_cpu:  # where this is three times as fast as torch's own
        return x * torch.rand(x.shape).ge_(p).div_(1 - p).type_as(x)
    return F.dropout(x, p)


def prefers_table(on_cpu: bool, dtype: torch.dtype, context: int, p: float) -> bool:
    """For training. On a CPU, the fused kernel's backward pass is slow in bfloat16, and it has no dropout."""
    return on_cpu and (p > 0 or (dtype == torch.bfloat16 and context <= TABLE_CONTEXT))


def fast_attention(q: Tensor, k: Tensor, v: Tensor, causal: bool, p: float) -> Tensor:
    queries, keys = q.size(2), k.size(2)
    causal = causal and queries > 1  # a lone newest token has no future to hide
    behind_cache = causal and keys > queries  # where the fused kernel would put the mask in the wrong place
    if not behind_cache and not (v.requires_grad and prefers_table(v.is_cpu, v.dtype, keys, p)):
        return F.scaled_dot_product_attention(q, k, v, dropout_p=p, is_causal=causal)

    scores = (q / math.sqrt(q.size(-1))) @ k.mT
    if causal:  # adding costs the backward pass nothing, where filling does
        scores = scores + scores.new_full((queries, keys), -math.inf).triu(diagonal=keys - queries + 1)
    return dropout(F.softmax(scores, dim=-1), p) @ v


def linear(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """F.linear. Torch gives float32 to Intel's MKL, which leaves an AMD processor's AVX-512 unused."""
    large = x.numel() * len(weight) >= ONEDNN_PRODUCTS
    if large and x.is_cpu and not torch.is_autocast_enabled("cpu") and _amd_with_avx512():
        return _OneDnnLinear.apply(x, weight, bias)
    return F.linear(x, weight, bias)


@cache
def _amd_with_avx512() -> bool:
    """Those are the ones with bfloat16 but no AMX, apart from one rare Xeon."""
    wide = torch.backends.cpu.get_cpu_capability() == "AVX512" and torch.backends.mkldnn.is_available()
    return wide and torch.cpu._is_avx512_bf16_supported() and not torch.cpu._is_amx_tile_supported()


class _OneDnnLinear(torch.autograd.Function):
    """With the kernel that torch.compile would choose, which has no gradient of its own."""

    @staticmethod
    def product(a: Tensor, b: Tensor, bias: Tensor | None = None) -> Tensor:
        return torch.ops.mkldnn._linear_pointwise.default(a, b, bias, "none", [], "")  # a @ b.T + bias

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(x, weight)
        return _OneDnnLinear.product(x, weight, bias)

    @staticmethod
    def backward(ctx: Any, *outer: Tensor) -> tuple[Tensor, Tensor, Tensor | None]:
        (x, weight), (dy,), product = ctx.saved_tensors, outer, _OneDnnLinear.product
        inputs, outputs = x.flatten(0, -2).T, dy.flatten(0, -2).T
        # The first of the two is copied, so that should be the smaller.
        d_weight = product(inputs, outputs).T if len(inputs) < len(outputs) else product(outputs, inputs)
        return product(dy, weight.T), d_weight, outputs.sum(1) if ctx.needs_input_grad[2] else None
