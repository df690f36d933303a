"""Adebayo et al.'s sanity check: an explanation of a model must change when the model does."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, Unpack, get_args

import numpy as np
import pandas as pd

from mindx import defaults
from mindx.catalogue import EXPLAINERS
from mindx.checks.captum import PATIENTS
from mindx.checks.ranks import compute_rank_agreement
from mindx.checks.shuffling import (
    UNSHUFFLED,
    Explainer,
    Refit,
    Refits,
    refit_layers,
    weighted_layers,
)
from mindx.errors import InputError
from mindx.mind.arguments import whole_number
from mindx.mind.target import Options, open_target
from mindx.models.frozen import Model
from mindx.models.outputs import Output
from mindx.results import Result
from mindx.validation import validate_arguments
from mindx.words import listed

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MIN_DROP, MIN_CEILING = 0.1, 0.5

Verdict = Literal["passes", "inconclusive", "fails"]


@dataclass(frozen=True, repr=False)
class SanityCheck(Result):
    """Rank correlations with the original scores, by explainer. None stands for undefined.

    `ceilings` are those of a second fit to the same weights. `correlations` has each layer's
    shuffles.
    """

    ceilings: dict[str, float | None]
    correlations: dict[str, dict[str, list[float | None]]]

    @property
    def by_layer(self) -> pd.DataFrame:
        """The mean, the standard deviation and the verdict of each layer's shuffles."""
        rows = {}
        for name, layers in self.correlations.items():
            for layer, correlations in layers.items():
                values = pd.Series(correlations, dtype=float).dropna()
                rows[name, layer] = values.mean(), values.std(), _judge(values, self.ceilings[name])
        table = pd.DataFrame(rows.values(), pd.Index(list(rows)), ["mean", "std", "verdict"])
        return table.rename_axis(["explainer", "layer"])

    @property
    def verdicts(self) -> dict[str, Verdict]:
        """Each explainer's worst verdict over the layers."""
        by_layer = self.by_layer["verdict"]
        return {name: max(by_layer[name], key=get_args(Verdict).index) for name in self.ceilings}

    @property
    def table(self) -> pd.DataFrame:
        columns = {
            "verdict": self.verdicts,
            "ceiling": self.ceilings,
            "layers passed": (self.by_layer["verdict"] == "passes")
            .groupby(level=0)
            .sum()
            .to_dict(),
            "shuffled": {name: self._all(name).mean() for name in self.ceilings},
            "undefined": {name: self._all(name).isna().sum() for name in self.ceilings},
        }
        return (
            pd.DataFrame(columns, list(self.ceilings))
            .astype({"ceiling": float})
            .rename_axis("explainer")
        )

    def findings(self) -> list[str]:
        return [self.finding(name) for name in self.ceilings]

    def finding(self, name: str) -> str:
        verdict, ceiling, passed_count, shuffled, undefined = self.table.loc[name]
        layers = self.by_layer.loc[name]
        outcome = "is inconclusive in" if verdict == "inconclusive" else verdict
        text = (
            f"{name[0].upper()}{name[1:]} {outcome} the sanity check. Its scores clearly change "
            f"for {passed_count} of {len(layers)} shuffled layers. The rank correlation with the "
            f"original scores averages {_format(shuffled)}, against {_format(ceiling)} between two "
            "fits to the same weights."
        )
        if len(failed := layers.loc[layers["verdict"] == "fails", "mean"]):
            details = (f"{mean:.2f} for layer {layer}" for layer, mean in failed.items())
            text += f" It stays at {listed(details)}."
        if undefined:
            text += f" It is undefined for {undefined} of {len(self._all(name))} shuffles."
        return text

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The correlation by layer, on `ax` or on a new pyplot figure."""
        from mindx.plots.sanity import plot_sanity

        return plot_sanity(self.ceilings, self.by_layer, ax)

    def _all(self, name: str) -> pd.Series:
        layers = self.correlations[name].values()
        return pd.Series([rho for own in layers for rho in own], dtype=float)


def _judge(correlations: pd.Series, ceiling: float | None) -> Verdict:
    if ceiling is None or ceiling < MIN_CEILING or correlations.empty:
        return "inconclusive"
    if correlations.mean() > ceiling - MIN_DROP:
        return "fails"
    # The drop must also be twice its standard error, which one shuffle does not have.
    return "passes" if correlations.mean() + 2 * correlations.sem() < ceiling else "inconclusive"


def _format(correlation: float) -> str:
    return "undefined" if np.isnan(correlation) else f"{correlation:.2f}"


@validate_arguments
def check_sanity(
    model: Model,
    x: Any,
    *,
    output: Output,
    explainers: Mapping[str, Explainer] | None = None,
    layers: Sequence[str] | None = None,
    shuffles: int = 5,
    budget: float = defaults.BUDGET,
    seeds: int = 1,
    rows_per_seed: int | None = None,
    sample: int = PATIENTS,
    **options: Unpack[Options],
) -> SanityCheck:
    """Shuffle each layer of a copy of `model`, and see whether the explainers notice.

    MIND and Captum's three methods are always checked. Each of `explainers` takes a model and
    returns its scores. `layers` are module names; by default, all with a matrix or a kernel.
    """
    refit = Refit(
        budget,
        whole_number("seeds", seeds),
        None if rows_per_seed is None else whole_number("rows_per_seed", rows_per_seed),
        whole_number("sample", sample),
    )
    for name in {"MIND", "", *EXPLAINERS}.intersection(explainers or {}):
        raise InputError(f"The name {name!r} is reserved, and cannot be in `explainers`.")
    with open_target(model, x, output, **options) as target:
        chosen = [layers] if isinstance(layers, str) else layers or weighted_layers(target)
        jobs, count = [UNSHUFFLED, *dict.fromkeys(chosen)], whole_number("shuffles", shuffles)
        return correlate(refit_layers(target, jobs, count, refit, explainers or {}))


def correlate(refits: Refits) -> SanityCheck:
    def with_original(name: str, scores: Sequence[float | None] | None) -> float | None:
        original = refits[UNSHUFFLED][name][0]
        if not original or not scores:
            return None
        if len(original) != len(scores):
            raise InputError(f"explainers[{name!r}] must return equally many scores each time.")
        return compute_rank_agreement(original, scores)  # type: ignore[arg-type]

    return SanityCheck(
        ceilings={name: with_original(name, own[1]) for name, own in refits[UNSHUFFLED].items()},
        correlations={
            name: {
                layer or "(the model)": [with_original(name, scores) for scores in own[name]]
                for layer, own in refits.items()
                if layer != UNSHUFFLED
            }
            for name in refits[UNSHUFFLED]
        },
    )
