"""Turns the files that a ranking sheet saves into mean ranks, with intervals and agreement."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from mindx.data.tables import read_table
from mindx.errors import InputError
from mindx.files import StrPath, read_json
from mindx.models.metrics import Estimate, clustered_interval
from mindx.results import Result

_COLUMNS = ("sheet", "rater", "case", "panel", "rank")


@dataclass(frozen=True, repr=False)
class Ranks(Result):
    """1 is best. Intervals are 95%, over cases, for these raters.

    `agreement` is Kendall's W between the raters of a case, averaged over cases with several.
    """

    raters: int
    cases: int
    means: dict[str, Estimate]
    agreement: float | None

    @property
    def table(self) -> pd.DataFrame:
        table = pd.DataFrame(
            map(asdict, self.means.values()), pd.Index(list(self.means), name="method")
        )
        return table.rename(columns={"value": "mean rank"})

    def findings(self) -> list[str]:
        agreement = "Agreement needs two raters of one case."
        if self.agreement is not None:
            agreement = f"Their agreement, Kendall's W, is {self.agreement:.2f}; 1 is complete."
        raters = f"{self.raters} rater{'s' * (self.raters > 1)}"
        return [f"Mean ranks from {raters} on {self.cases} cases; 1 is best. {agreement}"]


def summarise_ranks(key: StrPath, files: Sequence[StrPath]) -> Ranks:
    """`key` is the sheet's ranking-key.json, and `files` are the raters' CSV files."""
    stored = read_json(Path(key))
    if not {"sheet", "cases"} <= stored.keys() or not files:
        raise InputError("Give a sheet's ranking-key.json, and at least one file of ranks.")
    methods = {
        (number, panel): method
        for number, case in enumerate(stored["cases"], start=1)
        for panel, method in case["methods"].items()
    }
    # A rater may send an early file as well as a later one.
    table = pd.concat(_read(Path(own), stored["sheet"], methods) for own in files).drop_duplicates()
    if table.duplicated(["rater", "case", "method"]).any():
        raise InputError("A rater has two different ranks for one picture. Keep their last file.")
    grid = table.pivot(index=["case", "rater"], columns="method", values="rank").rank(axis=1)
    by_case = grid.groupby("case").mean()
    if len(by_case) < 2:
        raise InputError("An interval needs ranks for at least two cases.")
    means = {
        str(name): clustered_interval(by_case[name].to_numpy(), by_case.index, 1, grid.shape[1])
        for name in by_case.mean().sort_values(kind="stable").index
    }
    each = [
        _concordance(own)
        for _, own in grid.groupby("case")
        if len(own) > 1 and own.var(axis=1).any()
    ]
    agreement = float(np.mean(each)) if each else None
    return Ranks(table["rater"].nunique(), len(by_case), means, agreement)  # type: ignore[arg-type]


def _read(file: Path, sheet: str, methods: dict[tuple[int, str], str]) -> pd.DataFrame:
    if not file.is_file():
        raise InputError(f"There is no file {file}.")
    rows = read_table(file, _COLUMNS)
    text = {name: rows.text(name).to_pandas().str.upper() for name in ("sheet", "rater", "panel")}
    if not len(rows) or (text["sheet"] != sheet).any():
        raise InputError(f"{file} has no ranks, or is from another sheet than this key's.")
    if text["rater"].isna().any():
        raise rows.error("rater", "is empty in some rows")
    table = pd.DataFrame(
        {"rater": text["rater"], "case": rows.ids("case"), "rank": rows.ids("rank")}
    )
    table["method"] = [methods.get(own) for own in zip(table["case"], text["panel"], strict=True)]
    count = len(set(methods.values()))
    if table["method"].isna().any():
        raise InputError(f"{file} names a case or a panel that the sheet does not have.")
    if not table["rank"].between(1, count).all():
        raise rows.error("rank", f"must be from 1 to {count}")
    if (table.groupby(["rater", "case"])["method"].nunique() < count).any():
        raise InputError(f"{file} has a case in which not all {count} pictures are ranked.")
    return table


def _concordance(ranks: pd.DataFrame) -> float:
    """Kendall's W, corrected for ties: the variance of the mean ranks over that of a rater's."""
    return float(ranks.mean().var() / ranks.var(axis=1).mean())
