"""Scores across budgets. At one budget many gates tie at 0 or 1; the path tells them apart."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import pandas as pd
import torch

from mindx import defaults
from mindx.errors import InputError
from mindx.mind.arguments import check_shares
from mindx.mind.seeds import fit_seeds
from mindx.mind.target import Options, Target, open_target
from mindx.mind.transforms import Residual
from mindx.models.frozen import Model
from mindx.models.outputs import Output
from mindx.results import Result
from mindx.validation import validate_arguments

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False)
class BudgetPath(Result):
    """For each budget, the mean of the seeds' `gates` and its W1 on test rows."""

    feature_names: list[str]
    budgets: list[float]
    gates: list[list[float]]
    distances: list[float]

    @property
    def scores(self) -> pd.DataFrame:
        """Features by budgets."""
        index = pd.Index(self.feature_names, name="feature")
        return pd.DataFrame(np.transpose(self.gates), index, pd.Index(self.budgets, name="budget"))

    @property
    def table(self) -> pd.DataFrame:
        return self.scores.iloc[np.argsort(-np.mean(self.gates, axis=0), kind="stable")]

    def findings(self) -> list[str]:
        return ["MIND scores at each budget. A feature that stays open longer is needed more."]

    def plot(self, ax: "Axes | None" = None, *, top: int = 40) -> "Axes":
        """A grid of the `top` features' scores, on `ax` or on a new pyplot figure."""
        from mindx.plots.scores import plot_path

        return plot_path(self.table.head(top), ax)


@validate_arguments
def fit_budget_path(
    model: Model,
    x: Any,
    *,
    output: Output,
    budgets: Sequence[float] = defaults.BUDGETS,
    seeds: int = 4,
    rows_per_seed: int | None = None,
    **options: Unpack[Options],
) -> BudgetPath:
    """Fit the gates at each of `budgets`, each starting from those of the one before."""
    with open_target(model, x, output, **options) as target:
        return follow_budgets(target, budgets, seeds, rows_per_seed)


def follow_budgets(
    target: Target, budgets: Sequence[float], seeds: int, rows_per_seed: int | None
) -> BudgetPath:
    check_shares("budgets", budgets)
    if isinstance(target.train.model.transform, Residual):
        raise InputError("A budget path needs gates, and the residual transformation has none.")
    limits = {float(budget): target.limit(budget, None) for budget in sorted(budgets)}
    fits, gates = None, []
    for limit in limits.values():
        fits = fit_seeds(target, seeds, limit, rows_per_seed, start=fits)
        gates.append(fits.scores.mean(axis=0))
    distances = [target.test.distance(torch.from_numpy(own)) for own in gates]
    return BudgetPath(target.names, list(limits), np.array(gates).tolist(), distances)
