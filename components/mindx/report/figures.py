"""A result's own plot as an image."""

from typing import Any

from mindx.plots.style import new_figure, png

_INCHES_PER_ROW = 0.21


def drawn(result: Any, *, made_up: bool) -> bytes:
    ax = result.plot(new_figure(6, 3.6).add_subplot())
    top, bottom = ax.get_ylim()[::-1]
    if bottom > top:  # A row for each feature, from the top down.
        rows = (bottom - top) * max(1, len(ax.lines) // 2 + 1)
        ax.figure.set_figheight(1.3 + _INCHES_PER_ROW * rows)
    return png(ax.figure, made_up=made_up)
