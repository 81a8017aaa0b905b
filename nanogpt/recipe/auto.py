"""The `auto` preset: the best small GPT that this text, this machine and this much time allow.

It looks at the text's size and vocabulary, never at which text it is. The figures were found by
sweeps on English and Chinese texts of several sizes; see docs/performance.md.
"""

import math
from dataclasses import replace
from typing import Any

from nanogpt.config import GPTConfig, part_for
from nanogpt.recipe.cost import step_seconds
from nanogpt.recipe.shortlist import scored_tokens
from nanogpt.recipe.sizes import SIZES, Size, context_for, sizes_for_rules
from nanogpt.support.device import Machine
from nanogpt.texts.dataset import TextInfo

GPU_BATCH_TOKENS = 16_384  # a GPU takes as long over a small batch as over this one
LARGE_VOCABULARY = 500
MANY_PAIRS = 1000
RECITING_PASSES = 40
SMALL_TEXT = 10_000  # tokens; weight decay alone cannot keep a model from memorising less than this
FINE_TUNING_CONTEXT = 128  # on a CPU, where GPT-2's 1,024 would allow only a few steps


def settings_for(
    text: TextInfo, machine: Machine, chosen: dict[str, Any], base: GPTConfig | None
) -> dict[str, Any]:
    """All the settings of a run. Those that the user has chosen stand, and the rest suit them."""
    machine = replace(machine, **{key: chosen[key] for key in ("precision", "threads") if key in chosen})
    if text.pairs:
        chosen = {"block_size": context_for(text.pairs)} | chosen
    if text.has_right_answers and not base:
        # A rule is about places, such as the third digit, and rotary positions know only distances.
        chosen = {"position": "learned"} | chosen
    # Pairs and fine-tuning have no short windows and no shortlist, and so gain less.
    hurried = chosen.get("speed_tricks", True) and machine.device != "cuda" and not (text.pairs or base)
    size = _size_for(text, machine, chosen, hurried)
    settings = _shape(size, chosen) | chosen
    if base and "block_size" not in chosen:
        settings["block_size"] = base.block_size if machine.device == "cuda" else FINE_TUNING_CONTEXT
    settings["block_size"] = fitted_context(settings["block_size"], text, base)
    model = GPTConfig(vocab_size=text.vocab_size, **part_for(GPTConfig, settings))

    batch_tokens = _batch_tokens(size, text, machine, hurried)
    parts = chosen.get("accumulation", 1) * machine.processes
    batch_size = chosen.get("batch_size", parts * max(1, round(batch_tokens / model.block_size / parts)))
    steps_a_pass = (text.pairs.train if text.pairs else text.train_tokens / model.block_size) / batch_size
    # Past some number of passes over the text, a model only memorises it: a longer budget stops there.
    recites = text.tiny and not base  # there is nothing else to learn from so little; see RunRecord.recites
    passes = RECITING_PASSES if recites else _most_passes(text, base)
    most_steps = chosen.get("steps") or (
        math.inf if text.has_right_answers else max(20, int(passes * steps_a_pass))
    )
    step = step_seconds(model, batch_size * model.block_size, machine, hurried)
    by_clock = chosen.get("seconds", math.inf) / step
    steps = max(1, min(most_steps, by_clock)) if "seconds" in chosen else most_steps

    optimizer = chosen.get("optimizer", "adamw" if base and model.large else "muon")
    # Answering is a new skill, for which a small model has to change much, if it has the pairs to learn from.
    gently = base is not None and not (optimizer == "muon" and text.pairs and text.pairs.train >= MANY_PAIRS)
    rate = chosen.get("learning_rate", _learning_rate(optimizer, model, steps, fine_tuning=gently))
    # Weight decay is the guard against memorising, so it grows with the passes that will be made.
    shrink_a_pass = min(0.75, 0.13 * steps / steps_a_pass)
    decay = 0.01 if base or recites else min(2.0, max(0.01, shrink_a_pass / steps_a_pass / rate))
    usual = {
        "steps": most_steps,
        "dropout": 0.1 if text.train_tokens < SMALL_TEXT and not recites else 0.0,
        "batch_size": batch_size,
        "optimizer": optimizer,
        "head_start": True,
        "speed_tricks": True,
        "learning_rate": rate,
        "weight_decay": float(f"{decay:.2g}"),
        "schedule": "linear",
        "warmup_steps": int(min(100, max(3, steps / (100 if optimizer == "muon" else 10)))),
        "beta2": 0.998 if optimizer == "muon" else 0.99,
        "grad_clip": 0.0 if optimizer == "muon" else 1.0,  # Muon's updates have one size anyway
        "precision": machine.precision,
        # A small model's matrices are too small to share among many threads.
        "threads": min(machine.threads, max(4, model.n_embd // 12)),
    }
    if text.has_right_answers:  # no number of passes is too many
        usual["steps"] = None
    if text.has_right_answers and not base and optimizer == "muon":
        usual |= _for_rules(steps, steps / steps_a_pass)
    return usual | settings


def fitted_context(block_size: int, text: TextInfo, base: GPTConfig | None) -> int:
    """No longer than the base model's, and short enough for the text to have several windows."""
    longest = block_size if text.pairs else text.train_tokens // 4
    return max(1, min(block_size, base.block_size if base else block_size, longest))


def _for_rules(steps: float, passes: float) -> dict[str, Any]:
    """Rereading the questions does no harm here: under weight decay, the rule outlasts what is memorised."""
    return {
        "dropout": 0.0,
        "learning_rate": round(0.02 * min(1, math.sqrt(400 / steps)), 4),
        "weight_decay": round(min(0.5, max(0.1, 0.04 * math.sqrt(passes))), 2),
        "warmup_steps": int(min(10, steps / 10)),
    }


def _size_for(text: TextInfo, machine: Machine, chosen: dict[str, Any], hurried: bool) -> Size:
    def affordable(size: Size) -> bool:
        if text.train_tokens < size.least_text:
            return False
        if "steps" in chosen:
            return chosen["steps"] >= size.least_steps
        model = GPTConfig(vocab_size=text.vocab_size, **part_for(GPTConfig, _shape(size, {})))
        tokens = _batch_tokens(size, text, machine, hurried)
        steps = chosen["seconds"] / step_seconds(model, tokens, machine, hurried)
        # A large vocabulary makes every step slow, and then more steps beat a larger model.
        patience = 1.5 if text.vocab_size > LARGE_VOCABULARY else 1
        return steps * math.sqrt(tokens / size.batch_tokens) >= patience * size.least_steps

    sizes = sizes_for_rules(text.pairs) if text.pairs and text.has_right_answers else SIZES
    return next((size for size in reversed(sizes) if affordable(size)), sizes[0])


def _shape(size: Size, chosen: dict[str, Any]) -> dict[str, Any]:
    """The size's shape, with its width or its heads adjusted to fit whichever of them was chosen."""
    heads, width = chosen.get("n_head", size.n_head), chosen.get("n_embd", size.n_embd)
    if "n_embd" not in chosen:
        width = 2 * heads * math.ceil(width / (2 * heads))
    elif "n_head" not in chosen:
        heads = next(
            (count for count in range(max(heads, width // 64), 1, -1) if width % (2 * count) == 0), 1
        )
    shape = {"n_layer": size.n_layer, "mlp_ratio": size.mlp_ratio, "block_size": size.block_size}
    return shape | {"architecture": "modern", "n_head": heads, "n_embd": width}


def _batch_tokens(size: Size, text: TextInfo, machine: Machine, hurried: bool) -> float:
    tokens: float = size.batch_tokens
    if machine.device == "cuda":
        tokens = max(tokens, min(GPU_BATCH_TOKENS, text.train_tokens / 60))
    # The logits are batch x vocabulary numbers. A CPU slows down once they overflow its cache.
    scored = scored_tokens(text.vocab_size) if hurried else text.vocab_size
    most_logits = 2**28 if machine.device == "cuda" else max(3.3e6, 256 * scored)
    return min(tokens, most_logits / scored, text.train_tokens / (2 if text.has_right_answers else 16))


def _most_passes(text: TextInfo, base: GPTConfig | None) -> int:
    if base:
        return 4
    if text.vocab_size > LARGE_VOCABULARY:
        return 7
    return 14 if text.train_tokens < SMALL_TEXT else 18


def _learning_rate(optimizer: str, model: GPTConfig, steps: float, fine_tuning: bool) -> float:
    # A long run gets further with smaller steps.
    for_muon = min(0.03 if model.modern else 0.02, 0.03 * (400 / steps) ** 0.35)
    rate = for_muon if optimizer == "muon" else min(5e-3, 0.4 / model.n_embd)
    # Fine-tuning should add to what the model knows, not wash it away.
    return float(f"{rate / 4 if fine_tuning else rate:.2g}")
