"""The tables of docs/performance.md: `python -m benchmarks.speed tinyshakespeare.txt tang.txt NOVEL.txt`.

Run it with nothing else running. With three seeds throughout, it takes about an hour on two cores.
"""

import argparse
import subprocess
import sys
import tempfile
from collections import defaultdict
from contextlib import ExitStack
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch

from benchmarks import page, starting
from benchmarks.beyond import gpu
from benchmarks.browser import chromium
from benchmarks.measure import (
    A100_LOSS,
    Result,
    command,
    middle,
    print_machine,
    row,
    seconds_of,
    text_of_size,
    time_to,
    train_once,
    trained,
)
from nanogpt import GPT, GPTConfig, load
from nanogpt.checkpoint import Checkpoint
from nanogpt.figures.style import axis, figure
from nanogpt.storage.model_file import write_checkpoint
from nanogpt.support.device import describe, pick_device
from nanogpt.tokenizer import CharTokenizer
from nanogpt.views.files import PLOTLY_JS

REFERENCE_SHAPE = {
    "architecture": "classic",
    "n_layer": 4,
    "n_head": 4,
    "n_embd": 128,
    "mlp_ratio": 4,
    "block_size": 64,
    "batch_size": 12,
}
ABLATION_STEPS = 300
HEADLINES = ("shakespeare", "chinese", "generation", "starting", "page", "gpu")
PARTS = (*HEADLINES, "classic", "busy", "memory", "ablation")


def race(name: str, baseline: Result, target: float, ours: Result) -> None:
    ratio = (
        f"{baseline.seconds / ours.seconds:.1f}x sooner"
        if ours.seconds < baseline.seconds
        else f"{ours.seconds / baseline.seconds:.1f}x its time"
    )
    figures = (
        f"{ours.loss:.4f} in {ours.seconds:.1f} s; reference {baseline.loss:.4f} in {baseline.seconds:.0f} s"
    )
    row(name, ratio if ours.loss <= target else f"NOT REACHED ({ratio})", figures)


def precisions() -> list[str]:
    """float32 is the headline. bfloat16 comes second, where the processor has it."""
    return list(dict.fromkeys(["float32", describe(pick_device("cpu")).precision]))


def sooner(name: str, text: Path, times: float, options: argparse.Namespace) -> tuple[Result, Result]:
    """The baseline and our float32 run. The search starts at the budget that would be `times` sooner."""
    baseline, found = trained(text, options.slow_seeds, preset="reference"), []
    for precision in precisions():
        found.append(
            time_to(baseline.loss, text, baseline.seconds / times, options.seeds, precision=precision)
        )
        race(f"Time to reference's loss, {name}, {precision}", baseline, baseline.loss, found[-1])
    return baseline, found[0]


def shakespeare(options: argparse.Namespace) -> None:
    text = options.shakespeare
    baseline, fast = sooner(text.name, text, 31, options)
    curves, budget = {"reference": baseline, "auto, short": fast}, baseline.seconds * options.long_budget
    for precision in precisions():
        long = time_to(A100_LOSS, text, budget, options.slow_seeds, options.long_tries, precision=precision)
        race(f"Time to {A100_LOSS}, {precision}", baseline, A100_LOSS, long)
        curves.setdefault("auto, long", long)
    if options.plot:
        plot(curves, options.plot)


def chinese(options: argparse.Namespace) -> None:
    sooner(options.tang.name, options.tang, 32, options)
    sooner(options.novel.name, options.novel, 23, options)


def classic(options: argparse.Namespace) -> None:
    text, seeds = options.shakespeare, options.slow_seeds
    baseline = trained(text, seeds, preset="reference")
    ours = time_to(
        baseline.loss, text, baseline.seconds / 4, seeds, 4, precision="float32", **REFERENCE_SHAPE
    )
    race("The same, classic at reference's size", baseline, baseline.loss, ours)


def on_a_gpu(options: argparse.Namespace) -> None:
    if pick_device().type == "cuda":
        gpu(options.shakespeare)
    else:
        row(f"Time to {A100_LOSS} on a GPU", "not run: there is none")


@torch.inference_mode()
def uncached(model: GPT, count: int) -> None:
    """The tutorials' loop: the whole context goes through the model again for every token."""
    idx = torch.zeros(1, 1, dtype=torch.long)
    for _ in range(count):
        logits = model(idx[:, -model.config.block_size :], last_only=True)[0][:, -1] / 0.8
        logits[logits < logits.topk(40).values[:, -1:]] = -torch.inf
        idx = torch.cat([idx, torch.multinomial(logits.softmax(-1), 1)], dim=1)


def generation(_: argparse.Namespace) -> None:
    for layers, width in ((4, 128), (6, 384)):
        model = GPT(GPTConfig(65, n_layer=layers, n_head=layers, n_embd=width)).eval()
        with tempfile.TemporaryDirectory() as folder:
            write_checkpoint(
                Path(folder, "model"), Checkpoint(model, CharTokenizer("".join(map(chr, range(48, 113)))))
            )
            lm = load(Path(folder, "model"))
        ours, theirs = (
            seconds_of(partial(lm.generate, max_new_tokens=1000), 3),
            seconds_of(partial(uncached, model, 1000)),
        )
        row(
            f"1,000 tokens, {layers} x {width}",
            f"{theirs / ours:.1f}x faster",
            f"{1000 / ours:,.0f} against {1000 / theirs:,.0f} tokens/s",
        )


