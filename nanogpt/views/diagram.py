"""The map of a model: its parts from top to bottom, with their shapes and a bar each."""

from collections.abc import Callable
from dataclasses import dataclass

from markupsafe import Markup

from nanogpt.config import GPTConfig
from nanogpt.model import GPT
from nanogpt.support import messages
from nanogpt.views import markup
from nanogpt.views.markup import chooser, numbered, tag


@dataclass(frozen=True)
class Part:
    """A box of the map."""

    name: str
    stages: tuple[str, ...]
    module: str  # how the names of its parameters begin; * is a layer
    shape: str = ""

    def prefix(self, layer: int) -> str:
        return self.module.replace("*", str(layer)) + "."


Measure = Callable[[Part], tuple[float, str] | None]  # how full a part's bar is, and the words beside it


def parts_of(config: GPTConfig) -> dict[str, Part]:
    width, vocabulary = config.n_embd, config.vocab_size
    rotation = ("rotation",) if config.position == "rotary" else ()
    attention = ("qkv", *rotation, "score", "weights", "mix", "merge")
    parts = [
        Part("embedding", ("embedding",), "wte", f"{vocabulary} × {width}"),
        Part("position", ("position",), "wpe", f"{config.block_size} × {width}"),
        Part("ln_1", ("ln_1",), "h.*.ln_1", f"{width}"),
        Part("attention", attention, "h.*.attn", f"{config.n_head} × {config.head_size}"),
        Part("add_attention", ("add_attention",), ""),
        Part("ln_2", ("ln_2",), "h.*.ln_2", f"{width}"),
        Part("mlp", ("up", "gelu", "down"), "h.*.mlp", f"{width}→{config.mlp_ratio * width}→{width}"),
        Part("add_mlp", ("add_mlp",), ""),
        Part("ln_f", ("ln_f",), "ln_f", f"{width}"),
        Part("logits", ("logits", "softmax", "loss"), "lm_head", f"{width}→{vocabulary}"),
    ]
    has_table = config.position in ("learned", "sinusoidal")
    return {part.name: part for part in parts if has_table or part.name != "position"}


def parameter_shares(model: GPT) -> Measure:
    """A part of the block counts in all of its layers, so that the shares add up to the whole."""
    sizes = {name.removeprefix("transformer."): weight.numel() for name, weight in model.named_parameters()}

    def measure(part: Part) -> tuple[float, str] | None:
        prefixes = tuple(map(part.prefix, range(model.config.n_layer)))
        share = sum(size for name, size in sizes.items() if name.startswith(prefixes)) / sum(sizes.values())
        return (share, f"{share:.0%}" if share >= 0.01 else "<1%") if share else None

    return measure


def diagram(
    config: GPTConfig,
    language: str,
    caption: str,
    measure: Measure,
    layer: int | None = None,
    stage: str | None = None,
    with_stages: bool = False,
) -> Markup:
    """The part that holds `stage` is marked. A click picks `stage:name` or `layer:number`."""

    def say(key: str) -> str:
        return messages.say(key, language)

    def pick(name: str, pressed: bool, classes: str, *children: object) -> Markup:
        return tag("button", classes, *children, data_pick=f"stage:{name}", aria_pressed=str(pressed).lower())

    def box(part: Part) -> Markup:
        measured = measure(part)
        tied = say("part.tied") if part.name == "logits" and not config.modern else ""
        amount = [markup.progress_bar(measured[0]), tag("small", "", measured[1])] if measured else []
        cells = [tag("b", "", say(f"part.{part.name}")), tag("small", "", part.shape)]
        row = pick(
            part.stages[0], stage in part.stages, "part", *cells, *(amount or [tag("small", "tied", tied)])
        )
        inner = [
            pick(name, name == stage, "", say(f"chip.{name}")) for name in part.stages if len(part.stages) > 1
        ]
        return markup.join([row, tag("div", "chips", *inner) if inner and with_stages else None])

    boxes = {name: box(part) for name, part in parts_of(config).items()}
    loop = "" if config.without == "residuals" else "residual"
    block = [
        None if layer is None else chooser(say("inside.layer"), "layer", numbered(config.n_layer), layer),
        tag("div", loop, boxes["ln_1"], boxes["attention"], boxes["add_attention"]),
        tag("div", loop, boxes["ln_2"], boxes["mlp"], boxes["add_mlp"]),
    ]
    ends = [
        boxes["embedding"],
        boxes.get("position"),
        tag("div", "layers", *block),
        boxes["ln_f"],
        boxes["logits"],
    ]
    return markup.hint(caption) + tag("div", "diagram", *ends)
