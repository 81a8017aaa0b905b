"""What the notebook's parts share: IPython if it is there, the language, and figures as Plotly objects."""

import sys
from typing import TYPE_CHECKING, Any

from nanogpt.figures.style import Figure
from nanogpt.support.errors import UserError
from nanogpt.support.messages import LANGUAGES

if TYPE_CHECKING:
    from plotly import graph_objects

_chosen = {"language": "en"}


def use_language(code: str) -> None:
    """For the figures and sentences of a notebook: "en" or "zh"."""
    if code not in LANGUAGES:
        raise UserError("not_a_choice", setting="language", value=code, choices=", ".join(LANGUAGES))
    _chosen["language"] = code


def language() -> str:
    return _chosen["language"]


def ipython_display() -> Any:
    """The module IPython.display in a notebook, and None anywhere else. We never load IPython ourselves."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return sys.modules["IPython.display"] if getattr(shell, "kernel", None) else None


def plotted(figure: Figure) -> "graph_objects.Figure":
    from plotly import graph_objects

    return graph_objects.Figure(figure).update_layout(template="none")


def bundle(figure: Figure) -> dict[str, Any]:
    """A figure in the forms that this notebook's front end can show."""
    return plotted(figure)._repr_mimebundle_()
