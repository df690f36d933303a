"""The invariant set's claim within subgroups, and features that only a subgroup depends on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise, product
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray

from mindx.data.subgroups import as_text
from mindx.errors import InputError
from mindx.limits import MAX_SUBGROUP_LEVELS, MIN_PATIENTS
from mindx.mind.bounds import ALPHA, adjust_p_values, compute_p_value
from mindx.mind.change import Change, Removal, measure_removal
from mindx.mind.gated import GatedRows
from mindx.mind.ranking import LinearRows
from mindx.mind.target import Target

MAX_SUSPECTS = 32
_MOST_NUMBERS_AS_LEVELS = 10
_SCREENED_CELLS = 1 << 22


@dataclass(frozen=True)
class SubgroupChange:
    """The change from removing `feature` alone or, if that is None, the whole invariant set.

    `p_value` tests for a mean over the budget, with Holm's correction for all such tests.
    """

    column: str
    level: str
    feature: str | None
    change: Change
    p_value: float | None = None

    def is_over_budget(self, max_distance: float) -> bool:
        if self.p_value is None:  # Format version 1 stored only the bounds.
            return (self.change.lower or 0) > max_distance
        return self.p_value < ALPHA


def as_levels(subgroups: Any, rows: int) -> pd.DataFrame:
    """Each column as text. A column of many numbers becomes its quartiles."""
    given = (
        {subgroups.name or "group": subgroups} if isinstance(subgroups, pd.Series) else subgroups
    )
    if not hasattr(given, "items"):
        raise InputError("subgroups must be a DataFrame, or a dict of columns by name.")
    levels = pd.DataFrame(index=range(rows))
    for name, values in given.items():
        if np.shape(values) != (rows,):
            raise InputError(f"subgroups[{name!r}] has shape {np.shape(values)}, not ({rows},).")
        column = pd.Series(values).reset_index(drop=True)
        if pd.api.types.is_numeric_dtype(column) and column.nunique() > _MOST_NUMBERS_AS_LEVELS:
            column = _quartiles(column)
        if column.nunique() > MAX_SUBGROUP_LEVELS:
            raise InputError(
                f"subgroups[{name!r}] has over {MAX_SUBGROUP_LEVELS} levels. Is it an id?"
            )
        levels[str(name)] = as_text(column)
    return levels


def check_subgroups(
    target: Target,
    levels: pd.DataFrame,
    invariant: Sequence[int],
    joint: Removal,
    limit: float,
    threshold: float | None,
) -> list[SubgroupChange]:
    """Every subgroup's claim, then each feature whose removal alone is over `limit` in one."""
    members = {
        subgroup: rows
        for subgroup, rows in _members(levels, target.test)
        if len(np.unique(target.test.patients[rows])) >= MIN_PATIENTS
    }
    removals: dict[str | None, Removal] = {None: joint}
    for index in _suspects(target.val, levels, invariant) if members else ():
        removals[target.names[index]] = measure_removal(target.test, [index], threshold)
    tests = list(product(removals, members))
    samples = (removals[feature].compute_sample(members[subgroup]) for feature, subgroup in tests)
    p_values = adjust_p_values(np.array([compute_p_value(sample, limit) for sample in samples]))
    return [
        SubgroupChange(
            *subgroup,
            feature,
            removals[feature].summarize(target.max_change, members[subgroup]),
            float(p_value),
        )
        for (feature, subgroup), p_value in zip(tests, p_values, strict=True)
        if feature is None or p_value < ALPHA
    ]


def _members(
    levels: pd.DataFrame, split: GatedRows
) -> Iterator[tuple[tuple[str, str], NDArray[np.intp]]]:
    own = levels.iloc[split.rows.numpy()]
    for column in own:
        for level, places in own.groupby(column).indices.items():
            yield (column, level), places


def _suspects(val: GatedRows, levels: pd.DataFrame, invariant: Sequence[int]) -> Sequence[int]:
    """Each takes a pass, so of many features, those whose gradient is largest in some subgroup."""
    if len(invariant) <= MAX_SUSPECTS:
        return invariant
    members = [places for _, places in _members(levels, val)]
    shares = torch.zeros(len(val), len(members))
    for number, places in enumerate(members):
        shares[places, number] = 1 / len(places)
    gates, features = val.gates(), torch.tensor(invariant)
    means = torch.zeros(len(features), len(members))
    for chosen in torch.arange(len(val)).split(max(1, _SCREENED_CELLS // len(gates))):
        means += LinearRows(val, gates, chosen).changes(features).float().cpu() @ shares[chosen]
    return features[means.amax(dim=1).argsort(descending=True, stable=True)[:MAX_SUSPECTS]].tolist()


def _quartiles(column: pd.Series) -> pd.Series:
    # The outer edges are left open, as an extreme is one patient's value.
    edges = np.unique(column.quantile([0.25, 0.5, 0.75]))
    inner = [f"{low:g} to {high:g}" for low, high in pairwise(edges)]
    names = [f"up to {edges[0]:g}", *inner, f"over {edges[-1]:g}"]
    return pd.cut(column, [-np.inf, *edges, np.inf], labels=names, ordered=False)
