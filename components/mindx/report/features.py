"""What a reader needs to know of each model input."""

import numpy as np
import pandas as pd

from mindx.data.cohort import Cohort
from mindx.files import without_nan

MAX_CORRELATED_VARIABLES = 60
_STAYS_PER_PASS = 1024


def feature_table(cohort: Cohort) -> pd.DataFrame:
    """By feature: its variable's label, whether it is an indicator, and whether it ever varies."""
    train = cohort.values[cohort.split == "train"].reshape(-1, len(cohort.variables))
    missing = np.isnan(train)
    varies = [np.fmax.reduce(train) > np.fmin.reduce(train), missing.any(0) & ~missing.all(0)]
    return pd.DataFrame(
        {
            "label": cohort.labels * 2,
            "is_indicator": np.repeat([False, True], len(cohort.variables)),
            "varies": np.concatenate(varies),
        },
        index=cohort.feature_names,
    )


def feature_correlations(cohort: Cohort) -> list[list[float | None]]:
    """Pearson's, over training stays and steps: the first variables' values, then indicators."""
    count, rows = len(cohort.variables), np.flatnonzero(cohort.split == "train")
    shown = np.flatnonzero(np.arange(2 * count) % count < MAX_CORRELATED_VARIABLES)
    products = np.zeros((len(shown) + 1,) * 2)
    for part in np.array_split(rows, 1 + len(rows) // _STAYS_PER_PASS):
        cells = cohort.x.numpy()[part][..., shown].reshape(-1, len(shown))
        cells = np.hstack([np.ones((len(cells), 1)), cells])
        products += cells.T @ cells
    means = products / products[0, 0]
    covariance = means[1:, 1:] - np.outer(means[0, 1:], means[0, 1:])
    spread = np.sqrt(np.where(covariance.diagonal() > 1e-12, covariance.diagonal(), np.nan))
    return [without_nan(row.round(3)) for row in covariance / np.outer(spread, spread)]
