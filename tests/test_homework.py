"""The homework's answers, worked out with the code that the questions are about."""

import math
import re

import pytest
import torch

import nanogpt
from demo.store.examples import WRITTEN
from nanogpt.attention import label_heads
from nanogpt.config import SamplingConfig, TrainConfig
from nanogpt.model import attention
from nanogpt.optim import get_lr
from nanogpt.recorder import ignore
from nanogpt.runs.folder import Run
from nanogpt.sampling import candidates
from nanogpt.tokenizer import CharTokenizer
from tests.helpers import ROOT, finish


def listed(numbers):
    return ", ".join(f"{float(number):.2f}" for number in numbers)


def worked_out():
    ids = [str(token) for token in CharTokenizer.from_text("hello").encode("hello")]
    yield [" ".join(part) for part in (ids, ids[:-1], ids[1:])]
    yield [f"= {math.log(nanogpt.load('tang').tokenizer.vocab_size):.2f}"]
    settings = [SamplingConfig(temperature=heat, top_k=k) for heat, k in ((1, 0), (0.5, 0), (1, 2))]
    yield [listed(candidates(torch.tensor([2.0, 1, 0]), each)[1]) for each in settings]

    model = nanogpt.load("classic").model
    block, keys = model.transformer.h[0], torch.tensor([[1.0] * 4, [0.0] * 4, [2.0] * 4])
    weights = attention(torch.ones(3, 4), keys, torch.eye(3), block.attn.mask(3, 3, "cpu"), 0, ignore, "")
    yield [listed(weights[1])]
    yield [f"{int((block.attn.mask(5, 5, 'cpu') == 0).sum())} "]
    yield [f"{sum(p.numel() for p in part.parameters()):,}" for part in (block.attn, block.mlp, model)]
    yield [f"{get_lr(TrainConfig(steps=5000, warmup_steps=500), step, 0):.5f}" for step in (250, 2750)]

    copier = nanogpt.load("copy")
    (head,) = (head for head, label in label_heads(copier).items() if label.kind == "induction")
    assert head == (1, 0)
    yield [f"{copier.attention(WRITTEN['copy']['attention'][0], off).loss:.2f}" for off in ([], [head])]


@pytest.mark.parametrize("name", ["homework.md", "homework.zh.md"])
def test_the_figures_in_the_answers(name):
    answers = re.split(r"(?m)^\d+\. ", (ROOT / "docs" / name).read_text("utf-8").partition("<details>")[2])[
        1:
    ]
    for answer, figures in zip(answers[:8], worked_out(), strict=True):
        assert all(figure in answer for figure in figures), figures


def test_positions_help_but_a_model_without_them_beats_counting_pairs(tmp_path):
    usual = finish("shakespeare", tmp_path / "usual", steps=300, threads=1).val_loss
    without = finish("shakespeare", tmp_path / "without", steps=300, threads=1, position="none").val_loss
    assert usual + 0.1 < without < Run(tmp_path / "usual").record.text.baselines.pairs
