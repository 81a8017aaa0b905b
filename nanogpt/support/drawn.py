"""Lets a result draw itself in a notebook."""

from importlib import import_module
from typing import Any, ClassVar


class Drawn:
    """`drawn_as` names a function of notebook/drawing.py, which is loaded only once a notebook asks."""

    drawn_as: ClassVar[str]

    def _repr_mimebundle_(self, **_: Any) -> dict[str, Any]:
        return getattr(import_module("nanogpt.notebook.drawing"), self.drawn_as)(self)
