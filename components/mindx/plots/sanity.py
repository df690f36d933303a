"""The sanity check."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from mindx.plots.style import COLOURS, GRID, MARKERS, axes_or_new, legend, tidy


def plot_sanity(
    ceilings: Mapping[str, float | None], by_layer: pd.DataFrame, ax: Axes | None
) -> Axes:
    """`by_layer` has a mean and a std for each explainer and layer."""
    ax = axes_or_new(ax, 8, 3.8)
    for number, (name, ceiling) in enumerate(ceilings.items()):
        own, colour = by_layer.loc[name], COLOURS[number % len(COLOURS)]
        places = np.arange(len(own) + 1) + 0.5 * ((number + 0.5) / len(ceilings) - 0.5)
        means, spreads = np.array([[ceiling, *own["mean"]], [0, *own["std"]]], dtype=float)
        marker = MARKERS[number % len(MARKERS)]
        ax.errorbar(places, means, spreads, fmt=marker, ms=4, lw=1, color=colour, label=name)
    ax.axvspan(-0.5, 0.5, color=GRID, lw=0, zorder=0)
    layers = ["none (ceiling)", *own.index]
    ax.set_xticks(range(len(layers)), layers, rotation=30, ha="right", parse_math=False)
    ax.set(xlabel="Shuffled layer", ylabel="Rank correlation with the original")
    ax.set(xlim=(-0.5, len(layers) - 0.5), ylim=(min(0, ax.get_ylim()[0]), 1.05))
    ax.grid(axis="y", color=GRID)
    legend(ax, columns=4)
    tidy(ax)
    return ax
