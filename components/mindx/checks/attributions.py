"""MIND's scores beside the mean attributions of Captum's methods: the paper's Table 1."""

from dataclasses import dataclass
from typing import Any, Unpack

import pandas as pd

from mindx.catalogue import EXPLAINERS
from mindx.checks.captum import PATIENTS, mean_attribution, random_patients
from mindx.checks.ranks import Spearman, spearman
from mindx.errors import InputError
from mindx.files import without_nan
from mindx.mind.arguments import whole_number
from mindx.mind.result import MindResult
from mindx.mind.target import Options, Target, open_target
from mindx.models.frozen import Model
from mindx.models.outputs import Output
from mindx.results import Result
from mindx.validation import validate_arguments
from mindx.words import listed


@dataclass(frozen=True, repr=False)
class Attributions(Result):
    """`means` has each method's mean absolute attribution by feature, on `patients` test rows."""

    feature_names: list[str]
    patients: int
    means: dict[str, list[float | None]]
    agreement: dict[str, Spearman | None]

    @property
    def scores(self) -> pd.DataFrame:
        return pd.DataFrame(self.means, pd.Index(self.feature_names, name="feature"), dtype=float)

    @property
    def table(self) -> pd.DataFrame:
        """Each method's Spearman correlation with MIND."""
        rows = [(own.rho, own.p) if own else (None, None) for own in self.agreement.values()]
        return pd.DataFrame(rows, pd.Index(self.agreement, name="method"), ["rho", "p"], float)

    def findings(self) -> list[str]:
        parts = (
            f"{f'{own.rho:.2f}' if own else 'undefined'} for {method}"
            for method, own in self.agreement.items()
        )
        return [
            f"The rank correlation of MIND's scores with mean attributions on {self.patients:,} "
            f"patients is {listed(parts)}."
        ]


@validate_arguments
def compare_attributions(
    model: Model,
    x: Any,
    result: MindResult,
    *,
    output: Output,
    sample: int = PATIENTS,
    **options: Unpack[Options],
) -> Attributions:
    """Set `result` beside Captum's attributions on `sample` random test patients."""
    with open_target(model, x, output, **options) as target:
        return attributions_beside(target, result, sample)


def attributions_beside(target: Target, result: MindResult, sample: int) -> Attributions:
    names = target.test.model.features.names
    if result.feature_names != names:
        raise InputError(
            "The result must have one score for each feature of x. Give the feature_names and "
            "groups that fit_mind had, and fit whole features, not trends or a basis."
        )
    rows = random_patients(target.test, whole_number("sample", sample), target.seed)
    means = {method: mean_attribution(target, rows, method, target.seed) for method in EXPLAINERS}
    return Attributions(
        feature_names=names,
        patients=len(rows),
        means={method: without_nan(own) for method, own in means.items()},
        agreement={method: spearman(result.scores["score"], own) for method, own in means.items()},
    )
