"""What `check_rules` returns."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Literal

import pandas as pd

from mindx.limits import MIN_PATIENTS
from mindx.mind.change import Change
from mindx.mind.proxies import Proxies
from mindx.mind.sweep import MIN_SWEEP_PATIENTS, Sweep
from mindx.results import Result
from mindx.words import figure, listed

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Must = Literal["ignore", "use"]
Verdict = Literal["ignored", "used", "inconclusive"]


@dataclass(frozen=True)
class Rule:
    """The verdict on one feature, and its evidence.

    Attributes:
        feature: The feature's name.
        must: What the rule demands.
        verdict: What the tests show.
        varies: Whether the feature differs between any rows.
        filled: The change on test rows with the training mean filled in.
        swapped: The change with other patients' values swapped in, or with tokens deleted.
        sweep: The sweep over all rows, if one was needed.
        tested_with: Features changed along with it: its missing indicator, or in a failed joint
            sweep the other `must_ignore` features.
        proxies: Other features that predict it.
        revealed_by: For a missing indicator, the variables whose values can reveal it.
        allowed_by: For a failed `must_ignore`, the settings under which the effect would pass.
        unused_outputs: For `must_use`, how many of several outputs are not shown to use it.
        is_token: Whether the feature is a token or a group of tokens.
    """

    feature: str
    must: Must
    verdict: Verdict
    varies: bool
    filled: Change
    swapped: Change
    sweep: Sweep | None = None
    tested_with: list[str] = field(default_factory=list)
    proxies: Proxies | None = None
    revealed_by: list[str] = field(default_factory=list)
    allowed_by: dict[str, float] = field(default_factory=dict)
    unused_outputs: int = 0
    is_token: bool = False

    @property
    def holds(self) -> bool:
        return self.verdict == {"ignore": "ignored", "use": "used"}[self.must]

    @property
    def changes(self) -> dict[str, Change]:
        second_label = "token replaced" if self.is_token else "values swapped"
        return {"mean filled in": self.filled, second_label: self.swapped}


@dataclass(frozen=True, repr=False)
class Rules(Result):
    """True if every rule holds. `max_mean` and `max_tail` are in the unit of the prediction.

    `is_ambiguous` is true if two logits were tested both as classes and as labels.
    """

    rules: list[Rule]
    max_mean: float
    max_tail: float
    is_ambiguous: bool = False

    def __bool__(self) -> bool:
        return all(rule.holds for rule in self.rules)

    @property
    def table(self) -> pd.DataFrame:
        rows = {
            (rule.feature, removal): {"must": rule.must, "verdict": rule.verdict}
            | {name: getattr(change, name) for name in ("mean", "lower", "upper", "p99")}
            | {"effect": rule.sweep and rule.sweep.effect}
            for rule in self.rules
            for removal, change in rule.changes.items()
        }
        table = pd.DataFrame.from_dict(rows, orient="index").astype({"effect": float})
        return table.rename_axis(["feature", "removal"])

    def findings(self) -> list[str]:
        return self.failures() + [
            " ".join([f"Rule holds: {rule.feature} is {rule.verdict}.", *self._explain(rule)])
            for rule in self.rules
            if rule.holds
        ]

    def failures(self) -> list[str]:
        """One message for each rule that does not hold, with its evidence."""
        return [self._describe_failure(rule) for rule in self.rules if not rule.holds]

    def suppress_small_counts(self) -> "Rules":
        """Return a copy that can be shared: it counts no group of fewer than 11 patients."""
        rules = [
            replace(rule, sweep=rule.sweep and rule.sweep.suppress_small_count())
            for rule in self.rules
        ]
        return replace(self, rules=rules)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Each mean change with its bounds, on `ax` or on a new pyplot figure."""
        from mindx.plots.removal import plot_changes

        return plot_changes(self.table, ax, tolerance=self.max_mean)

    def _describe_failure(self, rule: Rule) -> str:
        opening = f"Rule failed: the model must {rule.must} {rule.feature}, but"
        if not rule.varies:
            return f"{opening} it is the same in all rows, so they can show nothing."
        subject = "the test is" if rule.verdict == "inconclusive" else "it is"
        return " ".join([f"{opening} {subject} {rule.verdict}.", *self._explain(rule)])

    def _explain(self, rule: Rule) -> Iterator[str]:
        if rule.proxies and rule.proxies.is_determined and rule.verdict == "inconclusive":
            yield rule.proxies.describe(rule.feature)
            return
        fails_mean_test = rule.allowed_by.keys() & {"tolerance", "max_tail"}
        if not rule.holds and (fails_mean_test or rule.must == "use" or not rule.sweep):
            yield self._describe_changes(rule)
        if rule.unused_outputs:
            yield (
                f"{rule.unused_outputs:,} of the model's outputs are not shown to use it. To test "
                "one output, select it with `pick`."
            )
        if self.is_ambiguous and not rule.holds:
            yield "The two logits were tested both as classes and as labels; `task` selects one."
        if rule.tested_with:
            yield f"It was changed together with {listed(rule.tested_with)}."
        if rule.sweep:
            yield rule.sweep.describe()
        elif rule.verdict == "ignored":
            yield "This stored verdict has no sweep, so it can miss a rare effect. Check it again."
        if rule.verdict == "inconclusive":
            if rule.sweep and rule.sweep.patients < MIN_SWEEP_PATIENTS:
                yield f"Showing that a feature is ignored takes {MIN_SWEEP_PATIENTS} patients."
            elif rule.swapped.upper is None:
                yield f"The test split and the other rows each need {MIN_PATIENTS} patients."
        if rule.allowed_by.get("tolerance", 0) >= 1:
            yield "No `tolerance` accepts an effect of this size."
        elif rule.allowed_by:
            settings = listed(f"{name}={value:g}" for name, value in rule.allowed_by.items())
            yield f"To accept an effect of this size, set {settings}."
        if rule.proxies:
            yield rule.proxies.describe(rule.feature)
        if rule.revealed_by:
            yield f"The value of {listed(rule.revealed_by)} can reveal whether it was measured."

    def _describe_changes(self, rule: Rule) -> str:
        measured = "; ".join(
            f"{removal}, {figure(change.mean)} (95% bounds {figure(change.lower)} to "
            f"{figure(change.upper)}, 99th percentile {figure(change.p99)})"
            for removal, change in rule.changes.items()
        )
        return (
            f"Mean change for {rule.filled.patients:,} patients: {measured}. The limits are "
            f"{figure(self.max_mean)} for the mean and {figure(self.max_tail)} for the 99th "
            "percentile."
        )
