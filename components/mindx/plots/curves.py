"""Training, solver and calibration curves."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter
from numpy.typing import NDArray
from scipy.special import betaincinv

from mindx.plots.style import COLOURS, FAINT, MARKERS, new_figure, tidy

Floats = NDArray[np.float64]


def loss_figure(train_loss: Sequence[float], val_loss: Sequence[float]) -> Figure:
    figure = new_figure(5, 3.2)
    ax = figure.add_subplot(xlabel="Epoch", ylabel="Loss")
    epochs = range(1, len(train_loss) + 1)
    ax.plot(epochs, train_loss, ".-", color=COLOURS[0], label="Training")
    ax.plot(epochs, val_loss, ".--", color=COLOURS[1], label="Validation")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.legend(frameon=False)
    tidy(ax)
    return figure


def trace_figure(trace: Floats) -> Figure:
    """One line a seed, from a trace of shape (seeds, rounds, 2)."""
    figure = new_figure(8, 3.2)
    for number, label in enumerate(("W1 / budget", "Penalty")):
        ax = figure.add_subplot(1, 2, number + 1, xlabel="Round", ylabel=label)
        ax.plot(trace[..., number].T, color=COLOURS[0], alpha=0.5, lw=1)
        tidy(ax)
    return figure


def calibration_figure(models: Mapping[str, tuple[Floats, Floats, Floats]]) -> Figure:
    """By model, bins of (mean predicted risk, deaths, stays), with exact 95% intervals."""
    figure = new_figure(5, 4.2)
    ax = figure.add_subplot(xlabel="Predicted risk", ylabel="Observed share")
    ax.axline((0, 0), slope=1, color=FAINT, lw=1, ls=":")
    for (name, bins), colour, marker in zip(models.items(), COLOURS, MARKERS, strict=False):
        risk, deaths, stays = bins
        low = np.nan_to_num(betaincinv(deaths, stays - deaths + 1, 0.025), nan=0)
        high = np.nan_to_num(betaincinv(deaths + 1, stays - deaths, 0.975), nan=1)
        ax.vlines(risk, low, high, color=colour, lw=1, alpha=0.6)
        ax.plot(risk, deaths / stays, marker=marker, ms=4, lw=1, color=colour, label=name)
    if not any(len(risk) for risk, _, _ in models.values()):
        ax.text(0.5, 0.5, "Too few test stays to show", ha="center", transform=ax.transAxes)
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(PercentFormatter(xmax=1, decimals=0))
    ax.set(xlim=(0, None), ylim=(0, None))
    ax.legend(frameon=False, fontsize=9, loc="upper left")
    tidy(ax)
    return figure
