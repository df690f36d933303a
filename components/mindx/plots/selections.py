"""One row with its selection in red: an image, a trace, a timeline or a table's values."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from numpy.typing import NDArray

from mindx.plots.style import FAINT, INK, axes_or_new, name_rows, tidy

RED = "#e02020"
_WASH = ListedColormap([(0, 0, 0, 0), (0.88, 0.12, 0.12, 0.4)])


def selection_size(layout: str, shape: Sequence[int]) -> tuple[float, float]:
    """In inches, for a row of that shape."""
    sizes = {"image": (2.6, 2.6), "signal": (3.4, 0.8 + 1.4 * min(shape[-1], 6))}
    return sizes.get(
        layout,
        (
            4.6 if layout == "series" else 3,
            0.7 + (0.135 if layout == "series" else 0.2) * min(shape[-1], 200),
        ),
    )


def plot_selection(
    x: NDArray[Any],
    mask: NDArray[np.bool_],
    layout: str,
    names: Sequence[str],
    ax: Axes | None = None,
) -> Axes:
    """`mask` has the shape of the row `x`. A series may have NaN where nothing was measured."""
    ax = axes_or_new(ax, *selection_size(layout, x.shape))
    {"image": _image, "signal": _trace, "series": _timeline, "table": _values}[layout](
        ax, x.astype(np.float64), mask, names
    )
    return ax


def _image(ax: Axes, x: NDArray[Any], mask: NDArray[Any], names: Sequence[str]) -> None:
    scaled = (x - x.min()) / (np.ptp(x) or 1)
    ax.imshow(np.moveaxis(scaled, 0, -1) if len(x) == 3 else scaled.mean(axis=0), cmap="gray")
    ax.imshow(mask.any(axis=0), cmap=_WASH, vmin=0, vmax=1, interpolation="nearest")
    _outline(ax, mask.any(axis=0))
    ax.set_axis_off()


def _trace(ax: Axes, x: NDArray[Any], mask: NDArray[Any], names: Sequence[str]) -> None:
    lanes = -1.1 * np.ptp(x) * np.arange(x.shape[1])
    ax.plot(x + lanes, color=FAINT, lw=0.8)
    ax.plot(np.where(mask, x + lanes, np.nan), color=RED, lw=2.4)
    if len(lanes) > 1:
        ax.set_yticks(lanes, names, parse_math=False)
    ax.set_xlabel("Sample", fontsize=8)
    tidy(ax)


def _timeline(ax: Axes, x: NDArray[Any], mask: NDArray[Any], names: Sequence[str]) -> None:
    steps, variables = x.shape
    ax.imshow(mask.T, cmap=_WASH, vmin=0, vmax=1, aspect="auto", interpolation="nearest")
    _outline(ax, mask.T)
    low, high = np.fmin.reduce(x), np.fmax.reduce(x)
    heights = 0.7 * (x - (low + high) / 2) / np.where(high > low, high - low, 1)
    ax.scatter(np.arange(steps).repeat(variables), np.arange(variables) - heights, 2, INK, lw=0)
    name_rows(ax, names)
    ax.set(xlim=(-0.5, steps - 0.5), ylim=(variables - 0.5, -0.5))
    ax.set_xlabel("Step. A dot is a measurement, higher if larger.", fontsize=8)
    tidy(ax)
    ax.tick_params(labelsize=6.5)


def _values(ax: Axes, x: NDArray[Any], mask: NDArray[Any], names: Sequence[str]) -> None:
    ax.barh(range(len(x)), x, color=np.where(mask, RED, "#c9ced4"))
    name_rows(ax, [f"● {name}" if own else name for name, own in zip(names, mask, strict=True)])
    ax.set_ylim(len(x) - 0.4, -0.6)
    tidy(ax)


def _outline(ax: Axes, mask: Any) -> None:
    """An edge shows the selection to readers who cannot see red."""
    padded = np.pad(mask, 1)
    row, column = np.nonzero(np.diff(padded, axis=0))
    ax.hlines(row - 0.5, column - 1.5, column - 0.5, color=RED, lw=0.8)
    row, column = np.nonzero(np.diff(padded, axis=1))
    ax.vlines(column - 0.5, row - 1.5, row - 0.5, color=RED, lw=0.8)
