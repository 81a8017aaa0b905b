"""The wrappers with the speed tricks, for our own model alone on a CPU. Validation stays exact."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from nanogpt.model import GPT
from nanogpt.recipe.muon import Muon
from nanogpt.recipe.short_windows import cut_up, short_window
from nanogpt.recipe.shortlist import Shortlist, uses_shortlist
from nanogpt.runs.folder import Run
from nanogpt.runs.ranks import Ranks
from nanogpt.runs.wrappers import WrappedModel, WrappedOptimizer
from nanogpt.speed.halves import loss_in_halves, on_both_threads
from nanogpt.speed.kernels import linear


class HurriedModel(WrappedModel):
    """It gives the loss, but no logits, since some of them are never worked out."""

    in_halves = False

    def __init__(self, gpt: GPT, run: Run, step: int) -> None:
        record, text = run.record, run.record.text
        super().__init__(gpt, record.training, Ranks(), step, None)
        self.weights, self.on_pairs = list(gpt.parameters()), text.pairs is not None
        self.window = None if text.pairs or record.init_from else short_window(gpt.config)
        is_listed = uses_shortlist(text, fine_tuning=record.init_from is not None)
        self.shortlist = Shortlist(run.dataset().train, text.vocab_size) if is_listed else None
        for module in gpt.modules():
            if isinstance(module, nn.Linear):
                vars(module)["forward"] = partial(linear, weight=module.weight, bias=module.bias)

    def forward(self, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        if self.on_pairs and not self.training:  # answers are marked by their logits
            return self.gpt(x, y)
        if self.training:
            step = self.calls // self.training_config.accumulation
            self.calls += 1
            if self.window:
                x, y = (cut_up(batch, self.window, step, self.fraction) for batch in (x, y))
        if self.in_halves and len(x) > 1:
            return torch.empty(0), loss_in_halves(self._loss, x, y, self.weights)
        with self._repeatable_dropout():
            return torch.empty(0), self._loss(x, y, 0)

    def _loss(self, x: Tensor, y: Tensor, half: int) -> Tensor:
        with self._mixed_precision():
            if self.shortlist and self.training:
                rng = np.random.default_rng([self.training_config.seed, self.calls, half])
                return self.shortlist.loss(self.gpt, x, y, rng)
            return self.gpt(x, y)[1]


class HurriedOptimizer(WrappedOptimizer):
    """Muon's groups of matrices and AdamW have no weight in common, so both threads can work at once."""

    in_halves = False

    def _update(self) -> None:
        muon, *others = self.parts
        if not (self.in_halves and isinstance(muon, Muon)):
            return super()._update()
        groups = [partial(muon.update, group) for group in muon.param_groups]
        unfinished: Iterator[Callable[[], object]] = iter([*groups, *(other.step for other in others)])

        def take_jobs(_: int) -> None:
            for job in unfinished:
                job()

        on_both_threads(take_jobs)
