"""Reading the residual stream as logits: the guess after each layer, and which part pushed the winner."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from nanogpt.analysis.trace import Trace
from nanogpt.model import GPT


@torch.inference_mode()
def logit_lens(model: GPT, trace: Trace, position: int) -> np.ndarray:
    """The probabilities if the model stopped after its embedding, or after each layer: [1 + layer, token]."""
    names = ["drop", *(f"h.{layer}" for layer in range(model.config.n_layer))]
    stream = torch.from_numpy(np.stack([trace[name][position] for name in names])).to(model.device)
    return model.lm_head(model.transformer.ln_f(stream)).softmax(-1).cpu().numpy()


@dataclass(frozen=True)
class Attribution:
    """One logit, in parts that add up to it."""

    embedding: float
    heads: np.ndarray  # [layer, head]
    mlps: np.ndarray  # [layer]
    biases: float
    mean_logit: float  # what all tokens get alike, and so favours none


@torch.inference_mode()
def attribute(model: GPT, trace: Trace, position: int, token: int) -> Attribution:
    """The stream is a sum of what each part wrote, and once its spread is known, the rest is linear.

    That needs the residuals: without them there is no sum.
    """
    config, ln_f, lm_head = model.config, model.transformer.ln_f, model.lm_head
    weights = dict(model.named_parameters())

    def traced(name: str) -> Tensor:
        return torch.from_numpy(trace[name][..., position, :]).to(model.device)

    # The way in which the stream must point to favour this token over the average one.
    row = lm_head.weight[token] - lm_head.weight.mean(dim=0)
    spread = (traced(f"h.{config.n_layer - 1}").var(correction=0) + ln_f.eps).sqrt()
    direction = row * ln_f.weight / spread
    direction = direction - direction.mean()  # LayerNorm takes out each part's mean

    heads, mlps, biases = [], [], []
    for layer in range(config.n_layer):
        name = f"h.{layer}"
        through_c_proj = direction @ weights[f"transformer.{name}.attn.c_proj.weight"]
        heads.append((traced(f"{name}.attn.heads") * through_c_proj.view(config.n_head, -1)).sum(dim=1))
        mlps.append(traced(f"{name}.mlp") @ direction)
        if config.bias:
            biases.append(weights[f"transformer.{name}.attn.c_proj.bias"] @ direction)
    if config.bias:
        biases.append(ln_f.bias @ row)
    if lm_head.bias is not None:
        biases.append(lm_head.bias[token] - lm_head.bias.mean())
    return Attribution(
        embedding=float(traced("drop") @ direction),
        heads=torch.stack(heads).cpu().numpy(),
        mlps=torch.stack(mlps).cpu().numpy(),
        biases=float(sum(biases)),
        mean_logit=float(traced("lm_head").mean()),
    )
