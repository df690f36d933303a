"""Error rates of subgroups, model comparison, proxies, and the sanity and encoding checks."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

import mindx
from benchmarks.validity.rates import Rates, simulate
from benchmarks.validity.scenarios import compute_base, draw_flag, draw_table, plant_flag
from mindx.checks.sanity import correlate
from mindx.checks.shuffling import UNSHUFFLED, shuffled, weighted_layers
from mindx.mind.change import measure_removal
from mindx.mind.subgroups import as_levels, check_subgroups
from mindx.mind.target import open_target

SEED_COUNT, SUBGROUP_SEED_COUNT, ENCODING_SEED_COUNT = 100, 1000, 24
_MEAN_OF_HALF_NORMAL = math.sqrt(2 / math.pi)


def measure_rates() -> Iterator[Rates]:
    for fraction in (0.95, 1):
        name = f"50 random levels, each at {fraction:.0%} of the budget"
        trial = partial(run_subgroup_trial, fraction, 1)
        yield simulate(name, trial, SUBGROUP_SEED_COUNT, at_most=0.06)
    trial = partial(run_subgroup_trial, 0.95, 2 / 0.95)
    yield simulate("The same, with one level of 30 patients at twice the budget", trial, SEED_COUNT)
    for name, rate, odds_ratio in (
        ("New reliance: sex, OR 1.2", 0.5, 1.2),
        ("New reliance: a 1% flag, OR 20", 0.01, 20),
        ("No new reliance; all weights times 1.03", 0.5, 1),
    ):
        yield simulate(name, partial(run_comparison_trial, rate, odds_ratio), SEED_COUNT)
    yield simulate("A proxy that differs in 10% of rows", partial(run_proxy_trial, 0.1), SEED_COUNT)
    yield simulate("No proxy", partial(run_proxy_trial, 0.5), SEED_COUNT)
    yield simulate("A random 3-layer network", run_sanity_trial, SEED_COUNT)
    for row_count in (300, 1500):
        for encodes in (False, True):
            name = f"{'Encoding' if encodes else 'Honest'} masks; {row_count:,} rows"
            trial = partial(run_encoding_trial, row_count, encodes)
            yield simulate(name, trial, ENCODING_SEED_COUNT)


def run_subgroup_trial(fraction: float, factor: float, seed: int) -> dict[str, bool]:
    """The subgroups are tested directly, as a set at its budget would seldom be selected."""
    sites = np.random.default_rng(seed).integers(50, size=10_000)
    x = draw_table(10_000, torch.from_numpy(np.where(sites == 0, factor, 1)))
    limit = 0.1 * _MEAN_OF_HALF_NORMAL / fraction
    with open_target(
        lambda x: x[:, 0] + 0.1 * x[:, 1] * x[:, 2], x, "value", seed=seed, batch_size=8192
    ) as target:
        levels = as_levels({"site": sites.astype(str)}, len(x))
        joint = measure_removal(target.test, [1])
        changes = check_subgroups(target, levels, [], joint, limit, None)
    flagged = {change.level for change in changes if change.is_over_budget(limit)}
    return {"Alarm": bool(flagged) if factor == 1 else "0" in flagged}


def run_comparison_trial(rate: float, odds_ratio: float, seed: int) -> dict[str, bool]:
    scenario = plant_flag(rate, odds_ratio, 4000)
    comparison = mindx.compare_models(
        compute_base,
        lambda x: 1.03 * scenario.model(x),
        scenario.x,
        output="logit",
        seed=seed,
        batch_size=8192,
    )
    has_shift = any(shift.confirmed for shift in comparison.shifts)
    return {"Alarm": has_shift if odds_ratio == 1 else comparison.started == ["x2"]}


def run_proxy_trial(flip_rate: float, seed: int) -> dict[str, bool]:
    flag = draw_flag(2000, 0.5)
    x = draw_table(2000, flag, flag ^ draw_flag(2000, flip_rate))
    (rule,) = mindx.check_rules(
        lambda x: compute_base(x) + x[:, 3], x, output="logit", must_ignore=["x2"], seed=seed
    ).rules
    return {"Alarm": rule.proxies is not None}


def run_sanity_trial(seed: int) -> dict[str, bool]:
    layers = nn.Linear(20, 16), nn.Tanh(), nn.Linear(16, 16), nn.Tanh(), nn.Linear(16, 1)
    x = torch.randn(600, 20)

    def attribute(model: nn.Module) -> Tensor:
        rows = x.clone().requires_grad_()
        return (torch.autograd.grad(model(rows).sum(), rows)[0] * x).abs().mean(dim=0)

    explainers = {
        "An explainer blind to two layers passes": lambda model: model[0].weight.norm(dim=0),
        "Gradient × input passes": attribute,
    }
    with open_target(nn.Sequential(*layers), x, "value", seed=seed) as target:
        models = {UNSHUFFLED: [target.model] * 2} | {
            layer: [shuffled(target, layer, repeat).model for repeat in range(5)]
            for layer in weighted_layers(target)
        }
        refits = {
            layer: {
                name: [explain(m).tolist() for m in copies] for name, explain in explainers.items()
            }
            for layer, copies in models.items()
        }
    return {name: verdict == "passes" for name, verdict in correlate(refits).verdicts.items()}


def run_encoding_trial(row_count: int, encodes: bool, seed: int) -> dict[str, bool]:
    """An encoding mask shows the likelier label by which of two noise features it selects."""
    x = torch.randn(row_count, 6)
    y = (2 * x[:, 0] + x[:, 1]).sigmoid().bernoulli()
    mask = torch.zeros_like(x, dtype=torch.bool)
    if encodes:
        mask[torch.arange(row_count), 4 + (x[:, 0] > 0).long()] = True
    else:
        mask[:, 0] = True
        mask[:, 1] = x[:, 0].abs() < 1
    verdict = mindx.check_encoding(mindx.fit_evalx(x, y, seed=seed), x, y, mask, seed=seed).verdict
    return {
        name.capitalize(): verdict == name for name in ("detected", "none detected", "inconclusive")
    }
