"""What a new model started or stopped relying on."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, Unpack

import numpy as np
import pandas as pd
import torch

from mindx import defaults
from mindx.errors import InputError
from mindx.limits import MIN_PATIENTS
from mindx.mind.bounds import ALPHA, compute_p_value
from mindx.mind.change import Change, measure_removal
from mindx.mind.gated import GatedRows
from mindx.mind.invariance import Invariance, prove_invariance
from mindx.mind.probes import ProbeSet, select_probes
from mindx.mind.sweep import MIN_SWEEP_PATIENTS, EffectLimit, compute_effects, resolve_effect_limit
from mindx.mind.target import Options, Target, open_target
from mindx.models.frozen import Model
from mindx.models.outputs import Output
from mindx.progress import progress
from mindx.results import Result
from mindx.validation import validate_arguments
from mindx.words import figure, listed

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_SHIFTS_TESTED = 100
# An effect must be this many times the limit to count as use, so that noise cannot cross both.
_USE_MARGIN = 1.5
_MIN_EFFECT_RATIO = 3
_FIRST_SWEEP_ROWS = 128

Reliance = Literal["started", "stopped", "increased", "decreased"]


@dataclass(frozen=True)
class Shift:
    """A change in reliance on one feature.

    Attributes:
        feature: The feature's name.
        reliance: How the new model's reliance differs from the old one's.
        confirmed: False if the feature only crossed the edge of the invariant set.
        old: The change in the old model's test predictions when it alone is removed.
        new: The same for the new model.
        old_effect: The old model's largest effect in the swept rows, rounded up.
        new_effect: The same for the new model.
    """

    feature: str
    reliance: Reliance
    confirmed: bool
    old: Change
    new: Change
    old_effect: float | None = None
    new_effect: float | None = None


@dataclass(frozen=True, repr=False)
class Comparison(Result):
    """`limit` applies to the sweeps, and `min_shift` to the paired differences on test rows."""

    old: Invariance
    new: Invariance
    shifts: list[Shift]
    min_shift: float
    limit: EffectLimit | None = None

    @property
    def started(self) -> list[str]:
        """Features that the old model ignores or can do without, and that the new one uses."""
        return self._get_features("started")

    @property
    def stopped(self) -> list[str]:
        """Features that the old model uses, and that move no prediction of the new one."""
        return self._get_features("stopped")

    @property
    def increased(self) -> list[str]:
        """Features that both models use, and the new one far more."""
        return self._get_features("increased")

    @property
    def decreased(self) -> list[str]:
        """Features that the new model uses less, but is not shown to ignore."""
        return self._get_features("decreased")

    @property
    def table(self) -> pd.DataFrame:
        rows = [
            (s.feature, s.reliance, s.confirmed, s.old.mean, s.new.mean, s.old_effect, s.new_effect)
            for s in self.shifts
        ]
        columns = ["reliance", "confirmed", "old change", "new change", "old effect", "new effect"]
        return pd.DataFrame(rows, columns=["feature", *columns]).set_index("feature")

    def findings(self) -> list[str]:
        started, stopped = (listed(names) or "nothing" for names in (self.started, self.stopped))
        criteria = f"a budget of {figure(self.old.max_distance)}"
        if self.limit:
            criteria += f" and {self.limit.parameter}={self.limit.value:g}"
        lines = [
            f"With {criteria} for both models, the new one started relying on {started}, and "
            f"stopped relying on {stopped}."
        ]
        if self.increased:
            lines.append(f"It relies far more on {listed(self.increased)}.")
        if self.decreased:
            lines.append(f"It relies less on {listed(self.decreased)}, but may still use them.")
        differing = set(self.old.invariant_set) ^ set(self.new.invariant_set)
        if unconfirmed := differing - {shift.feature for shift in self.shifts if shift.confirmed}:
            lines.append(
                f"{len(unconfirmed):,} other differences between their invariant sets are not "
                "confirmed."
            )
        return lines

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Both models' changes for each confirmed shift, on `ax` or on a new pyplot figure."""
        from mindx.plots.removal import plot_changes

        rows = [
            (shift.feature, model, change.mean, change.lower, change.upper)
            for shift in self.shifts[:MAX_SHIFTS_TESTED]
            for model, change in (("old model", shift.old), ("new model", shift.new))
            if shift.confirmed
        ]
        table = pd.DataFrame(rows, columns=["feature", "model", "mean", "lower", "upper"])
        return plot_changes(table.set_index(["feature", "model"]), ax)

    def _get_features(self, reliance: Reliance) -> list[str]:
        return [s.feature for s in self.shifts if s.confirmed and s.reliance == reliance]


