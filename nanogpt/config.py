"""Every setting, defined once with its default and its range. Flags and form fields follow these."""

import math
from dataclasses import Field, dataclass, field, fields
from numbers import Integral, Real
from typing import Any

from nanogpt.support.errors import UserError

PRESETS = ("auto", "tutorial", "tutorial-large", "toy", "reference")
DEFAULT_SECONDS = 60
FINAL_TOKENS = 200_000


def number(default: float | None, low: float, high: float, kind: type | None = None) -> Any:
    return field(default=default, metadata={"kind": kind or type(default), "range": (low, high)})


def choice(default: str | None, *choices: str) -> Any:
    return field(default=default, metadata={"kind": str, "choices": choices})


def switch(default: bool) -> Any:
    return field(default=default, metadata={"kind": bool})


def checked(setting: Field[Any], value: Any) -> Any:
    """The value as the setting's own type, or an error that says what is allowed."""
    kind = setting.metadata["kind"]
    if value is None and setting.default is None:
        return None
    if "range" not in setting.metadata:
        choices = setting.metadata.get("choices", (True, False))
        if value not in choices:
            listed = ", ".join(map(str, choices))
            raise UserError("not_a_choice", setting=setting.name, value=str(value), choices=listed)
        return kind(value)
    low, high = setting.metadata["range"]
    if not isinstance(value, Real) or not low <= value <= high:
        raise UserError("out_of_range", setting=setting.name, value=str(value), low=low, high=high)
    if kind is int and not isinstance(value, Integral) and value != math.floor(value):
        raise UserError("not_whole", setting=setting.name, value=str(value))
    return kind(value)


@dataclass(frozen=True)
class Settings:
    """A group of settings, each checked against its range as the group is made."""

    def __post_init__(self) -> None:
        for setting in fields(self):
            object.__setattr__(self, setting.name, checked(setting, getattr(self, setting.name)))


# Each architecture, with the position encoding that it uses unless told otherwise.
ARCHITECTURES = {"classic": "learned", "modern": "rotary"}


@dataclass(frozen=True)
class GPTConfig(Settings):
    """The shape of a model. The defaults are the tutorials'."""

    vocab_size: int = number(65, 1, 1_200_000)
    architecture: str = choice("classic", *ARCHITECTURES)
    n_layer: int = number(4, 1, 96)
    n_head: int = number(4, 1, 128)
    n_embd: int = number(128, 2, 8192)
    block_size: int = number(256, 1, 8192)
    mlp_ratio: int = number(4, 1, 8)
    position: str = choice(None, "learned", "sinusoidal", "rotary", "none")
    activation: str = choice("gelu", "gelu", "gelu_tanh")
    dropout: float = number(0.0, 0, 0.9)
    bias: bool = switch(False)
    causal_mask: bool = switch(True)
    without: str = choice("nothing", "nothing", "attention", "residuals")  # see recorder.take_out

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.position is None:
            object.__setattr__(self, "position", ARCHITECTURES[self.architecture])
        if self.n_embd % self.n_head:
            raise UserError("heads_do_not_divide", n_embd=self.n_embd, n_head=self.n_head)
        if self.position == "rotary" and self.head_size % 2:
            raise UserError("odd_head_size", head_size=self.head_size)

    @property
    def modern(self) -> bool:
        return self.architecture == "modern"

    @property
    def head_size(self) -> int:
        return self.n_embd // self.n_head

    @property
    def parameters(self) -> int:
        """How many numbers the model learns, known without building it."""
        width = self.n_embd
        hidden = self.mlp_ratio * width

        def linear(inputs: int, outputs: int, bias: bool) -> int:
            return inputs * outputs + (outputs if bias else 0)

        norm = 2 * width if self.bias else width
        attention = linear(width, 3 * width, self.bias or self.modern) + linear(width, width, self.bias)
        mlp = linear(width, hidden, self.bias) + linear(hidden, width, self.bias)
        tokens = self.vocab_size * width
        positions = self.block_size * width if self.position == "learned" else 0
        head = linear(width, self.vocab_size, bias=True) if self.modern else 0  # a tied head adds nothing
        return tokens + positions + self.n_layer * (2 * norm + attention + mlp) + norm + head

    @property
    def large(self) -> bool:
        """Nearer to GPT-2 than to a classroom model: writing with it, or saving it, takes real time."""
        return self.parameters > 20_000_000


@dataclass(frozen=True)
class TrainConfig(Settings):
    """How a model is trained. The run ends at `steps` or `seconds`, whichever comes first."""

    steps: int | None = number(None, 1, 10**9, int)
    seconds: float | None = number(None, 0.1, 10**7, float)
    batch_size: int = number(16, 1, 65_536)
    accumulation: int = number(1, 1, 1024)
    optimizer: str = choice("adamw", "adamw", "muon", "plain")
    learning_rate: float = number(1e-3, 1e-9, 1e9)
    schedule: str = choice("cosine", "cosine", "linear", "constant")
    warmup_steps: int = number(0, 0, 10**8)
    weight_decay: float = number(0.1, 0, 100)
    beta2: float = number(0.95, 0, 0.9999)
    grad_clip: float = number(1.0, 0, 1000)
    head_start: bool = switch(False)
    speed_tricks: bool = switch(False)  # see runs/tricks.py
    eval_tokens: int = number(FINAL_TOKENS, 1024, 10**12)  # the most that the final loss reads
    seed: int = number(1337, 0, 2**63 - 1)
    precision: str = choice("float32", "float32", "bfloat16", "float16")
    threads: int = number(1, 1, 1024)
    compile: bool = switch(False)


@dataclass(frozen=True)
class TokenizerConfig(Settings):
    """What a token is."""

    tokenizer: str = choice("char", "char", "bpe")
    bpe_size: int = number(1024, 257, 65_536)


@dataclass(frozen=True)
class SplitConfig(Settings):
    """Which tenth of the text validates, and whether a sorted list is shuffled first."""

    split: str = choice("spread", "spread", "last")
    shuffle: bool = switch(True)


@dataclass(frozen=True)
class SamplingConfig(Settings):
    """How a model writes."""

    max_new_tokens: int = number(300, 0, 10**7)
    temperature: float = number(0.8, 0, 1000)
    top_k: int = number(40, 0, 10**9)  # 0: no limit
    top_p: float = number(1.0, 0, 1)
    seed: int | None = number(None, 0, 2**63 - 1, int)


DATA_SETTINGS = {setting.name: setting for setting in fields(TokenizerConfig) + fields(SplitConfig)}
# What a user may set on a new run. The vocabulary's size follows from the text.
RUN_SETTINGS = DATA_SETTINGS | {
    setting.name: setting
    for setting in fields(GPTConfig) + fields(TrainConfig)
    if setting.name != "vocab_size"
}


def chosen_settings(settings: dict[str, Any], known: dict[str, Field[Any]] = RUN_SETTINGS) -> dict[str, Any]:
    """The settings that were really given, each checked."""
    for name in settings:
        if name not in known:
            raise UserError("unknown_setting", name=name)
    given = {name: value for name, value in settings.items() if value is not None}
    if "steps" in given and "seconds" in given:
        raise UserError("steps_and_seconds")
    return {name: checked(known[name], value) for name, value in given.items()}


def part_for(group: type[Settings], settings: dict[str, Any]) -> dict[str, Any]:
    return {setting.name: settings[setting.name] for setting in fields(group) if setting.name in settings}