def through_the_page(options: argparse.Namespace) -> None:
    page.responsiveness()
    page.against_the_command_line(options.shakespeare, options.seeds)


def busy(options: argparse.Namespace) -> None:
    idle = trained(options.shakespeare, options.seeds, seconds=6, precision="float32")
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as rival:
        try:
            crowded = trained(options.shakespeare, options.seeds, seconds=6, precision="float32")
        finally:
            rival.kill()
    row(
        "Beside one busy process",
        f"{crowded.steps / idle.steps:.0%} of the tokens",
        f"{crowded.steps} against {idle.steps} steps",
    )


def memory(options: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for source in (options.shakespeare, options.tang):
            small, large = (
                command("prepare", text_of_size(source, mb, folder), "--out", folder / f"{source.stem}{mb}")
                for mb in (10, 100)
            )
            row(
                f"Preparing 100 MB of {source.name}",
                f"{large[0]:.1f} s, {max(large[1]):.0f} MB",
                f"10 MB: {small[0]:.1f} s",
            )
        _, used, _ = command("train", options.shakespeare, "--out", folder / "run")
        third = len(used) // 3
        row(
            "The trainer's memory, default run",
            f"{max(used):.0f} MB at most",
            f"{used[third]:.0f} MB a third in, {used[2 * third]:.0f} MB two thirds in",
        )


def torch_muon(matrices: Any, lr: float, decay: float, _: object) -> torch.optim.Optimizer:
    return torch.optim.Muon(matrices, lr, decay, momentum=0.9, ns_steps=3)


def ablation(options: argparse.Namespace) -> None:
    """By steps, so that a loss owes nothing to the machine's mood. The variants take turns on the clock."""
    variants: dict[str, tuple[dict[str, Any], dict[str, Any]]] = {
        "auto": ({}, {}),
        "AdamW for Muon": ({"optimizer": "adamw"}, {}),
        "torch.optim.Muon for ours": ({}, {"nanogpt.recipe.muon.Muon": torch_muon}),
        "five Newton-Schulz steps": ({}, {"nanogpt.recipe.muon.NEWTON_SCHULZ_STEPS": 5}),
        "learned positions for rotary": ({"position": "learned"}, {}),
        "no query and key bias": ({}, {"nanogpt.model.NEARBY_BIAS": 0}),
        "a 4x MLP for 2x": ({"mlp_ratio": 4}, {}),
        "no short windows": ({}, {"nanogpt.recipe.short_windows.WHOLE_EVERY": 1}),
        "no shortlist": ({}, {"nanogpt.recipe.shortlist.FEWEST_TOKENS": 10**9}),
        "MKL for oneDNN": ({}, {"nanogpt.speed.kernels.ONEDNN_PRODUCTS": 10**18}),
        "no speed tricks at all": ({"speed_tricks": False, "batch_size": 8}, {}),
        "classic": ({"architecture": "classic"}, {}),
        "classic, no head start": ({"architecture": "classic", "head_start": False}, {}),
    }
    texts, results = (options.shakespeare, options.tang), defaultdict(list)
    for text, seed, name in product(texts, range(options.seeds), variants):
        settings, changes = variants[name]
        with ExitStack() as stack:
            for target, replacement in changes.items():
                stack.enter_context(patch(target, replacement))
            results[name, text].append(
                train_once(text, seed=seed, steps=ABLATION_STEPS, precision="float32", **settings)
            )
    for name in variants:
        middles = [middle(results[name, text]) for text in texts]
        row(name, *(f"{result.loss:.3f} | {result.seconds:.1f}" for result in middles))


def plot(results: dict[str, Result], path: Path) -> None:
    traces = [
        {
            "name": name,
            "x": [e.seconds for e in result.curve[1:]],
            "y": [e.val_loss for e in result.curve[1:]],
            "mode": "lines+markers",
        }
        for name, result in results.items()
    ]
    axes: dict[str, Any] = {
        "xaxis": axis("Seconds", type="log", dtick=1),
        "yaxis": axis("Validation loss (sampled)"),
    }
    with chromium() as browser:
        canvas = browser.new_page()
        canvas.add_script_tag(path=PLOTLY_JS)
        canvas.evaluate(
            "(figure) => Plotly.newPlot(document.body, figure).then(() => 0)",
            figure(traces, "", width=760, height=400, **axes),
        )
        canvas.locator(".svg-container").screenshot(path=path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shakespeare", type=lambda path: Path(path).resolve())
    parser.add_argument("tang", type=lambda path: Path(path).resolve())
    parser.add_argument("novel", type=lambda path: Path(path).resolve(), help="a Chinese one")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=HEADLINES)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--slow-seeds", type=int, default=3, help="for the rows that take minutes a seed")
    parser.add_argument(
        "--long-budget", type=float, default=1.48, help=f"the first try at {A100_LOSS}, in reference's times"
    )
    parser.add_argument("--long-tries", type=int, default=3)
    parser.add_argument("--plot", type=Path, help="write loss against seconds to this PNG")
    options = parser.parse_args()
    print_machine()
    trained("names", steps=2)  # torch finishes importing itself during the first run
    parts = {
        "shakespeare": shakespeare,
        "chinese": chinese,
        "generation": generation,
        "starting": lambda _: starting.against_one_textbox(repeats=5),
        "page": through_the_page,
        "gpu": on_a_gpu,
        "classic": classic,
        "busy": busy,
        "memory": memory,
        "ablation": ablation,
    }
    for name in options.only:
        parts[name](options)


if __name__ == "__main__":
    main()
