"""The commands: prepare, train, generate, evaluate, export and import."""

import inspect
import json
import os
import signal
import sys
import warnings
from collections.abc import Callable, Iterable
from dataclasses import Field, asdict, fields
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

import nanogpt
from nanogpt.cli.terminal import Interrupts, printable, quoted, run_app, waiting, warn
from nanogpt.config import DATA_SETTINGS, PRESETS, RUN_SETTINGS, SamplingConfig
from nanogpt.support.errors import UserError
from nanogpt.support.messages import say

if TYPE_CHECKING:
    from nanogpt.texts.dataset import TextInfo

app = typer.Typer(
    help="Train a GPT on your own text, and write with it.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

TEXT_HELP = "Text files or folders of them, a prepared folder, or a built-in name, such as tang or addition."
Text = Annotated[list[str] | None, Argument(help=f"{TEXT_HELP} Default: ./input.txt, or else shakespeare.")]
Model = Annotated[str, Argument(help="A run folder, a model file, a built-in model, or a GPT-2 on the Hub.")]
Encoding = Annotated[str | None, Option(help="The text's encoding, such as gb18030. Default: detected.")]
Column = Annotated[
    str | None, Option(help="The field of CSV or JSON Lines that is the text; A+B for pairs; * for all.")
]
Separator = Annotated[str | None, Option(help="Read each line as a question, this, and its answer.")]
Device = Annotated[str, Option(help="auto, cpu, cuda or mps.")]
Json = Annotated[bool, Option("--json", help="Print JSON lines.")]


def with_flags(settings: Iterable[Field[Any]]) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command a flag for each setting, in place of its **settings."""

    def flag(setting: Field[Any]) -> inspect.Parameter:
        choices = ", ".join(setting.metadata.get("choices", ()))
        option = Option(
            help=say(f"setting.{setting.name}.help") + (f" One of: {choices}." if choices else "")
        )
        kind = Annotated[setting.metadata["kind"] | None, option]  # type: ignore[name-defined]
        return inspect.Parameter(setting.name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind)

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        own = [p for p in inspect.signature(command).parameters.values() if p.kind != p.VAR_KEYWORD]
        command.__signature__ = inspect.Signature([*own, *map(flag, settings)])  # type: ignore[attr-defined]
        return command

    return decorate


def given(settings: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if value is not None}


def note_unknown(characters: str) -> None:
    if characters:
        warn(say("note.unknown", characters=repr(characters[:200])))


def print_notes(text: "TextInfo") -> None:
    from nanogpt.texts.notes import notes_on

    for note in notes_on(text):
        warn(note)
    if text.likely_separator:
        warn(say("cli.separator", separator=quoted(text.likely_separator.replace("\t", "\\t"))))
    if text.shuffled:
        warn(say("cli.no_shuffle"))


def read_prompt(file: str, encoding: str | None) -> str:
    from nanogpt.texts.decoding import decode

    raw = sys.stdin.buffer.read() if file == "-" else Path(file).read_bytes()
    return decode(raw, file, encoding)[0]


@app.command()
@with_flags(DATA_SETTINGS.values())
def prepare(
    text: Text = None,
    out: Annotated[Path, Option(help="The folder for the token files.")] = Path("data"),
    encoding: Encoding = None,
    column: Column = None,
    separator: Separator = None,
    as_json: Json = False,
    **settings: Any,
) -> None:
    """Turn a text into train.bin, val.bin and a vocabulary."""
    with waiting(say("cli.reading")):
        info = nanogpt.prepare(text or None, out, encoding, column, separator, **settings).info
    print_notes(info)
    if as_json:
        print(json.dumps(asdict(info)))
    else:
        print(printable(say("cli.prepared_pairs" if info.pairs else "cli.prepared", out=out, **vars(info))))


@app.command()
@with_flags(RUN_SETTINGS.values())
def train(
    text: Text = None,
    out: Annotated[Path | None, Option(help="The run folder. Default: a new one under ./runs.")] = None,
    preset: Annotated[str | None, Option(help=f"One of: {', '.join(PRESETS)}.")] = None,
    resume: Annotated[bool, Option("--resume", help="Go on with the run in --out.")] = False,
    init_from: Annotated[str | None, Option(help="Fine-tune this model.")] = None,
    encoding: Encoding = None,
    column: Column = None,
    separator: Separator = None,
    device: Device = "auto",
    as_json: Json = False,
    **settings: Any,
) -> None:
    """Train a model. Ctrl-C stops and saves."""
    from nanogpt.cli.progress import print_json, show_progress
    from nanogpt.runs.events import Event, Started
    from nanogpt.runs.folder import Run
    from nanogpt.support.device import unsupported_gpu
    from nanogpt.texts.notes import note_on_context

    if device == "auto" and (card := unsupported_gpu()):
        warn(say("note.unsupported_gpu", card=card))
    interrupts = Interrupts(signal.SIGTERM)

    def listen(event: Event) -> Event:
        # Only once there is a run to save: until then, Ctrl-C should simply end the program.
        if isinstance(event, Started):
            interrupts.catch()
            record = Run(event.run).record
            print_notes(record.text)
            if note := note_on_context(record.text, settings["block_size"] or 0, record.model.block_size):
                warn(note)
        return event

    rank = int(os.environ.get("RANK", 0))
    if rank:  # torchrun's other processes get the signal, but no events
        interrupts.catch()
    reading = {"encoding": encoding, "column": column, "separator": separator}
    options = given(settings | reading | {"preset": preset, "init_from": init_from})
    events = nanogpt.train(
        text or None, out, resume=resume, device=device, should_stop=interrupts.came, **options
    )
    with waiting(say("cli.reading"), shown=not rank and not init_from):  # a download has a bar of its own
        first = list(islice(events, 1))
    ending = (print_json if as_json else show_progress)(map(listen, chain(first, events)))
    if ending and ending.reason == "diverged":
        raise UserError("diverged", step=ending.step, best_step=ending.best_step)


@app.command()
@with_flags(fields(SamplingConfig))
def generate(
    model: Model,
    prompt: Annotated[str, Option(help="The text to continue.")] = "",
    prompt_file: Annotated[
        str | None, Option(help="Read the prompt from this file; - is standard input.")
    ] = None,
    stop: Annotated[str, Option(help="End before this text; \\n is a line break.")] = "",
    num_samples: Annotated[int, Option(min=1, help="Write this many, each with the next seed.")] = 1,
    encoding: Encoding = None,
    device: Device = "auto",
    **settings: Any,
) -> None:
    """Print the prompt and the model's continuation of it, or a question and its answer."""
    from nanogpt.cli.writing import print_samples

    SamplingConfig(**given(settings))  # a mistake should not wait for the model to load
    if prompt_file is not None:
        if prompt:
            raise UserError("two_prompts")
        prompt = read_prompt(prompt_file, encoding)
    language_model = nanogpt.load(model, device)
    note_unknown(language_model.read(prompt).unknown)
    if not language_model.model.config.causal_mask:
        warn(say("note.unmasked"))
    print_samples(language_model, model, prompt, stop, num_samples, given(settings))


@app.command()
def evaluate(
    model: Model,
    text: Annotated[list[str], Argument(help=TEXT_HELP)],
    encoding: Encoding = None,
    column: Column = None,
    separator: Separator = None,
    device: Device = "auto",
    as_json: Json = False,
) -> None:
    """Measure a model's loss on the whole of a text, or its accuracy on pairs."""
    language_model = nanogpt.load(model, device)
    with waiting(say("cli.scoring")) as progress:
        score = language_model.evaluate(text, encoding, column, separator, progress)
    if score.damaged:
        warn(say("note.damaged", damaged=score.damaged))
    note_unknown(score.unknown)
    if score.unknown and score.pairs:
        warn(say("cli.unspellable"))
    keys = ["cli.evaluated"] if score.accuracy is None else ["cli.accuracy", "cli.evaluated"]
    print(json.dumps(asdict(score)) if as_json else "; ".join(say(key, **asdict(score)) for key in keys))


@app.command()
def export(model: Model, out: Annotated[Path, Option(help="A new or empty folder.")]) -> None:
    """Write a classic model as a folder that `transformers` loads."""
    nanogpt.export(model, out)
    print(printable(say("cli.exported", out=out)))


@app.command("import")
def import_checkpoint(
    checkpoint: Annotated[Path, Argument(help="nanoGPT's ckpt.pt, or a tutorial's saved state dict.")],
    out: Annotated[Path, Option(help="The model file to write, such as mine.safetensors.")],
    text: Annotated[str | None, Option(help="The text that it was trained on, for its vocabulary.")] = None,
    n_head: Annotated[int | None, Option(min=1, help="Its heads, which only ckpt.pt stores.")] = None,
    encoding: Encoding = None,
) -> None:
    """Turn a checkpoint that torch.save wrote into a model file."""
    with warnings.catch_warnings(record=True) as notes:
        lm = nanogpt.import_checkpoint(checkpoint, out, None if text is None else [text], n_head, encoding)
    for note in notes:
        warn(str(note.message))
    config = lm.model.config
    print(say("train.plan", parameters=config.parameters, **vars(config)))
    print(printable(say("cli.exported", out=out)))


def main() -> None:
    run_app(app, "nanogpt")
