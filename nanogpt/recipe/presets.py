"""From a text, a machine and a user's wishes to a full plan: the presets, and `auto`."""

from dataclasses import asdict
from typing import Any

from nanogpt.config import DEFAULT_SECONDS, PRESETS, GPTConfig, TokenizerConfig, TrainConfig, part_for
from nanogpt.recipe import auto
from nanogpt.recipe.cost import expected_steps
from nanogpt.support.device import Machine
from nanogpt.support.errors import UserError
from nanogpt.texts.dataset import TextInfo

# The only parts of a model that fine-tuning may change.
ADJUSTABLE = ("dropout", "block_size")


def make_plan(
    text: TextInfo, machine: Machine, preset: str, chosen: dict[str, Any], base: GPTConfig | None = None
) -> tuple[GPTConfig, TrainConfig]:
    """The user's `chosen` settings win over the preset's. `base` is the model to fine-tune, if any."""
    if preset not in PRESETS:
        raise UserError("not_a_choice", setting="preset", value=str(preset), choices=", ".join(PRESETS))
    timed = "steps" in chosen or "seconds" in chosen
    length = {"steps": None, "seconds": None} if timed else {}
    if preset == "auto" and not timed:
        chosen = chosen | {"seconds": DEFAULT_SECONDS}
    if base:
        chosen = kept_from(base, chosen)

    if preset == "auto":
        settings = auto.settings_for(text, machine, chosen, base)
    else:
        settings = _preset(preset, machine) | length | chosen
        settings.setdefault("threads", machine.threads)
        settings["block_size"] = auto.fitted_context(settings["block_size"], text, base)

    model = GPTConfig(vocab_size=text.vocab_size, **part_for(GPTConfig, settings))
    if "warmup_steps" not in settings:
        steps = expected_steps(model, TrainConfig(**part_for(TrainConfig, settings)), machine)
        settings["warmup_steps"] = int(steps * settings["warmup_share"])
    training = TrainConfig(**part_for(TrainConfig, settings))
    require_even_batch(training, machine.processes)
    return model, training


def require_even_batch(training: TrainConfig, processes: int) -> None:
    parts = processes * training.accumulation
    if training.batch_size % parts:
        raise UserError("uneven_batch", batch=training.batch_size, parts=parts)


def split_of(preset: str) -> dict[str, Any]:
    """The tutorials and nanoGPT validate on the last tenth, and their losses are to be compared with ours."""
    return {} if preset == "auto" else {"split": "last"}


def _preset(name: str, machine: Machine) -> dict[str, Any]:
    on_gpu = machine.device == "cuda"
    tutorial = {
        "block_size": 256,
        "batch_size": 64 if on_gpu else 16,
        "steps": 5000 if on_gpu else 500,
        "warmup_share": 0.1,
        "precision": machine.precision if on_gpu else "float32",
    }
    presets: dict[str, dict[str, Any]] = {
        "tutorial": tutorial,
        "tutorial-large": tutorial | {"n_layer": 8, "n_head": 6, "n_embd": 384},
        "toy": {
            "n_layer": 2,
            "n_embd": 48,
            "block_size": 32,
            "position": "sinusoidal",
            "bias": True,
            "steps": 600,
            "optimizer": "plain",
            "learning_rate": 3e-3,
            "weight_decay": 0.01,
            "schedule": "constant",
            "warmup_share": 0,
        },
        "reference": {"block_size": 64, "batch_size": 12, "steps": 2000, "beta2": 0.99, "warmup_share": 0.05},
    }
    return presets[name]


def kept_from(base: GPTConfig, chosen: dict[str, Any]) -> dict[str, Any]:
    """The chosen settings with the base model's shape. Its shape and its tokenizer cannot be changed."""
    if tokenizer := part_for(TokenizerConfig, chosen):
        raise UserError("fixed_by_base", setting=next(iter(tokenizer)))
    fixed = {name: value for name, value in asdict(base).items() if name not in (*ADJUSTABLE, "vocab_size")}
    for name, value in fixed.items():
        if chosen.get(name, value) != value:
            raise UserError("fixed_by_base", setting=name)
    return chosen | fixed
