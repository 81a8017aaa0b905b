"""From what a visitor asked for to runs in the queue, within the limits."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from demo.jobs.queue import Job
from demo.server.memo import Memo
from demo.server.visitors import Visitor
from demo.store import library, texts
from nanogpt.config import DATA_SETTINGS, GPTConfig, TokenizerConfig, TrainConfig, chosen_settings, part_for
from nanogpt.pairs import pairs_in, written
from nanogpt.recipe.cost import step_seconds, tokens_read_in, training_bytes
from nanogpt.recipe.presets import make_plan, split_of
from nanogpt.runs.creation import create_run
from nanogpt.runs.folder import Run, unused_folder
from nanogpt.support.device import Machine
from nanogpt.support.errors import UserError
from nanogpt.texts.dataset import Dataset, TextInfo
from nanogpt.texts.preparing import try_run_data
from nanogpt.texts.text import Text
from nanogpt.tokenizer import Tokenizer

TRIED_CHARACTERS = 2_000_000  # a text up to this long is tokenized for the plan, which takes a second at most
LONGER = (4, 2)  # times as long, whichever is the first within the limits
EVALUATION_SECONDS = 2.0  # in shared mode, for the final loss of a model

_tried = Memo(16)


@dataclass(frozen=True)
class Order:
    """What the form says."""

    text_id: str
    preset: str = "auto"
    base_id: str | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    name: str | None = None
    characters: int | None = None  # train on only this much of the text
    folder: Path | None = None  # if it is not to be among the visitor's models
    data_of: Run | None = None  # whose copy of the text is used, since the text may have been removed


@dataclass(frozen=True)
class Plan:
    """What an order would train."""

    text: TextInfo
    model: GPTConfig
    training: TrainConfig
    seconds: float  # expected
    data_settings: dict[str, Any]
    exact: bool  # or made before the text's new tokens are known


def preview(visitor: Visitor, order: Order) -> Plan:
    """Stores nothing, and refuses what is over a limit."""
    settings, dataset = _settings(visitor, order), _dataset(visitor, order)
    base = library.open_model(visitor, library.find(visitor, order.base_id)) if order.base_id else None
    wanted = {
        name: value for name, value in (split_of(order.preset) | settings).items() if name in DATA_SETTINGS
    }
    text, exact = _text_for(visitor, dataset, wanted, base.lm.tokenizer if base else None)

    machine, limits = visitor.lab.machine, visitor.lab.limits
    model, training = make_plan(text, machine, order.preset, settings, base.config if base else None)
    plan = Plan(text, model, training, _seconds(model, training, machine), dataset.settings | wanted, exact)
    limits.check_model(model)
    limits.check("memory_mb", training_bytes(model, training, machine.device) / 1e6)
    limits.check("seconds", plan.seconds)
    return plan


def place(visitor: Visitor, *orders: Order, pausable: bool = True) -> list[Run]:
    def make() -> tuple[list[Run], float]:
        plans = [preview(visitor, order) for order in orders]
        # The best model, the state (three times its size) and eight half-size snapshots.
        visitor.reserve(sum(8 * 4 * plan.model.parameters for plan in plans) / 1e6)
        runs = [_create(visitor, order, plan) for order, plan in zip(orders, plans, strict=True)]
        return runs, sum(plan.seconds for plan in plans)

    return visitor.lab.jobs.submit(visitor.folder, Job(visitor.is_teacher, pausable), make)


def resume(visitor: Visitor, run: Run) -> None:
    if run.is_training():
        raise UserError("run_busy", name=run.record.name)
    history = run.history()
    done = history.progress[-1].fraction if history.progress else 0.0
    seconds = _seconds(run.record.model, run.record.training, visitor.lab.machine) * (1 - done)
    visitor.lab.jobs.submit(visitor.folder, Job(visitor.is_teacher), lambda: ([run], seconds))


def longer(visitor: Visitor, run: Run) -> Order:
    """The same order with more time, in which `auto` may choose a larger model.

    Where the limits allow no more, or the run was not from scratch, its model is trained further instead.
    """
    record = run.record
    unit, length = (
        ("seconds", record.training.seconds) if record.training.seconds else ("steps", record.training.steps)
    )
    assert length
    if record.chosen is not None and not record.init_from:
        own = {name: value for name, value in record.chosen.items() if name != "eval_tokens"}
        for times in LONGER:
            order = Order("", record.preset, settings=own | {unit: times * length}, data_of=run)
            with suppress(UserError):
                preview(visitor, order)
                return order
    return Order("", base_id=library.id_of(run), settings={unit: length}, data_of=run)


def _dataset(visitor: Visitor, order: Order) -> Dataset:
    return order.data_of.dataset() if order.data_of else texts.open_dataset(visitor, order.text_id)


def _seconds(model: GPTConfig, training: TrainConfig, machine: Machine) -> float:
    machine = replace(machine, threads=training.threads, precision=training.precision)
    step = step_seconds(model, training.batch_size * model.block_size, machine, training.speed_tricks)
    return training.seconds or step * (training.steps or 0)


def _settings(visitor: Visitor, order: Order) -> dict[str, Any]:
    return chosen_settings(order.settings) | ({"threads": 1} if visitor.lab.shared else {})


def _text_for(
    visitor: Visitor, dataset: Dataset, wanted: dict[str, Any], base: Tokenizer | None
) -> tuple[TextInfo, bool]:
    """The text as the run will have it, and whether that is exact: its tokens decide the model's size."""
    if not base and dataset.agrees_with(wanted):
        return dataset.info, True
    if dataset.info.characters <= TRIED_CHARACTERS:
        question: tuple[object, ...] = dataset.folder, tuple(wanted.items()), base
        return _tried(question, visitor.chore, try_run_data, dataset.folder, wanted, base), True
    tokens = TokenizerConfig(**part_for(TokenizerConfig, wanted))
    if base:
        vocabulary = dataset.tokenizer.decode(range(dataset.info.vocab_size))
        return replace(dataset.info, vocab_size=base.vocab_size + len(base.unknown(vocabulary))), True
    if tokens.tokenizer == "bpe":
        return replace(dataset.info, vocab_size=tokens.bpe_size), False
    return dataset.info, True


def _create(visitor: Visitor, order: Order, plan: Plan) -> Run:
    dataset = _dataset(visitor, order)
    base = library.find(visitor, order.base_id) if order.base_id else None
    stem = texts.shown_name(visitor, dataset.info.name).removesuffix(".txt")[:60]
    lab, settings = visitor.lab, _settings(visitor, order)
    if lab.shared:
        affordable = tokens_read_in(EVALUATION_SECONDS, plan.model, replace(lab.machine, threads=1))
        settings["eval_tokens"] = max(1024, min(affordable, plan.training.eval_tokens))
    run = visitor.chore(
        create_run,
        _excerpt(dataset, order.characters) if order.characters else dataset.folder,
        order.folder or unused_folder(visitor.folder, dataset.info.name),
        lab.machine,
        preset=order.preset,
        init_from=base.source if base else None,
        name=order.name or library.unused_name(visitor, stem, numbered=True),
        **settings,
    )
    if base:  # by the name that the visitor knows it by, not its file's
        run.write_record(replace(run.record, init_from=base.name, base_id=base.id))
    return run


def _excerpt(dataset: Dataset, characters: int) -> Text:
    if not dataset.info.pairs:
        return Text(dataset.info.name, "".join(dataset.opening(characters)))
    text = dataset.text()
    return replace(text, content=written(pairs_in(text.content[:characters])))
