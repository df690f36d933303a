"""How often `must_ignore` passes, beside how often two common importance measures miss."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import torch
from captum.attr import IntegratedGradients
from sklearn.dummy import DummyClassifier
from sklearn.inspection import permutation_importance
from torch.nn.functional import binary_cross_entropy_with_logits

import mindx
from benchmarks.validity import scenarios
from benchmarks.validity.rates import Rates, simulate
from benchmarks.validity.scenarios import Scenario

SEED_COUNT = 120
_ATTRIBUTED_ROWS, _MIN_ATTRIBUTION_FRACTION = 2000, 0.01

TABLE_EFFECTS = {
    "OR 20 for a fifth of patients, who have 1 row to the others' 200": scenarios.plant_short_stays,
    "OR 20 in a 0.2% subgroup; 5,000 test patients": scenarios.plant_subgroup,
    "The median of 3 copies": scenarios.plant_median,
    "12 small copies": scenarios.plant_small_copies,
    "Logit +6 in the top 1%; 100 test patients": partial(scenarios.plant_tail, 0.01, 100),
    "The top 0.2%; 300 test patients": partial(scenarios.plant_tail, 0.002, 300),
    "The top 0.05%; 5,000 test patients": partial(scenarios.plant_tail, 0.0005, 5000),
    "A 0.5% flag triples low-risk odds": partial(scenarios.plant_low_risk_flag, 0.005),
    "A 1% flag triples low-risk odds": partial(scenarios.plant_low_risk_flag, 0.01),
    "A 0.3% flag doubles the odds": partial(scenarios.plant_flag, 0.003, 2),
    "The reference level of a used one-hot": scenarios.plant_reference_level,
}
OTHER_EFFECTS = {
    "A value, +6 in the top 0.2%": partial(scenarios.plant_tail, 0.002, 300, "value"),
    "Two labels that both shift": partial(scenarios.plant_labels, 1.5),
    "A 1% flag doubles a rare class's odds": partial(scenarios.plant_class, 0.7),
    "A spike in padded series": partial(scenarios.plant_spike, 2),
    "A token in 0.6% of rows, OR 1.6": partial(scenarios.plant_token, 0.5),
}
NO_EFFECTS = {
    "Unused; 299 patients": partial(scenarios.plant_nothing, 299),
    "Unused; 20,000 patients": partial(scenarios.plant_nothing, 20_000),
    "Unused; 299 patients at a median risk of 0.2%": partial(
        scenarios.plant_nothing, 299, intercept=-4.5
    ),
    "Unused by a value; 299 patients": partial(scenarios.plant_nothing, 299, "value"),
    "Unused by two labels": partial(scenarios.plant_labels, 0),
    "Unused by three classes": partial(scenarios.plant_class, 0),
    "Unused in padded series": partial(scenarios.plant_spike, 0),
    "An unused token": partial(scenarios.plant_token, 0),
}


def measure_rates() -> Iterator[Rates]:
    for name, plant in TABLE_EFFECTS.items():
        yield simulate(name, partial(run_trial, plant, has_peers=True), SEED_COUNT, at_most=0.01)
    for name, plant in OTHER_EFFECTS.items():
        yield simulate(name, partial(run_trial, plant), SEED_COUNT, at_most=0.01)
    for name, plant in NO_EFFECTS.items():
        yield simulate(name, partial(run_trial, plant), SEED_COUNT, at_least=1)


def run_trial(plant: Callable[[], Scenario], seed: int, has_peers: bool = False) -> dict[str, bool]:
    if not (scenario := plant()).is_present:
        return {}
    options = {"output": "logit", "seed": seed, "batch_size": 8192} | scenario.options
    names = [f"x{index}" for index in scenario.features]
    rules = mindx.check_rules(scenario.model, scenario.x, must_ignore=names, **options)
    outcome = {"mindx passes": bool(rules)}
    if has_peers:
        outcome["Permutation importance flags"] = is_flagged_by_permutation(scenario, seed)
        outcome["Mean attribution flags"] = is_flagged_by_attribution(scenario)
    return outcome


@torch.no_grad()
def is_flagged_by_permutation(scenario: Scenario, seed: int) -> bool:
    """On all rows, with labels drawn from the model: is a mean over two standard deviations?"""

    def score(_: Any, x: Any, y: Any) -> float:
        logits = scenario.model(torch.from_numpy(x)).double()
        return -binary_cross_entropy_with_logits(logits, torch.from_numpy(y)).item()

    y = scenario.model(scenario.x).sigmoid().bernoulli().double().numpy()
    result = permutation_importance(
        DummyClassifier(), scenario.x.numpy(), y, scoring=score, n_repeats=10, random_state=seed
    )
    is_flagged = result.importances_mean > 2 * result.importances_std
    return bool(np.any(is_flagged[list(scenario.features)]))


def is_flagged_by_attribution(scenario: Scenario) -> bool:
    """Do the features have 1% of the mean absolute integrated gradients of the probability?"""
    x = scenario.x[torch.randperm(len(scenario.x))[:_ATTRIBUTED_ROWS]]
    method = IntegratedGradients(lambda batch: scenario.model(batch).sigmoid())
    baseline = scenario.x.mean(dim=0, keepdim=True)
    means = method.attribute(x, baseline, n_steps=20).abs().mean(dim=0)
    return bool(means[list(scenario.features)].sum() >= _MIN_ATTRIBUTION_FRACTION * means.sum())
