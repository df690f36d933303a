"""The sweep: each patient's largest change in prediction over the probes of a feature.

A mean or a percentile misses a rare subgroup, a tail and a low-risk patient. The sweep fits
nothing, so it uses all rows, and it measures probabilities in log-odds.
"""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch
from torch import Tensor

from mindx.errors import InputError
from mindx.limits import MIN_PATIENTS
from mindx.mind.bounds import ALPHA, compute_proportion_bound, round_up
from mindx.mind.gated import GatedRows
from mindx.mind.probes import ProbeSet
from mindx.models.metrics import Floats
from mindx.words import figure

MAX_AFFECTED_FRACTION = 0.01
# With none of this many patients over the limit, the 95% bound is within that fraction.
MIN_SWEEP_PATIENTS = math.ceil(math.log(ALPHA) / math.log1p(-MAX_AFFECTED_FRACTION))
# An odds ratio of 1.1 is about this fraction of a typical risk model's standard deviation.
_MAX_CHANGE_IN_STDS = 0.1
_IQR_PER_STD = 1.349


@dataclass(frozen=True)
class EffectLimit:
    """The largest effect that counts as none: an odds ratio, or a change in a predicted value."""

    value: float
    is_odds_ratio: bool

    @property
    def parameter(self) -> str:
        return "max_odds_ratio" if self.is_odds_ratio else "max_change"

    @property
    def max_effect(self) -> float:
        """In the unit of `compute_effects`: log-odds, or the value's own."""
        return math.log(self.value) if self.is_odds_ratio else self.value

    def round_effect(self, effect: float) -> float:
        """Convert an effect to the unit of `value`, rounded up."""
        return (
            round(1 + round_up(math.expm1(effect)), 6) if self.is_odds_ratio else round_up(effect)
        )

    def format_effect(self, effect: float) -> str:
        return f"an odds ratio of {effect:g}" if self.is_odds_ratio else f"{effect:g}"


@dataclass(frozen=True)
class Sweep:
    """The outcome of a sweep over all rows.

    Attributes:
        patients: The number of patients.
        affected: How many have an effect over `limit`. In a report, 1 to 10 become None.
        effect: The largest effect, rounded up, in the unit of `limit`.
        limit: The limit on each patient's effect.
    """

    patients: int
    affected: int | None
    effect: float
    limit: EffectLimit

    @property
    def upper(self) -> float:
        """A 95% upper bound on the fraction of patients over the limit, for these probes."""
        count = MIN_PATIENTS - 1 if self.affected is None else self.affected
        return compute_proportion_bound(count, self.patients)

    @property
    def passes(self) -> bool:
        return self.affected == 0 and self.patients >= MIN_SWEEP_PATIENTS

    def suppress_small_count(self) -> "Sweep":
        is_small = 0 < (self.affected or 0) < MIN_PATIENTS
        return replace(self, affected=None) if is_small else self

    def describe(self) -> str:
        public, limit = self.suppress_small_count(), self.limit.format_effect(self.limit.value)
        count = f"Fewer than {MIN_PATIENTS}"
        if public.affected is not None:
            count = f"{public.affected:,}" if public.affected else "None"
        largest = f" The largest effect, rounded up, is {self.limit.format_effect(self.effect)}."
        return (
            f"{count} of the {self.patients:,} patients' predictions move by more than {limit} in "
            f"the sweep (95% upper bound {figure(100 * public.upper)}%)."
            f"{largest * (self.affected != 0)}"
        )


def resolve_effect_limit(
    split: GatedRows, max_odds_ratio: float, max_change: float | None
) -> EffectLimit:
    if max_odds_ratio <= 1:
        raise InputError(f"`max_odds_ratio` must be above 1, such as 1.1; got {max_odds_ratio!r}.")
    if max_change is not None and (split.is_probability or max_change <= 0):
        raise InputError("`max_change` must be above 0, and applies only to output='value'.")
    if split.is_probability:
        return EffectLimit(max_odds_ratio, is_odds_ratio=True)
    values = split.get_valid_predictions()
    # Outliers inflate the standard deviation, and ties can make the quartiles equal.
    robust_std = np.ptp(np.quantile(values, [0.25, 0.75])) / _IQR_PER_STD
    default = _MAX_CHANGE_IN_STDS * min(values.std(), robust_std or np.inf)
    return EffectLimit(max_change or float(f"{default:.3g}"), is_odds_ratio=False)


def compute_effects(split: GatedRows, probe_set: ProbeSet, positions: Tensor) -> Floats:
    """The largest effect of any probe on each row at `positions`."""
    rows, before = split.rows[positions], split.predictions[positions]
    effects = before.new_zeros(len(rows), dtype=torch.float64)
    for probe in probe_set.probes:
        after = split.predict_with(partial(probe, split.model), rows)
        effects = effects.maximum(split.spec.compute_effects(before, after))
    return effects.cpu().numpy()


def run_sweep(split: GatedRows, probe_set: ProbeSet, limit: EffectLimit) -> Sweep:
    effects = compute_effects(split, probe_set, probe_set.positions)
    affected = split.patients[probe_set.positions.numpy()][effects > limit.max_effect]
    return Sweep(
        patients=split.patient_count,
        affected=len(np.unique(affected)),
        effect=limit.round_effect(effects.max()),
        limit=limit,
    )
