"""Clicks on a figure, which may have changed between the click and its arrival."""

import zlib
from dataclasses import dataclass

from nanogpt.figures.style import Figure


@dataclass(frozen=True)
class Pick:
    """A bar's token or a heatmap's row, with the stamp of the figure that it was on."""

    value: int
    stamp: int


def stamp_of(*shown: object) -> int:
    return zlib.crc32(ascii(shown).encode())


def stamped(figure: Figure, stamp: int) -> Figure:
    figure["layout"]["meta"]["stamp"] = stamp
    return figure
