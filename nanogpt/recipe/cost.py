"""Rough costs of a training step, worked out without running one.

A plan made from these is the same every time and can be shown before training starts. They may be
out by a factor of two, which costs little: the learning rate follows the real clock.
"""

import math
from dataclasses import replace

import torch

from nanogpt.config import GPTConfig, TrainConfig
from nanogpt.recipe.short_windows import mean_window
from nanogpt.recipe.shortlist import scored_tokens
from nanogpt.speed.kernels import prefers_table
from nanogpt.support.device import Machine

TRICKS_GAIN = 1.5


def step_seconds(model: GPTConfig, tokens: float, machine: Machine, speed_tricks: bool = False) -> float:
    hurried = speed_tricks and machine.device != "cuda"
    if hurried:
        model = replace(model, vocab_size=scored_tokens(model.vocab_size), block_size=mean_window(model))
    width, layers = model.n_embd, model.n_layer
    matrices = layers * (4 + 2 * model.mlp_ratio) * width**2
    products = 6 * tokens * (matrices + model.vocab_size * width) + 12 * matrices * width
    # Norms, activations and softmaxes: numbers that pass through memory, with little done to each.
    numbers = tokens * (layers * (12 * width + model.block_size * 2 * model.n_head) + 3 * model.vocab_size)
    if machine.device != "cuda":  # MPS is planned as the CPU beside it, which it replaces only to gain
        cores = machine.threads**0.7 * (TRICKS_GAIN if hurried else 1)
        speed = 3 if machine.precision == "bfloat16" else 1
        return 0.001 * (1 + layers) + (products / (80e9 * speed) + numbers / 0.35e9) / cores
    # A GPU works while Python prepares the next call, so the slower of the two sets the pace.
    return max(0.001 * (2 + layers), products / machine.gpu_flops + 200 * numbers / machine.gpu_flops)


def expected_steps(model: GPTConfig, training: TrainConfig, machine: Machine) -> int:
    seconds = step_seconds(model, training.batch_size * model.block_size, machine, training.speed_tricks)
    by_clock = training.seconds / seconds if training.seconds else math.inf
    return max(1, int(min(training.steps or math.inf, by_clock)))


def tokens_read_in(seconds: float, model: GPTConfig, machine: Machine) -> int:
    """By an evaluation, which is in float32. With no backward pass, it costs a third of what a step does."""
    many = 100_000  # so that a step's fixed costs do not count
    return int(3 * many * seconds / step_seconds(model, many, replace(machine, precision="float32")))


def training_bytes(model: GPTConfig, training: TrainConfig, device: str) -> int:
    """Memory: the weights with their gradients and optimiser state, and what backward needs kept."""
    tokens = training.batch_size * model.block_size // training.accumulation
    written_out = prefers_table(
        device != "cuda", getattr(torch, training.precision), model.block_size, model.dropout
    )
    tables = 2 * model.n_head * model.block_size if written_out else 0
    per_token = model.n_layer * ((10 + 2 * model.mlp_ratio) * model.n_embd + tables) + 3 * model.vocab_size
    return 4 * (7 * model.parameters + tokens * per_token)
