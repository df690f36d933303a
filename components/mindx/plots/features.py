"""The bases over time, and the correlations of the features."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from numpy.typing import NDArray

from mindx.plots.style import COLOURS, GRID, INK, new_figure, tidy


def bases_figure(
    step_hours: float, trends: NDArray[Any], names: Sequence[str], period: NDArray[Any]
) -> Figure:
    """`trends` is (steps, 3), and `period` has each step's period."""
    figure = new_figure(8, 2.8)
    left, right = figure.subplots(1, 2)
    edges = step_hours * np.arange(len(period) + 1)
    for vector, name, colour, line in zip(trends.T, names, COLOURS, ("-", "--", ":"), strict=False):
        left.plot(edges[:-1] + step_hours / 2, vector, line, color=colour, label=name)
    left.legend(frameon=False, fontsize=9, ncols=3, loc="lower right", bbox_to_anchor=(1, 0.98))
    for number in range(period[-1] + 1):
        right.stairs(number + 0.7 * (period == number), edges, baseline=number, color=INK)
    right.set_yticks(range(period[-1] + 1), [f"Period {n + 1}" for n in range(period[-1] + 1)])
    for ax in (left, right):
        ax.set_xlabel("Hours since admission")
        tidy(ax)
    return figure


def correlation_figure(matrix: NDArray[Any], variables: Sequence[str]) -> Figure:
    """`matrix` has the variables' values and then their indicators."""
    side = 3.5 + 0.085 * len(matrix)
    figure = new_figure(side + 0.8, side)
    ax = figure.add_subplot()
    image = ax.imshow(matrix, cmap=colormaps["RdBu_r"].with_extremes(bad=GRID), vmin=-1, vmax=1)
    figure.colorbar(image, label="Pearson correlation", shrink=0.4)
    for axis, turn in ((ax.xaxis, 90), (ax.yaxis, 0)):
        axis.set_ticks(range(len(matrix)), [*variables] * 2, rotation=turn, parse_math=False)
    halves = [len(variables) / 2, 1.5 * len(variables)], ["Values", "Missing indicators"]
    ax.secondary_xaxis("top").set_ticks(*halves)
    ax.secondary_yaxis("right").set_ticks(*halves, rotation=270, va="center")
    for line in (ax.axhline, ax.axvline):
        line(len(variables) - 0.5, color=INK, lw=0.8)
    ax.tick_params(length=0, labelsize=6.5)
    return figure
