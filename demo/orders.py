"""From what a visitor asked for to runs in the queue, within the limits."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from demo import library, texts
from demo.visitors import Visitor
from nanogpt.config import GPTConfig, TokenizerConfig, TrainConfig, chosen_settings, part_for
from nanogpt.recipe.cost import step_seconds, training_bytes
from nanogpt.recipe.presets import make_plan, split_of
from nanogpt.runs.creation import create_run
from nanogpt.runs.folder import Run, unused_folder
from nanogpt.support.device import Machine, pick_device
from nanogpt.support.errors import UserError
from nanogpt.tokenizer import CharTokenizer

# On a shared machine these are not the visitor's to choose.
OWNERS_SETTINGS = ("threads", "compile", "precision", "accumulation")


@dataclass(frozen=True)
class Order:
    text_id: str
    preset: str = "auto"
    base_id: str | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    name: str | None = None


@dataclass(frozen=True)
class Plan:
    model: GPTConfig
    training: TrainConfig
    machine: Machine
    split: str = "spread"

    @property
    def seconds(self) -> float:
        machine = replace(self.machine, threads=self.training.threads, precision=self.training.precision)
        step = step_seconds(self.model, self.training.batch_size * self.model.block_size, machine)
        return self.training.seconds or step * (self.training.steps or 0)


def preview(visitor: Visitor, order: Order) -> Plan:
    """What the order would train, found without preparing anything. Refuses what is over a limit."""
    settings, dataset = _settings(visitor, order), texts.open_dataset(visitor, order.text_id)
    base = library.open_model(visitor, library.find(visitor, order.base_id)) if order.base_id else None
    tokens, vocab_size = TokenizerConfig(**part_for(TokenizerConfig, settings)), dataset.info.vocab_size
    if base:
        vocab_size = base.config.vocab_size
        if isinstance(dataset.tokenizer, CharTokenizer):
            vocab_size += len(base.lm.tokenizer.unknown(dataset.tokenizer.characters))
    elif tokens.tokenizer == "bpe":
        vocab_size = tokens.bpe_size
    text = replace(dataset.info, vocab_size=vocab_size)
    machine, limits = visitor.lab.machine, visitor.lab.limits
    split = (dataset.settings | split_of(order.preset) | settings)["split"]
    plan = Plan(
        *make_plan(text, machine, order.preset, settings, base.config if base else None), machine, split
    )
    limits.check_model(plan.model)
    limits.check("memory_mb", training_bytes(plan.model, plan.training, machine.device) / 1e6)
    limits.check("seconds", plan.seconds)
    return plan


def place(visitor: Visitor, *orders: Order) -> list[Run]:
    def make() -> tuple[list[Run], float]:
        plans = [preview(visitor, order) for order in orders]
        # The best model, the state (three times its size) and eight half-size snapshots.
        visitor.reserve(sum(8 * 4 * plan.model.parameters for plan in plans) / 1e6)
        return [_create(visitor, order) for order in orders], sum(plan.seconds for plan in plans)

    return visitor.lab.jobs.submit(visitor.folder, make)


def resume(visitor: Visitor, run: Run) -> None:
    if run.is_training():
        raise UserError("run_busy", name=run.record.name)
    history = run.history()
    done = history.progress[-1].fraction if history.progress else 0.0
    seconds = Plan(run.record.model, run.record.training, visitor.lab.machine).seconds * (1 - done)
    visitor.lab.jobs.submit(visitor.folder, lambda: ([run], seconds))


def remembered_run(visitor: Visitor, what: str) -> Run | None:
    with suppress(UserError):
        entry = library.find(visitor, visitor.recall(what))
        return entry.run if entry.own else None
    return None


def id_of(run: Run) -> str:
    return f"own/{run.folder.name}"


def _settings(visitor: Visitor, order: Order) -> dict[str, Any]:
    settings = chosen_settings(order.settings)
    if not visitor.lab.shared:
        return settings
    return {name: value for name, value in settings.items() if name not in OWNERS_SETTINGS} | {"threads": 1}


def _create(visitor: Visitor, order: Order) -> Run:
    dataset = texts.open_dataset(visitor, order.text_id)
    base = library.find(visitor, order.base_id) if order.base_id else None
    taken = {entry.name for entry in library.entries(visitor)}
    stem = order.name or dataset.info.name.removesuffix(".txt")[:60]
    name = next(f"{stem} {n}" for n in range(1, len(taken) + 2) if f"{stem} {n}" not in taken)
    run = create_run(
        dataset.folder,
        unused_folder(visitor.folder, dataset.info.name),
        pick_device(visitor.lab.machine.device),
        preset=order.preset,
        init_from=base.source if base else None,
        name=name,
        **_settings(visitor, order),
    )
    if base:  # by the name that the visitor knows it by, not its file's
        run.write_record(replace(run.record, init_from=base.name))
    return run
