"""The look that all figures share."""

from collections.abc import Sequence
from io import BytesIO

from matplotlib.axes import Axes
from matplotlib.figure import Figure

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
MARKERS = "os^DvPX"
INK, FAINT, GRID = "#1f2933", "#6b7480", "#e3e7eb"


def new_figure(width: float, height: float) -> Figure:
    """A figure outside pyplot, so it needs no display and is freed like any object."""
    return Figure(figsize=(width, height), layout="constrained")


def axes_or_new(ax: Axes | None, width: float, height: float) -> Axes:
    """The caller's axes, or else those of a pyplot figure, which a notebook shows."""
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.figure(figsize=(width, height), layout="constrained").add_subplot()


def name_rows(ax: Axes, names: Sequence[str]) -> None:
    ax.set_yticks(range(len(names)), names, parse_math=False)
    ax.tick_params(axis="y", length=0)


def legend(ax: Axes, *, columns: int) -> None:
    """Above the axes."""
    box = ax.legend(
        frameon=False, fontsize=9, ncols=columns, loc="lower left", bbox_to_anchor=(0, 1)
    )
    for text in box.get_texts():
        text.set_parse_math(False)


def tidy(ax: Axes) -> None:
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(FAINT)
    ax.tick_params(color=FAINT, labelcolor=INK, labelsize=9)
    ax.set_axisbelow(True)


def png(figure: Figure, *, made_up: bool = False, dpi: int = 150) -> bytes:
    if made_up:
        figure.suptitle("Made-up data", color=FAINT, fontsize=9, x=0.99, ha="right")
    image = BytesIO()
    figure.savefig(image, format="png", dpi=dpi)
    return image.getvalue()