@validate_arguments
def compare_models(
    old: Model,
    new: Model,
    x: Any,
    *,
    output: Output,
    budget: float | None = None,
    max_distance: float | None = None,
    max_odds_ratio: float = defaults.MAX_ODDS_RATIO,
    max_change: float | None = None,
    tolerance: float = defaults.TOLERANCE,
    **options: Unpack[Options],
) -> Comparison:
    """Find the features on which two models' reliance differs, by sweeping every feature.

    Args:
        old: The reference model.
        new: The model to compare with it. Both take `x`.
        x: An array, tensor or DataFrame; or a dict or tuple of them.
        output: What both models return: "logit", "probability" or "value".
        budget: Of both invariant sets, as a fraction of the old model's all-closed W1.
        max_distance: The same limit in the unit of the prediction.
        max_odds_ratio: The most that an ignored feature may change any patient's odds.
        max_change: The same limit for a value, in its unit.
        tolerance: The smallest difference in mean change that counts, as a fraction like `budget`.
        options: The options that describe the models and their rows. See docs/models.md.

    Returns:
        Both invariant sets, and each feature whose use changed.

    Raises:
        InputError: If an argument is invalid, or the models have different features.
    """
    with (
        open_target(old, x, output, **options) as before,
        open_target(new, x, output, **options) as after,
    ):
        return compare_targets(
            before, after, budget, max_distance, max_odds_ratio, max_change, tolerance
        )


def compare_targets(
    before: Target,
    after: Target,
    budget: float | None,
    max_distance: float | None,
    max_odds_ratio: float,
    max_change: float | None,
    tolerance: float,
) -> Comparison:
    if before.names != after.names:
        raise InputError("`old` and `new` must have the same features, with the same names.")
    max_distance, min_shift = before.limit(budget, max_distance), before.tolerance(tolerance)
    after.limit(None, None)  # This refuses a constant model.
    limit = resolve_effect_limit(before.all_rows, max_odds_ratio, max_change)
    old, new = (prove_invariance(target, max_distance) for target in (before, after))
    crossings, shifts = _find_crossings(old, new), []
    with progress("sweep features") as report_progress:
        for index, name in enumerate(before.names):
            if shift := _compare_feature(
                before, after, index, crossings.get(name), limit, min_shift
            ):
                shifts.append(shift)
            report_progress((index + 1) / len(before.names))
    shifts.sort(key=lambda shift: (not shift.confirmed, -abs(shift.new.mean - shift.old.mean)))
    return Comparison(old, new, shifts, min_shift, limit)


def _find_crossings(old: Invariance, new: Invariance) -> dict[str, Reliance]:
    """Features in only one invariant set: those whose rank changed most, if there are many."""
    old_table, new_table = old.table, new.table.loc[old.ranking]
    has_crossed = old_table["invariant"] != new_table["invariant"]
    rank_changes = (old_table["rank"] - new_table["rank"])[has_crossed].abs()
    return {
        name: "started" if old_table.loc[name, "invariant"] else "decreased"
        for name in rank_changes.nlargest(MAX_SHIFTS_TESTED).index
    }


def _compare_feature(
    before: Target,
    after: Target,
    index: int,
    crossing: Reliance | None,
    limit: EffectLimit,
    min_shift: float,
) -> Shift | None:
    splits = before.all_rows, after.all_rows
    probe_sets = [select_probes(before.all_rows, [index])] * 2
    if before.test.has_tokens:  # The models may have different padding tokens.
        probe_sets[1] = select_probes(after.all_rows, [index])
    old_effect, new_effect = _sweep_both(splits, probe_sets, limit.max_effect)
    reliance = _classify_effects(old_effect, new_effect, limit.max_effect)
    if reliance == "stopped" and after.all_rows.patient_count < MIN_SWEEP_PATIENTS:
        reliance = "decreased"
    if not (reliance or crossing):
        return None
    old, new = (measure_removal(target.test, [index]) for target in (before, after))
    growth = new.compute_sample() - old.compute_sample()
    is_confirmed = reliance is not None
    if crossing and len(growth) >= MIN_PATIENTS and reliance in (None, "increased"):
        p_value = compute_p_value(growth if crossing == "started" else -growth, min_shift)
        if p_value < ALPHA and (crossing == "started" or not is_confirmed):
            reliance, is_confirmed = crossing, True
    return Shift(
        feature=before.names[index],
        reliance=reliance or crossing or "started",
        confirmed=is_confirmed,
        old=old.summarize(before.max_change),
        new=new.summarize(after.max_change),
        old_effect=limit.round_effect(old_effect),
        new_effect=limit.round_effect(new_effect),
    )


def _sweep_both(
    splits: tuple[GatedRows, GatedRows], probe_sets: list[ProbeSet], max_effect: float
) -> tuple[float, float]:
    """Each model's largest effect. The sweep ends early once both are known to use the feature.

    Probes come from all rows, so the first rows already show the effect of a rare value.
    """
    positions = probe_sets[0].positions
    remaining = positions[torch.from_numpy(np.random.default_rng(0).permutation(len(positions)))]
    effects, row_count = [0.0, 0.0], _FIRST_SWEEP_ROWS
    while probe_sets[0].probes and len(remaining) and min(effects) <= max_effect:
        chunk, remaining, row_count = remaining[:row_count], remaining[row_count:], 4 * row_count
        for side, (split, probe_set) in enumerate(zip(splits, probe_sets, strict=True)):
            effects[side] = max(effects[side], compute_effects(split, probe_set, chunk).max())
    return effects[0], effects[1]


def _classify_effects(old_effect: float, new_effect: float, max_effect: float) -> Reliance | None:
    smaller, larger = sorted([old_effect, new_effect])
    if smaller <= max_effect and larger > _USE_MARGIN * max_effect:
        return "started" if new_effect > old_effect else "stopped"
    if smaller > max_effect and larger >= _MIN_EFFECT_RATIO * smaller:
        return "increased" if new_effect > old_effect else "decreased"
    return None
