"""The two sets of rules. `benchmark` is the reference extractor's, faults and all."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from mindx.data.binning import Window

StayRules = dict[str, Callable[[pd.DataFrame], pd.Series]]


@dataclass(frozen=True)
class Profile:
    name: str
    # Stays
    passes_negative_ages: bool
    needs_a_diagnosis: bool
    drops_deaths_in_the_window: bool
    labels_by_dates_of_death: bool
    # Rows
    drops_marked_errors: bool
    shares_rows_between_stays: bool
    # Values
    knows_nominal_units: bool
    divides_oxygen_by_unit: bool
    applies_ranges: bool
    sums_coma_parts: bool
    breaks_ties_by_text: bool

    def base_rules(self) -> StayRules:
        """Only the rows of stays that pass these can count."""
        return {
            "with no transfer": lambda s: s["stayed_put"],
            "with an admission and a patient": lambda s: s["is_known"],
            "alone in their admission": lambda s: ~s["hadm_id"].duplicated(keep=False),
            "aged 18 or over": lambda s: (
                (s["age"] >= 18) | ((s["age"] < 0) & self.passes_negative_ages)
            ),
        }

    def task_rules(self, window: Window) -> StayRules:
        rules: StayRules = {}
        if self.needs_a_diagnosis:
            rules["with a listed diagnosis"] = lambda s: s["has_diagnosis"]
        rules[f"lasting {window.hours:g} hours"] = lambda s: 24 * s["los"] >= window.hours - 1e-6
        if self.drops_deaths_in_the_window:
            length = np.timedelta64(window.seconds, "s")
            rules[f"alive after {window.hours:g} hours"] = lambda s: (
                ~(s["deathtime"] <= s["intime"] + length)
            )
        return rules


CORRECTED = Profile(
    "corrected",
    passes_negative_ages=False,
    needs_a_diagnosis=False,
    drops_deaths_in_the_window=True,
    labels_by_dates_of_death=False,
    drops_marked_errors=True,
    shares_rows_between_stays=False,
    knows_nominal_units=True,
    divides_oxygen_by_unit=False,
    applies_ranges=True,
    sums_coma_parts=True,
    breaks_ties_by_text=False,
)
BENCHMARK = Profile(
    "benchmark",
    passes_negative_ages=True,
    needs_a_diagnosis=True,
    drops_deaths_in_the_window=False,
    labels_by_dates_of_death=True,
    drops_marked_errors=False,
    shares_rows_between_stays=True,
    knows_nominal_units=False,
    divides_oxygen_by_unit=True,
    applies_ranges=False,
    sums_coma_parts=False,
    breaks_ties_by_text=True,
)
PROFILES = {profile.name: profile for profile in (CORRECTED, BENCHMARK)}
