"""Coverage of the 95% bounds on changes. The truth comes from a large independent sample."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import torch
from torch import Tensor

import mindx
from benchmarks.validity.rates import Rates, simulate
from benchmarks.validity.scenarios import (
    compute_base,
    count_rows,
    draw_flag,
    draw_table,
    make_tail_model,
)
from mindx.data.splits import split_at_random

SEED_COUNT = 400
TARGET = {"at_least": 0.94, "is_uniform": True}
_POPULATION_ROWS = 400_000
_FEATURE_COUNT = 24


def measure_rates() -> Iterator[Rates]:
    for output, noun in (("logit", "Probability"), ("value", "Value")):
        for rate, test_patients in ((0.01, 100), (0.002, 300), (0.0005, 1000)):
            trial = partial(run_rule_trial, make_tail_model(rate), output, test_patients, 1)
            name = f"{noun}, +6 in the top {100 * rate:g}%; {test_patients:,} test patients"
            yield simulate(name, trial, SEED_COUNT, **TARGET)
        for rows_each, rows_text in ((1, "one row"), (8, "1 to 8 rows")):
            trial = partial(run_rule_trial, _add_linear_effect, output, 100, rows_each)
            name = f"{noun}, a linear effect; 100 test patients of {rows_text}"
            yield simulate(name, trial, SEED_COUNT, **TARGET)
    for has_tails, effects in ((False, "Linear effects"), (True, "Effects in 1% tails")):
        for row_count in (1000, 8000):
            trial = partial(run_invariance_trial, row_count, has_tails)
            yield simulate(f"{effects}; {row_count:,} patients", trial, SEED_COUNT // 2, **TARGET)
    for rate in (0.002, 0.012):
        name = f"An effect in {100 * rate:g}% of 300 patients"
        yield simulate(name, partial(run_sweep_trial, rate), SEED_COUNT, **TARGET)


def run_rule_trial(
    model: Callable[[Tensor], Tensor], output: str, test_patients: int, max_rows: int, seed: int
) -> dict[str, bool]:
    patient_count = count_rows(test_patients)
    row_counts = torch.randint(1, max_rows + 1, (patient_count,))
    patients = torch.arange(patient_count).repeat_interleave(row_counts)
    # A patient's rows are correlated, and each is still standard normal.
    x = 0.8 * torch.randn(patient_count, 3)[patients] + 0.6 * torch.randn(len(patients), 3)
    options = {"split": split_at_random(patients.numpy(), seed), "patients": patients.numpy()}
    (rule,) = mindx.check_rules(
        model, x, output=output, must_use=["x2"], seed=seed, batch_size=8192, **options
    ).rules
    population = torch.randn(_POPULATION_ROWS, 3)
    # Even quantiles give the tail its exact weight.
    population[:, 2] = torch.special.ndtri(
        (torch.arange(_POPULATION_ROWS) + 0.5) / _POPULATION_ROWS
    )
    replacements = {
        "Mean filled in": (rule.filled, x[options["split"] == "train", 2].mean()),
        "Swapped": (rule.swapped, population[torch.randperm(_POPULATION_ROWS), 2]),
    }
    outcome = {}
    for name, (change, values) in replacements.items():
        changed = population.clone()
        changed[:, 2] = values
        before, after = (_convert(model(rows), output) for rows in (population, changed))
        truth = (after - before).abs().mean().item()
        outcome |= {
            f"{name}: lower": change.lower <= truth,
            f"{name}: upper": change.upper >= truth,
        }
    return outcome


def run_invariance_trial(row_count: int, has_tails: bool, seed: int) -> dict[str, bool]:
    weights = torch.logspace(0, -2, _FEATURE_COUNT)

    def predict(x: Tensor) -> Tensor:
        values = 30 * (x[:, 2:-1] - 2.33).clamp(0, 0.2) if has_tails else x[:, 2:-1]
        return compute_base(x) + values @ weights + 0.2 * x[:, -1]

    def draw_rows(count: int) -> Tensor:
        is_missing = draw_flag(count, 0.1)
        x = draw_table(count, *torch.randn(_FEATURE_COUNT, count), is_missing)
        x[:, -2] *= ~is_missing
        return x

    x, population = draw_rows(row_count), draw_rows(_POPULATION_ROWS // 4)
    names = [*(f"x{index}" for index in range(_FEATURE_COUNT + 1)), "lab", "ms.lab"]
    split = split_at_random(np.arange(row_count), seed)
    options = {"feature_names": names, "split": split, "subgroups": {"high": x[:, 0].numpy() > 1}}
    result = mindx.find_invariant_set(predict, x, output="logit", batch_size=8192, **options)
    is_removed = torch.tensor([name in result.invariant_set for name in names])
    changed = population.where(~is_removed, x[split == "train"].mean(dim=0))
    before = predict(population).sigmoid()
    changes = (predict(changed).sigmoid() - before).abs()
    outcome = {"Within the budget": changes.mean().item() <= result.max_distance}
    outcome["Its bounds"] = result.change.lower <= changes.mean().item() <= result.change.upper
    if ("high", "True") in result.subgroups.index:
        subgroup = result.subgroups.loc["high", "True"]
        truth = changes[population[:, 0] > 1].mean().item()
        outcome["A subgroup's"] = subgroup["lower"] <= truth <= subgroup["upper"]
    if unmeasured := result.unmeasured_change:
        changed[:, -2:] = torch.tensor([0.0, 1])
        truth = (predict(changed).sigmoid() - before).abs().mean().item()
        outcome["Never measured"] = unmeasured.lower <= truth <= unmeasured.upper
    return outcome


def run_sweep_trial(rate: float, seed: int) -> dict[str, bool]:
    x = draw_table(300, draw_flag(300, 0.5), draw_flag(300, rate))
    (rule,) = mindx.check_rules(
        lambda x: compute_base(x) + x[:, 2] * x[:, 3],
        x,
        output="logit",
        must_ignore=["x2"],
        seed=seed,
    ).rules
    return {"The sweep's bound": rule.sweep.upper >= rate}


def _add_linear_effect(x: Tensor) -> Tensor:
    return compute_base(x) + 0.5 * x[:, 2]


def _convert(raw_output: Tensor, output: str) -> Tensor:
    return raw_output.sigmoid() if output == "logit" else raw_output
