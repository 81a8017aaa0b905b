"""Named points: the forward pass hands each of its values to `record(name, x)`, and goes on with the result.

A module's output has the module's name in GPT-2: `wte`, `h.0.ln_1`, `h.0.attn`, `h.0.mlp`, `h.0`, `ln_f`,
`lm_head`. A value inside one adds a word, as `h.0.attn.q` does. docs/design.md lists them all.
"""

import re
from collections.abc import Callable, Iterable, Mapping

from torch import Tensor

Record = Callable[[str, Tensor], Tensor]
Edit = Callable[[Tensor], Tensor]


def ignore(name: str, x: Tensor) -> Tensor:
    """What `record` is, unless the caller brings a recorder."""
    return x


class Recorder:
    """Keeps and edits the values of one forward pass. It is the caller's, so the model can be shared."""

    def __init__(self, keep: tuple[str, ...] = ("",), edits: Mapping[str, Edit] | None = None) -> None:
        self.keep = keep  # how the names end; by default, in any way
        self.edits = edits or {}
        self.values: dict[str, Tensor] = {}

    def __call__(self, name: str, x: Tensor) -> Tensor:
        if name in self.edits:
            x = self.edits[name](x)
        if name.endswith(self.keep):
            self.values[name] = x
        return x

    def by_layer(self, ending: str) -> list[Tensor]:
        return [value for name, value in self.values.items() if name.endswith(ending)]


def switch_off(heads: Iterable[tuple[int, int]]) -> dict[str, Edit]:
    """Edits that zero what these (layer, head) pairs pass on."""
    by_layer: dict[int, list[int]] = {}
    for layer, head in heads:
        by_layer.setdefault(layer, []).append(head)
    return {f"h.{layer}.attn.heads": _zeroing(numbers) for layer, numbers in by_layer.items()}


def _zeroing(heads: list[int]) -> Edit:
    def edit(y: Tensor) -> Tensor:
        y = y.clone()
        y[:, heads] = 0
        return y

    return edit


def take_out(part: str, record: Record) -> Record:
    """A `record` under which the model lacks its attention or its residuals."""
    if part == "nothing":
        return record
    outputs: dict[str, Tensor] = {}

    def edited(name: str, x: Tensor) -> Tensor:
        if part == "attention" and name.endswith("attn.heads"):
            x = x * 0
        if part == "residuals" and re.fullmatch(r"h\.\d+(\.mid)?", name):
            x = outputs["last"]  # of attention or of the MLP alone, without the x that it was added to
        outputs["last"] = x = record(name, x)
        return x

    return edited
