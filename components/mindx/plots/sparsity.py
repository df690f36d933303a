"""Eval-X's scores against sparsity, and Real-X's selections against MIND's scores."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter, PercentFormatter
from numpy.typing import NDArray

from mindx.plots.style import (
    COLOURS,
    FAINT,
    GRID,
    INK,
    MARKERS,
    axes_or_new,
    legend,
    new_figure,
    tidy,
)

_LABELS = {
    "log_likelihood": "Log-likelihood under Eval-X",
    "auroc": "eAUROC",
    "accuracy": "eACC",
    "r2": "R² under Eval-X",
    "error": "Mean error under Eval-X",
}
_NAMED = 10


def plot_sparsity(
    lines: Mapping[str, NDArray[Any]], levels: Mapping[str, float], figure: str, ax: Axes | None
) -> Axes:
    """Each line has rows of the share kept, the figure, and the ends of its interval."""
    ax = axes_or_new(ax, 6, 4)
    for number, (name, points) in enumerate(lines.items()):
        kept, value, low, high = points.T
        colour = FAINT if name == "random" else COLOURS[number % len(COLOURS)]
        marker = MARKERS[number % len(MARKERS)]
        ax.plot(kept, value, marker=marker, ms=4, lw=1.2, color=colour, label=name)
        ax.fill_between(kept, low, high, color=colour, alpha=0.1, lw=0)
    for name, level in levels.items():
        ax.axhline(level, color=INK, lw=0.8, ls=":")
        ax.text(1.01, level, name, transform=ax.get_yaxis_transform(), va="center", fontsize=8)
    ax.set(xscale="log", xlabel="Units kept", ylabel=_LABELS[figure])
    ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    ax.xaxis.set_major_formatter(FuncFormatter(lambda share, _: f"{100 * share:g}%"))
    ax.xaxis.set_minor_formatter(NullFormatter())
    legend(ax, columns=3)
    tidy(ax)
    return ax


def rates_figure(table: pd.DataFrame) -> Figure:
    """By variable, its MIND `score` and the `rate` at which Real-X selects it."""
    figure = new_figure(8, 4.2)
    ax = figure.add_subplot(
        xlabel="MIND score, mean of value and indicator", ylabel="Selected by Real-X"
    )
    ax.scatter(table["score"], table["rate"], s=16, color=COLOURS[0], clip_on=False)
    gap, last = 0.045 * table["rate"].max(), float("inf")
    for name, (score, rate) in table[["score", "rate"]].nlargest(_NAMED, "rate").iterrows():
        if (last := min(rate, last - gap)) > 0:  # The names stand in a column, clear of each other.
            line = {"arrowstyle": "-", "color": GRID, "relpos": (0, 0.5)}
            ax.annotate(
                name,
                (score, rate),
                (1.06, last),
                va="center",
                fontsize=8,
                arrowprops=line,
                parse_math=False,
                zorder=0,
            )
    ax.set(xlim=(0, 1.04), ylim=(0, None))
    ax.yaxis.set_major_formatter(PercentFormatter(xmax=1, decimals=0))
    tidy(ax)
    return figure
