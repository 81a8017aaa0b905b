"""Making a run folder, or checking one for resuming. Whatever can be refused is refused here."""

import time
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import torch

from nanogpt.checkpoint import Checkpoint
from nanogpt.config import RUN_SETTINGS, chosen_settings
from nanogpt.custom import ModelClass, is_foreign, require_class, tried_out
from nanogpt.model import GPT
from nanogpt.pairs import ASK, END
from nanogpt.recipe.auto import fitted_context
from nanogpt.recipe.cost import training_bytes
from nanogpt.recipe.presets import kept_from, make_plan, split_of
from nanogpt.runs.folder import DEFAULT_RUNS, Run, RunRecord, unused_folder
from nanogpt.storage.loading import find_checkpoint
from nanogpt.storage.model_file import read_checkpoint, weights_of, write_tensors
from nanogpt.support.device import Machine
from nanogpt.support.errors import UserError
from nanogpt.support.files import new_folder, require_unused
from nanogpt.texts.preparing import write_run_data
from nanogpt.texts.reading import TextSource, find_texts, open_text
from nanogpt.texts.text import typed
from nanogpt.tokenizer import Tokenizer, encode_known

FOR_FOREIGN_MODELS = {"architecture": "classic", "optimizer": "adamw", "head_start": False}
TOKEN_TABLES = ("transformer.wte.weight", "lm_head.weight", "lm_head.bias")  # with a row for each token


def create_run(
    text: TextSource,
    out: str | Path | None,
    machine: Machine,
    *,
    preset: str | None = None,
    init_from: str | Path | None = None,
    encoding: str | None = None,
    column: str | None = None,
    separator: str | None = None,
    name: str | None = None,
    model_class: ModelClass | None = None,
    **settings: Any,
) -> Run:
    """A run at step 0, which holds all that it needs to be trained by any process."""
    preset = preset or "auto"
    chosen = chosen_settings(settings)
    settings = split_of(preset) | chosen
    require_class(model_class)
    if is_foreign(model_class):
        settings = FOR_FOREIGN_MODELS | settings
        if settings["optimizer"] == "muon" or settings["head_start"]:
            raise UserError(
                "needs_our_parts", setting="head_start" if settings["head_start"] else "optimizer"
            )
    if out is None:
        out = unused_folder(DEFAULT_RUNS, find_texts(text)[0].name)
    run = Run(out)
    if run.exists():
        raise UserError("run_exists", path=str(out))
    require_unused(run.folder)
    base = None if init_from is None else find_checkpoint(init_from, model_class)
    if base:
        settings = kept_from(base.model.config, settings)

    with new_folder(run.folder) as folder:
        draft = Run(folder)
        tokenizer = base.tokenizer if base else None
        reading = {"encoding": encoding, "column": column, "separator": separator}
        info = write_run_data(text, settings, tokenizer, draft.data_folder, **reading)
        model, training = make_plan(info, machine, preset, settings, base.model.config if base else None)
        needed, available = training_bytes(model, training, machine.device), machine.memory
        if needed > available:
            raise UserError(
                "too_large", needed=needed / 1e9, available=available / 1e9, vocabulary=info.vocab_size
            )
        if base:
            weights = _starting_weights(base, model.vocab_size, model.block_size)
            if info.pairs and not base.info.separator:
                _teach_marks(weights, base, draft.dataset().tokenizer)
            write_tensors(draft.state_file, weights, {})
        origin = None if init_from is None else typed(Path(init_from).name)
        title, own_class = typed(name or run.folder.resolve().name), tried_out(model, model_class)
        record = RunRecord(title, time.time(), preset, origin, info, model, training)
        draft.write_record(replace(record, model_class=own_class, chosen=chosen))
    return run


def run_to_resume(
    out: str | Path | None,
    text: TextSource,
    encoding: str | None = None,
    column: str | None = None,
    separator: str | None = None,
    model_class: ModelClass | None = None,
    **options: Any,
) -> Run:
    """Repeating the first command with --resume is fine. Asking for anything different is not."""
    if out is None:
        raise UserError("resume_needs_out")
    run = Run(out)
    record = run.record
    require_class(model_class)
    if (record.model_class or model_class) and tried_out(record.model, model_class) != record.model_class:
        raise UserError("needs_class", name=record.model_class or "GPT")
    if run.model_file.exists():  # which refuses code that has been edited since
        read_checkpoint(run.model_file, model_class or (GPT if record.model_class else None))
    if (
        text is not None
        and open_text(text, encoding, column, separator).fingerprint() != record.text.fingerprint
    ):
        raise UserError("other_text", name=record.name, text=record.text.name)
    recorded = asdict(record.model) | asdict(record.training) | {"preset": record.preset}
    recorded |= run.dataset().settings
    for name, value in options.items():
        if name not in {*RUN_SETTINGS, "preset", "init_from", "name"}:
            raise UserError("unknown_setting", name=name)
        if name == "block_size" and value is not None:  # as it was cut the first time
            value = fitted_context(value, record.text, record.model if record.init_from else None)
        if value is not None and recorded.get(name, value) != value:
            raise UserError("resume_differs", setting=name, recorded=str(recorded[name]))
    return run


def _starting_weights(base: Checkpoint, vocab_size: int, block_size: int) -> dict[str, torch.Tensor]:
    """The base model's weights, fitted to the new run's vocabulary and context."""
    weights, rng = weights_of(base.model), torch.Generator().manual_seed(0)
    for name in TOKEN_TABLES:
        if name in weights:
            # A new character starts as an average one, with enough noise to tell it from the others.
            old = weights[name]
            noise = torch.randn(vocab_size - len(old), *old.shape[1:], generator=rng)
            weights[name] = torch.cat([old, old.mean(0) + noise * old.std(0, correction=0) / 2])
    if "transformer.wpe.weight" in weights:
        weights["transformer.wpe.weight"] = weights["transformer.wpe.weight"][:block_size]
    return weights


def _teach_marks(weights: dict[str, torch.Tensor], base: Checkpoint, tokenizer: Tokenizer) -> None:
    """A base model has never met the two marks. They start as its line break, and as what ends its texts."""
    ask, end = tokenizer.encode(ASK + END)
    line_break = [*encode_known(base.tokenizer, "\n")[0], base.info.start_token][0]
    for name in weights.keys() & TOKEN_TABLES:
        weights[name][[ask, end]] = weights[name][[line_break, base.info.start_token]]
