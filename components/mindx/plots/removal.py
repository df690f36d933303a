"""What removing features does to predictions."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from mindx.plots.style import COLOURS, FAINT, GRID, axes_or_new, name_rows, tidy

_CHANGE = "Mean change in prediction"


def plot_removal(curve: Mapping[int, float], kept: int, budget: float, ax: Axes | None) -> Axes:
    """`curve` maps the number of features kept to the mean change."""
    ax = axes_or_new(ax, 6, 3.6)
    ax.plot(list(curve), list(curve.values()), color=COLOURS[0], marker="o", ms=3, clip_on=False)
    ax.axhline(budget, color=FAINT, ls="--", lw=1, label="budget")
    ax.axvspan(kept, max(curve), color=COLOURS[2], alpha=0.15, lw=0, label="invariant set")
    ax.set(xlabel="Features kept, most needed first", ylabel=_CHANGE, xlim=(0, max(curve)))
    ax.set_ylim(bottom=0)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.legend(frameon=False, fontsize=9)
    tidy(ax)
    return ax


def plot_changes(table: pd.DataFrame, ax: Axes | None, tolerance: float | None = None) -> Axes:
    """`table` has the columns mean, lower and upper, and is indexed by feature and series."""
    features = list(table.index.unique(0))
    ax = axes_or_new(ax, 6, 1.4 + 0.35 * len(features))
    for number, (series, own) in enumerate(table.groupby(level=1, sort=False)):
        rows = np.arange(len(own)) + 0.3 * number - 0.15
        ax.hlines(rows, *own[["lower", "upper"]].to_numpy(float).T, color=COLOURS[number])
        ax.plot(own["mean"], rows, "os"[number], color=COLOURS[number], ms=4, label=series)
    if tolerance is not None:
        ax.axvline(tolerance, color=FAINT, ls="--", lw=1, label="tolerance")
    if features:
        ax.legend(frameon=False, fontsize=9, ncols=3, loc="lower left", bbox_to_anchor=(0, 1))
    name_rows(ax, features)
    ax.set(xlabel=f"{_CHANGE}, with 95% bounds", ylim=(len(features) - 0.4, -0.6))
    ax.grid(axis="x", color=GRID)
    tidy(ax)
    return ax
