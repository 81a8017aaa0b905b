"""The training loop. It works on its own; runs/sitting.py wraps it in saving, logging and stopping."""

from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from nanogpt.analysis.evaluation import estimate_loss
from nanogpt.config import TrainConfig
from nanogpt.data import Data, get_batch
from nanogpt.model import GPT
from nanogpt.optim import get_lr


def train_loop(
    model: GPT,
    optimizer: torch.optim.Optimizer,
    train_data: Data,
    val_data: Data,
    config: TrainConfig,
    pace: "Pace",
    step: int = 0,
) -> Iterator["Step"]:
    """Make the model a little better at guessing the next token, again and again.

    It is a generator, and trains as it is read: `for step in train_loop(...): print(step.loss)`.
    """
    block_size = model.config.block_size
    model.train()

    while step != config.steps and pace.time_spent < 1:
        # 1. The learning rate rises, and then falls.
        lr = get_lr(config, step, pace.time_spent)
        for group in optimizer.param_groups:
            group["lr"] = lr * group.get("lr_scale", 1.0)  # only Muon's recipe sets a scale

        # 2. A batch: windows of the text (x), and the token that follows each of their tokens (y).
        x, y = get_batch(train_data, block_size, config.batch_size, step, config.seed, model.device)

        # A batch too large for memory goes in parts, whose gradients add up. Usually there is one.
        parts = config.accumulation
        optimizer.zero_grad()
        losses = []
        for x_part, y_part in zip(x.chunk(parts), y.chunk(parts), strict=True):
            # 3. Forward: how surprised is the model by the true next tokens?
            _, loss = model(x_part, y_part)
            # 4. Backward: for each weight, how would the loss change if it grew?
            (loss / parts).backward()
            losses.append(loss.detach())

        # 5. Clip, so that one odd batch cannot throw the weights far off.
        if config.grad_clip:
            torch.nn.utils.clip_grad_norm_(model.parameters(), config.grad_clip)

        # 6. Move every weight a little against its gradient.
        optimizer.step()
        step += 1

        # 7. Now and then, measure the loss on text that is never trained on.
        val_loss = None
        if pace.evaluation_due(step):
            model.eval()
            val_loss = estimate_loss(model, val_data, pace.evaluation_tokens)
            model.train()

        yield Step(step, lr, torch.stack(losses).mean(), val_loss)


@dataclass(frozen=True)
class Step:
    """What the loop yields after each update."""

    number: int  # of updates so far
    lr: float
    loss: Tensor  # still a tensor, because .item() would make us wait for a GPU
    val_loss: float | None


class Pace:
    """When to evaluate, and how much of the time is gone. This one has no clock, so set `config.steps`."""

    time_spent = 0.0  # a share of `config.seconds`
    evaluation_tokens = 20_000

    def evaluation_due(self, step: int) -> bool:
        return step % 100 == 0
