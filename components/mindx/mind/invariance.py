"""The invariant set: features that can be replaced all together, and the evidence."""

from bisect import bisect_left
from dataclasses import asdict, dataclass, field
from functools import cache
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import pandas as pd

from mindx.limits import MIN_PATIENTS
from mindx.mind.bounds import compute_upper_bound
from mindx.mind.change import Change, Removal, measure_removal
from mindx.mind.indicators import find_removed_pairs, predict_unmeasured
from mindx.mind.ranking import rank_features
from mindx.mind.subgroups import SubgroupChange, as_levels, check_subgroups
from mindx.mind.target import Options, Target, open_target
from mindx.mind.token_gates import rank_tokens
from mindx.models.frozen import Model
from mindx.models.metrics import Floats
from mindx.models.outputs import Output
from mindx.results import Result
from mindx.validation import validate_arguments
from mindx.words import figure, listed

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_CURVE_POINTS = 8


@dataclass(frozen=True, repr=False)
class Invariance(Result):
    """`change` is on test rows, with all of `invariant_set` at the training mean.

    `curve` is the mean change on validation rows, by the number of features kept.
    `unmeasured_variables` are those in the set that have a missing indicator, and
    `unmeasured_change` is the change with them marked as never measured. `has_split` tells whether
    the caller gave the splits; if not, the test rows may have trained the model. `min_bound`
    is the upper bound that even no change has, with this number of patients.
    """

    ranking: list[str]
    invariant_set: list[str]
    change: Change
    max_distance: float
    closed_distance: float
    threshold: float | None
    curve: dict[int, float]
    subgroup_changes: list[SubgroupChange]
    unmeasured_variables: list[str] = field(default_factory=list)
    unmeasured_change: Change | None = None
    has_split: bool = False
    min_bound: float = 0.0

    @property
    def table(self) -> pd.DataFrame:
        ranks = np.arange(1, len(self.ranking) + 1)
        invariant = ranks > len(self.ranking) - len(self.invariant_set)
        index = pd.Index(self.ranking, name="feature")
        return pd.DataFrame({"rank": ranks, "invariant": invariant}, index=index)

    @property
    def subgroups(self) -> pd.DataFrame:
        """The change in each subgroup of at least 11 test patients."""
        return self._changes(alone=False).droplevel("feature")

    @property
    def used_in_subgroups(self) -> pd.DataFrame:
        """Invariant features whose removal alone is over the budget in some subgroup."""
        return self._changes(alone=True)

    def findings(self) -> list[str]:
        change, count, budget = self.change, len(self.invariant_set), figure(self.max_distance)
        if change.upper is None:
            return [f"No claim can be made: that takes {MIN_PATIENTS} patients in each split."]
        if not count:
            text = f"No feature could be shown to be replaceable within the budget of {budget}."
            if self.min_bound > self.max_distance:
                text += (
                    " There are too few patients for that budget: even no change has a 95% upper "
                    f"bound of {figure(self.min_bound)}. Add patients, raise `budget`, or test "
                    "single features with a rule."
                )
            return [text]
        lines = [
            f"{count:,} of the {len(self.ranking):,} features can be replaced together by their "
            f"training means, within the budget of {budget}: "
            f"{listed(reversed(self.invariant_set))}.",
            f"That moves predictions for {self._describe_change(change)} Replacing every feature "
            f"moves them by {figure(self.closed_distance)}.",
        ]
        if change.upper > self.max_distance and self.min_bound:
            lines[1] += " The bound is within the budget once the validation patients are added."
        if unmeasured := self.unmeasured_change:
            text = (
                f"Marking {listed(reversed(self.unmeasured_variables))} as never measured, with "
                f"the rest of the invariant set replaced, moves predictions for "
                f"{self._describe_change(unmeasured)}"
            )
            if (unmeasured.upper or np.inf) > self.max_distance:
                text += " So these results do not show that they can go unmeasured."
            lines.insert(0 if unmeasured.mean > change.mean else len(lines), text)
        return [*lines, *self._subgroup_findings()]

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The removal curve, on `ax` or on a new pyplot figure."""
        from mindx.plots.removal import plot_removal

        kept = len(self.ranking) - len(self.invariant_set)
        return plot_removal(self.curve, kept, self.max_distance, ax)

    def _describe_change(self, change: Change) -> str:
        flips = ""
        if change.flipped is not None:
            at = "" if self.threshold is None else f" at a threshold of {self.threshold:g}"
            flips = f", and flips {change.flipped:.1%} of decisions{at}"
        return (
            f"{change.patients:,} {'test' if self.has_split else 'sampled'} patients by "
            f"{figure(change.mean)} on average (95% upper bound {figure(change.upper)}, 99th "
            f"percentile {figure(change.p99)}){flips}."
        )

    def _subgroup_findings(self) -> list[str]:
        def where(own: SubgroupChange) -> str:
            return f"{own.column} is {own.level} ({figure(own.change.mean)})"

        over: dict[str | None, list[SubgroupChange]] = {}
        for own in sorted(self.subgroup_changes, key=lambda own: -own.change.mean):
            if own.is_over_budget(self.max_distance):
                over.setdefault(own.feature, []).append(own)
        if self.subgroup_changes and not over:
            return [
                f"The change is clearly over the budget in none of {len(self.subgroups)} subgroups."
            ]
        return [
            f"{feature} is ignored on average but used where {listed(map(where, found))}."
            if feature
            else f"The mean change is clearly over the budget where {listed(map(where, found))}."
            for feature, found in over.items()
        ]

    def _changes(self, *, alone: bool) -> pd.DataFrame:
        keys = ["feature", "column", "level"]
        rows = [
            asdict(own) | asdict(own.change)
            for own in self.subgroup_changes
            if (own.feature is not None) == alone
        ]
        return pd.DataFrame(rows, columns=[*keys, *asdict(self.change), "p_value"]).set_index(keys)


@validate_arguments
def find_invariant_set(
    model: Model,
    x: Any,
    *,
    output: Output,
    budget: float | None = None,
    max_distance: float | None = None,
    threshold: float | None = None,
    subgroups: Any = None,
    **options: Unpack[Options],
) -> Invariance:
    """Rank the features, and find those that can be replaced together by their training means.

    This is `fit_mind` without the time that its scores take.

    Args:
        model: A torch module or a function.
        x: An array, tensor or DataFrame, as the model takes it; or a dict or tuple of them.
        output: What the model returns: "logit", "probability" or "value".
        budget: The mean change allowed, as a fraction of that with every feature replaced.
        max_distance: The same limit in the unit of the prediction.
        threshold: Where a prediction becomes a decision. For a probability, 0.5 by default.
        subgroups: A DataFrame or a dict of columns, with one entry for each row.
        options: The options that describe the model and its rows. See docs/models.md.

    Returns:
        The ranking, the invariant set and the change that replacing it causes.

    Raises:
        InputError: If an argument is invalid.
    """
    with open_target(model, x, output, **options) as target:
        return prove_invariance(target, target.limit(budget, max_distance), threshold, subgroups)


def prove_invariance(
    target: Target,
    limit: float,
    threshold: float | None = None,
    subgroups: Any = None,
    order: list[int] | None = None,
) -> Invariance:
    """Rank on training rows, bound on validation and test rows, and describe on test rows."""
    levels = as_levels({} if subgroups is None else subgroups, len(target.all_rows))
    threshold = target.test.spec.resolve_threshold(threshold, target.test.predictions.shape[1])
    if order is None:
        order = (
            rank_tokens(target, limit).order if target.train.has_tokens else rank_features(target)
        )
    kept, curve = _fewest_kept(target, order, limit)
    joint = measure_removal(target.test, order[kept:], threshold)
    unmeasured_change = None
    if pairs := find_removed_pairs(target.test.model, set(order[kept:])):
        after = predict_unmeasured(target.test, order[kept:], pairs)
        unmeasured_change = Removal(target.test, after, threshold).summarize(target.max_change)
    patient_count = target.val.patient_count + target.test.patient_count
    ranking = [target.names[number] for number in order]
    return Invariance(
        ranking=ranking,
        invariant_set=ranking[kept:],
        change=joint.summarize(target.max_change),
        max_distance=limit,
        closed_distance=target.test.closed_distance,
        threshold=threshold,
        curve=curve,
        subgroup_changes=check_subgroups(target, levels, order[kept:], joint, limit, threshold),
        unmeasured_variables=[pair.value.name for pair in pairs],
        unmeasured_change=unmeasured_change,
        has_split=target.has_split,
        min_bound=compute_upper_bound(np.zeros(patient_count), target.max_change),
    )


def _fewest_kept(target: Target, order: list[int], limit: float) -> tuple[int, dict[int, float]]:
    """Learn-then-Test: lengthen the ranking's tail until its upper bound first exceeds `limit`.

    The tail grows in coarse steps, and the step that fails is bisected. The bound is over the
    validation and test patients together, as its width depends on their number.
    """
    curve = {0: target.val.closed_distance, len(order): 0.0}

    @cache
    def measure_validation(kept: int) -> Floats:
        sample = measure_removal(target.val, order[kept:]).compute_sample()
        curve[kept] = float(sample.mean())
        return sample

    def is_within_limit(kept: int) -> bool:
        test_sample = measure_removal(target.test, order[kept:]).compute_sample()
        samples = measure_validation(kept), test_sample
        upper = compute_upper_bound(np.concatenate(samples), target.max_change)
        return min(map(len, samples)) >= MIN_PATIENTS and upper <= limit

    points = np.unique(np.linspace(0, len(order), _CURVE_POINTS + 1).round()).astype(int).tolist()
    for kept in points[1:-1]:
        measure_validation(kept)
    failing = next((kept for kept in reversed(points[1:-1]) if not is_within_limit(kept)), 0)
    between = range(failing + 1, points[points.index(failing) + 1])
    kept = between.start + bisect_left(between, True, key=is_within_limit)
    return kept, dict(sorted(curve.items()))
