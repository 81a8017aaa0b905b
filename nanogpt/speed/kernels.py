"""Attention and dropout as model.py means them, in whichever way is fastest. Tests hold the two equal."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

TABLE_CONTEXT = 512  # tokens; beyond this, a table of scores no longer fits in a CPU's cache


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
