"""MIND scores as bars."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from mindx.plots.style import (
    COLOURS,
    FAINT,
    GRID,
    INK,
    axes_or_new,
    legend,
    name_rows,
    new_figure,
    tidy,
)

_INCHES_PER_BAR = 0.19


def plot_scores(scores: pd.DataFrame, ax: Axes | None, *, is_rho: bool = False) -> Axes:
    """One bar for each row of `scores`, which has the columns score, std and perhaps invariant."""
    ax = axes_or_new(ax, 6, 1 + _INCHES_PER_BAR * len(scores))
    _bars(ax, scores, COLOURS[0], is_rho)
    if len(rows := np.flatnonzero(scores.get("invariant", []))):
        shade = {"color": COLOURS[2], "alpha": 0.15, "lw": 0, "zorder": 0}
        ax.axhspan(rows[0] - 0.5, rows[-1] + 0.5, **shade, label="invariant set")  # type: ignore[arg-type]
        ax.legend(frameon=False, fontsize=9, loc="lower right", bbox_to_anchor=(1, 1))
    name_rows(ax, list(scores.index))
    ax.set_xlabel("ρ of the feature and its transformation" if is_rho else "MIND score")
    return ax


def plot_path(scores: pd.DataFrame, ax: Axes | None) -> Axes:
    """`scores` has a row for each feature and a column for each budget."""
    ax = axes_or_new(ax, 6, 1 + _INCHES_PER_BAR * len(scores))
    image = ax.imshow(scores, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    ax.figure.colorbar(image, label="MIND score", shrink=min(1, 12 / len(scores)))
    ax.set_xticks(range(scores.shape[1]), [f"{100 * budget:g}%" for budget in scores.columns])
    name_rows(ax, list(scores.index))
    ax.set_xlabel("Budget")
    tidy(ax)
    return ax


def variables_figure(
    tables: Mapping[str, pd.DataFrame], order: Sequence[str], colour: str
) -> Figure:
    """One row a variable: its value beside its indicator, for "gates" and for "residual".

    Each table has the columns score, std, trainings, label, is_indicator and varies.
    """
    figure = new_figure(2.4 + 3.8 * len(tables), 1.2 + _INCHES_PER_BAR * len(order))
    axes = figure.subplots(1, 2 * len(tables), squeeze=False).reshape(-1, 2)
    for pair, (transform, table) in zip(axes, tables.items(), strict=True):
        is_rho = transform == "residual"
        for is_indicator, (ax, title) in enumerate(
            zip(pair, ("Value", "Missing indicator"), strict=True)
        ):
            side = table[table["is_indicator"] == is_indicator].set_index("label").loc[list(order)]
            _bars(ax, side, colour, is_rho, alpha=0.5 if is_indicator else 0.85)
            for row in np.flatnonzero(~side["varies"]):
                ax.text(0.04, row, "never varies", va="center", fontsize=7, color=FAINT)
            ax.set_yticks([])
            ax.set_title(title, fontsize=10, loc="left", color=INK)
            ax.set_xlabel("ρ, residual network" if is_rho else "MIND score", fontsize=9, color=INK)
    name_rows(axes[0, 0], order)
    return figure


def parts_figure(
    panels: Mapping[str, Mapping[str, pd.DataFrame]], colours: Mapping[str, str]
) -> Figure:
    """For each panel and model, a table by part with the columns score, std and trainings."""
    figure = new_figure(4 * len(panels), 3.2)
    axes = figure.subplots(1, len(panels), squeeze=False, sharey=True)[0]
    for ax, (title, models) in zip(axes, panels.items(), strict=True):
        width = 0.8 / len(models)
        for number, (model, table) in enumerate(models.items()):
            places = np.arange(len(table)) - 0.4 + width * (number + 0.5)
            ax.bar(places, table["score"], 0.92 * width, color=colours[model], label=model)
            ax.plot(*_uncertainty(table, places)[::-1], **_mark(table))
        ax.set_xticks(range(len(table)), table.index)
        ax.set_xlabel(title)
        ax.grid(axis="y", color=GRID)
        tidy(ax)
    axes[0].set_ylabel("Mean MIND score")
    legend(axes[0], columns=2)
    return figure


def by_importance(tables: Sequence[pd.DataFrame]) -> list[str]:
    """The variables' labels, by their values' scores and then their indicators'."""
    means = (
        pd.concat(tables)
        .pivot_table("score", "label", "is_indicator", sort=False, dropna=False)
        .round(2)
    )
    return list(means.sort_values([False, True], ascending=False).index)


def _bars(ax: Axes, scores: pd.DataFrame, colour: str, is_rho: bool, alpha: float = 1) -> None:
    rows, lowest = np.arange(len(scores)), -1 if is_rho else 0
    ax.barh(rows, scores["score"], height=0.7, color=colour, alpha=alpha)
    marks, places = _uncertainty(scores, rows)
    ax.plot(marks.clip(lowest, 1), places, **_mark(scores), clip_on=False)
    ax.set(xlim=(1.04 * lowest, 1.04), ylim=(len(rows) - 0.4, -0.6))
    ticks = np.linspace(lowest, 1, 3)
    ax.set_xticks(ticks, [f"{tick:g}".replace("-", "−") for tick in ticks])
    ax.grid(axis="x", color=GRID)
    tidy(ax)


def _is_replicated(table: pd.DataFrame) -> bool:
    return "trainings" in table and len(table["trainings"].iloc[0]) > 1


def _uncertainty(table: pd.DataFrame, places: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Each training's score; or of a single one, the ends of the spread over seeds."""
    if _is_replicated(table):
        marks = np.array(table["trainings"].tolist())
    else:  # NaN breaks the line between two bars.
        marks = table[["score"]].to_numpy() + table[["std"]].to_numpy() * [-1, 1, np.nan]
    return marks.flatten(), places.repeat(marks.shape[1])


def _mark(table: pd.DataFrame) -> dict[str, Any]:
    return {"color": INK} | (
        {"ls": "", "marker": "o", "ms": 2} if _is_replicated(table) else {"lw": 1}
    )
