"""Beyond the toy: `python -m benchmarks.beyond` with `gpt2`, `finetune TEXT` or `gpu TEXT`."""

import argparse
from pathlib import Path
from typing import Any

import torch

import nanogpt
from benchmarks.measure import A100_LOSS, print_machine, row, seconds_of, time_to, trained

GPU_RECIPE: dict[str, Any] = {
    "preset": "reference",
    "n_layer": 6,
    "n_head": 6,
    "n_embd": 384,
    "block_size": 256,
    "batch_size": 64,
    "dropout": 0.2,
    "steps": 5000,
    "warmup_steps": 100,
    "precision": "bfloat16",
}


def gpt2(name: str) -> None:
    import transformers

    ours, prompt = nanogpt.load(name), "Once upon a time"
    theirs: Any = transformers.AutoModelForCausalLM.from_pretrained(name)
    idx = torch.tensor([ours.tokenizer.encode(prompt)])
    sampling: dict[str, Any] = {"max_new_tokens": 100, "temperature": 0.8, "top_k": 40}
    fast = seconds_of(lambda: ours.generate(prompt, **sampling), 3)
    slow = seconds_of(lambda: theirs.generate(idx, do_sample=True, eos_token_id=None, **sampling), 3)
    row(name, f"{slow / fast:.2f}x transformers", f"{100 / fast:.0f} against {100 / slow:.0f} tokens/s")


def finetune(text: Path) -> None:
    tuned = trained(text, init_from="distilbert/distilgpt2", seconds=60)
    curve = ", ".join(f"{point.val_loss:.2f} at step {point.step}" for point in tuned.curve)
    row("distilgpt2, fine-tuned", f"{tuned.seconds:.0f} s", curve)


def gpu(text: Path) -> None:
    trained(text, steps=5, device="cuda")
    baseline = trained(text, device="cuda", **GPU_RECIPE)
    best = min(baseline.curve, key=lambda evaluation: evaluation.val_loss)
    row(
        "nanoGPT's GPU recipe",
        f"{baseline.loss:.4f}",
        f"{baseline.seconds:.1f} s, its best model at {best.seconds:.1f} s",
    )
    ours = time_to(A100_LOSS, text, best.seconds / 3, seeds=3, device="cuda")
    row(
        "auto",
        f"{ours.loss:.4f}",
        f"{ours.seconds:.1f} s",
        f"{baseline.seconds / ours.seconds:.1f}x and {best.seconds / ours.seconds:.1f}x sooner",
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=("gpt2", "finetune", "gpu"))
    parser.add_argument("text", type=Path, nargs="?")
    options = parser.parse_args()
    print_machine("cuda" if options.part == "gpu" else "cpu")
    if options.part == "gpu":
        gpu(options.text)
    elif options.part == "finetune":
        finetune(options.text)
    else:
        gpt2("openai-community/gpt2")
