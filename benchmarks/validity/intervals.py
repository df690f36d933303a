"""Coverage of the 95% intervals of accuracy figures: a model's, Eval-X's and the raters'."""

from collections.abc import Iterator
from functools import cache, partial

import numpy as np
import torch
from scipy.special import expit
from scipy.stats import t
from sklearn.metrics import average_precision_score, roc_auc_score

from benchmarks.validity.bounds import SEED_COUNT, TARGET
from benchmarks.validity.rates import Rates, simulate
from mindx.models.metrics import Bootstrap, Estimate, Floats, clustered_interval
from mindx.models.tasks import Task
from mindx.realx.scores import row_terms, score_of

_POPULATION_ROWS = 1_000_000
# Patients, and the mean and standard deviation of their true logits.
CLASSIFIERS = {
    "150 patients, AUROC 0.86": (150, -2.5, 1.8),
    "600 patients, AUROC 0.86": (600, -2.5, 1.8),
    "600 patients, 2% cases": (600, -5, 1.5),
    "300 patients, AUROC 0.998": (300, 0, 25),
}


def measure_rates() -> Iterator[Rates]:
    for trial in (run_model_trial, run_evalx_trial):
        for name, setting in CLASSIFIERS.items():
            yield simulate(name, partial(trial, *setting), SEED_COUNT, **TARGET)
    yield simulate("150 patients, heavy-tailed errors", run_value_trial, SEED_COUNT, **TARGET)
    yield simulate("20 cases, ranked first in 90%", run_rank_trial, SEED_COUNT, **TARGET)


def run_model_trial(count: int, mean: float, std: float, seed: int) -> dict[str, bool]:
    logits, noisy_logits, y = _draw_logits(count, mean, std, seed)
    bootstrap, truth = Bootstrap(y, np.arange(count)), _compute_truth(mean, std)
    metrics = bootstrap.metrics(expit(logits))
    gain = bootstrap.gain("auroc", expit(logits), expit(noisy_logits))
    return {
        "AUROC": _contains(metrics["auroc"], truth["auroc"]),
        "AUPRC": _contains(metrics["auprc"], truth["auprc"]),
        "Brier": _contains(metrics["brier"], truth["brier"]),
        "Calibration error": _contains(metrics["ece"], 0),
        "AUROC difference": _contains(gain, truth["gain"]),
    }


def run_evalx_trial(count: int, mean: float, std: float, seed: int) -> dict[str, bool]:
    *both_logits, y = _draw_logits(count, mean, std, seed)
    task, patients, truth = Task([0, 1]), np.arange(count), _compute_truth(mean, std)
    terms, noisy_terms = (
        row_terms(task, torch.tensor(logits)[:, None], task.targets(y, count))
        for logits in both_logits
    )
    intervals = score_of(terms, torch.ones(1), patients).intervals
    lead = clustered_interval(terms["auroc"] - noisy_terms["auroc"], patients)
    return {
        "eAUROC": _contains(intervals["auroc"], truth["auroc"]),
        "eACC": _contains(intervals["accuracy"], truth["accuracy"]),
        "Log-likelihood": _contains(intervals["log_likelihood"], truth["log_likelihood"]),
        "eAUROC lead": _contains(lead, truth["gain"]),
    }


def run_value_trial(seed: int) -> dict[str, bool]:
    rng, errors = np.random.default_rng(seed), t(5, scale=0.5)
    predictions = rng.normal(size=150)
    y, task = predictions + errors.rvs(150, rng), Task([])
    terms = row_terms(task, torch.tensor(predictions)[:, None], task.targets(y, 150))
    intervals = score_of(terms, torch.ones(1), np.arange(150)).intervals
    return {
        "R²": _contains(intervals["r2"], 1 / (1 + errors.var())),
        "Mean error": _contains(intervals["error"], 2 * errors.expect(lb=0)),
    }


def run_rank_trial(seed: int) -> dict[str, bool]:
    ranks = np.random.default_rng(seed).choice([1.0, 2, 3], 20, p=[0.9, 0.05, 0.05])
    return {"Mean rank": _contains(clustered_interval(ranks, np.arange(20), 1, 3), 1.15)}


def _draw_logits(count: int, mean: float, std: float, seed: int) -> tuple[Floats, Floats, Floats]:
    rng = np.random.default_rng(seed)
    logits = rng.normal(mean, std, count)
    return logits, logits + rng.normal(size=count), rng.binomial(1, expit(logits))


@cache
def _compute_truth(mean: float, std: float) -> dict[str, float]:
    logits, noisy_logits, y = _draw_logits(_POPULATION_ROWS, mean, std, seed=0)
    auroc = roc_auc_score(y, logits)
    return {
        "auroc": auroc,
        "gain": auroc - roc_auc_score(y, noisy_logits),
        "auprc": average_precision_score(y, logits),
        "brier": np.mean((expit(logits) - y) ** 2),
        "accuracy": np.mean((logits > 0) == y),
        "log_likelihood": -np.mean(np.logaddexp(0, np.where(y, -logits, logits))),
    }


def _contains(interval: Estimate, value: float) -> bool:
    return bool(interval.low <= value <= interval.high)
