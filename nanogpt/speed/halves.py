"""Half of a batch on each of two threads.

Torch's own threads share every operation, and so wait for each other hundreds of times a step.
These two meet once.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any

import torch
from torch import Tensor

from nanogpt.speed.cpu import use_threads

Loss = Callable[[Tensor, Tensor, int], Tensor]  # of inputs, targets, and which half they are

_other_thread = ThreadPoolExecutor(1, thread_name_prefix="half")


def on_both_threads[Result](work: Callable[[int], Result]) -> tuple[Result, Result]:
    """work(0) here and work(1) on the other thread, with as many of torch's threads each."""
    threads = torch.get_num_threads()

    def other() -> Result:
        use_threads(threads)
        return work(1)

    second = _other_thread.submit(other)
    try:
        return work(0), second.result()
    finally:
        wait([second])  # also after Ctrl-C, so that nothing changes the weights while they are saved


def loss_in_halves(loss_of: Loss, x: Tensor, y: Tensor, weights: Sequence[Tensor]) -> Tensor:
    """The batch's mean loss. Its gradients are worked out now, and `backward` only hands them over."""
    learning, counted = torch.is_grad_enabled(), int((y >= 0).sum())

    def work(half: int) -> list[Tensor]:
        x_half, y_half = x.chunk(2)[half], y.chunk(2)[half]
        with torch.inference_mode(not learning):
            loss = loss_of(x_half, y_half, half) * (int((y_half >= 0).sum()) / counted)
        gradients = torch.autograd.grad(loss, weights, materialize_grads=True) if learning else ()
        return [loss.detach(), *gradients]

    loss, *gradients = torch._foreach_add(*on_both_threads(work))
    return _WithGradients.apply(loss, gradients, *weights) if learning else loss


class _WithGradients(torch.autograd.Function):
    """A loss whose gradients are known already."""

    @staticmethod
    def forward(ctx: Any, loss: Tensor, gradients: list[Tensor], *weights: Tensor) -> Tensor:
        ctx.gradients = gradients
        return loss.clone()

    @staticmethod
    def backward(ctx: Any, *outer: Tensor) -> tuple[Tensor | None, ...]:
        gradients, ctx.gradients = ctx.gradients, None  # or torch would copy each before keeping it
        torch._foreach_mul_(gradients, outer[0])
        return None, None, *gradients
