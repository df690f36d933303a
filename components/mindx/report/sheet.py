"""A blind ranking sheet for clinicians: one offline page, and a key that is kept from them."""

import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from string import ascii_uppercase
from typing import Any

import numpy as np

from mindx.errors import InputError
from mindx.files import StrPath, whole_folder, write_json
from mindx.mind.arguments import whole_number
from mindx.plots.selections import plot_selection, selection_size
from mindx.plots.style import new_figure, png
from mindx.realx.units import Layout, find_layout
from mindx.report.templates import render
from mindx.validation import validate_arguments

SHEET, KEY = "ranking-sheet.html", "ranking-key.json"


@validate_arguments
def write_ranking_sheet(
    folder: StrPath,
    x: Any,
    masks: Mapping[str, Any],
    *,
    cases: int = 20,
    captions: Sequence[str] | None = None,
    layout: Layout | None = None,
    feature_names: Sequence[str] | None = None,
    made_up: bool = False,
    seed: int = 0,
) -> Path:
    """Write the page and its key for `cases` random rows, and return the page's path.

    `masks` are by method, each in the shape of `x`. `captions` has a line of text for each row.
    The page shows patients' data: share it only as you would share that.
    """
    rows, by_method = np.asarray(x), {str(name): np.asarray(own) for name, own in masks.items()}
    if not 2 <= len(by_method) <= len(ascii_uppercase):
        raise InputError(f"A ranking needs 2 to 26 methods, not {len(by_method)}.")
    if any(own.shape != rows.shape or own.dtype != bool for own in by_method.values()):
        raise InputError(f"Each mask must be true or false, in the shape of x, {rows.shape}.")
    if captions is not None and len(captions) != len(rows):
        raise InputError(f"There are {len(captions):,} captions for {len(rows):,} rows.")
    rng, layout = np.random.default_rng(seed), find_layout(rows.shape[1:], layout)
    shown, key, digest = [], [], hashlib.sha256()
    for row in rng.permutation(len(rows))[: whole_number("cases", cases)].tolist():
        order = dict(zip(ascii_uppercase, rng.permutation(list(by_method)).tolist(), strict=False))
        pictures = {
            letter: selection_picture(
                rows[row], by_method[name][row], layout, feature_names, made_up
            )
            for letter, name in order.items()
        }
        shown.append({"caption": "" if captions is None else captions[row], "pictures": pictures})
        key.append({"row": row, "methods": order})
        digest.update(b"".join([*pictures.values(), repr(order).encode()]))
    # Letters, so that a spreadsheet leaves it alone.
    sheet = "".join(ascii_uppercase[own % 26] for own in digest.digest()[:10])
    with whole_folder(folder, replaces=(SHEET, KEY)) as draft:
        page = render(
            "sheet.html", sheet=sheet, cases=shown, layout=layout, settings={"name": "Ranking"}
        )
        (draft / SHEET).write_text(page, encoding="utf-8")
        write_json(draft / KEY, {"sheet": sheet, "cases": key})
    return Path(folder) / SHEET


def selection_picture(
    x: Any, mask: Any, layout: Layout, names: Sequence[str] | None, made_up: bool
) -> bytes:
    figure = new_figure(*selection_size(layout, x.shape))
    names = [f"x{n}" for n in range(x.shape[-1])] if names is None else names
    plot_selection(x, mask, layout, names, figure.add_subplot())
    return png(figure, made_up=made_up, dpi=110)
