"""The yardstick for a network: a logistic regression on summaries of each series."""

import numpy as np
from numpy.typing import NDArray
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from mindx.data.cohort import Cohort
from mindx.data.splits import rows_by_split

PENALTY_GRID = (0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0)


def summarise(values: NDArray[np.float32]) -> NDArray[np.float64]:
    """Each variable's first, last, lowest, highest and mean value, and its number of values."""
    observed = ~np.isnan(values)
    count = observed.sum(axis=1)
    steps = [observed.argmax(axis=1), values.shape[1] - 1 - observed[:, ::-1].argmax(axis=1)]
    ends = [np.take_along_axis(values, step[:, None], axis=1)[:, 0] for step in steps]
    extremes = [np.fmin.reduce(values, axis=1), np.fmax.reduce(values, axis=1)]
    mean = np.sum(values, axis=1, where=observed) / np.where(count, count, np.nan)
    return np.hstack([*ends, *extremes, mean, count])


def logistic_risk(cohort: Cohort) -> NDArray[np.float64]:
    """Risk for the test rows, fitted on training rows with the penalty chosen on validation."""
    train, val, test = rows_by_split(cohort.split)
    summaries = summarise(cohort.values)
    prepare = make_pipeline(SimpleImputer(keep_empty_features=True), StandardScaler())
    features = prepare.fit(summaries[train]).transform(summaries)
    fits = [
        LogisticRegression(C=c, max_iter=1000).fit(features[train], cohort.y[train])
        for c in PENALTY_GRID
    ]
    chosen = min(
        fits,
        key=lambda fit: log_loss(cohort.y[val], fit.predict_proba(features[val]), labels=[0, 1]),
    )
    return np.asarray(chosen.predict_proba(features[test])[:, 1])
