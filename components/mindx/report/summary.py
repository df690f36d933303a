"""Everything that the mortality report says, as aggregates. Any part of the study may be absent."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from mindx.catalogue import ARCHITECTURES, TRANSFORMS
from mindx.checks.ranks import Spearman
from mindx.checks.sanity import SanityCheck
from mindx.data.cohort import Cohort, Provenance
from mindx.data.splits import SPLITS
from mindx.files import without_nan
from mindx.mind.invariance import Invariance
from mindx.mind.result import MindResult
from mindx.models.metrics import Bootstrap, Estimate, Floats, calibration_bins
from mindx.report.features import feature_correlations, feature_table
from mindx.report.realx import Section

NAMES = {
    "lstm": "LSTM",
    "lstm-pgd": "PGD LSTM",
    "transformer": "Transformer",
    "transformer-pgd": "PGD Transformer",
    "cnn": "CNN",
    "baseline": "Logistic regression",
}
NAMES |= {name: name.upper() for name in ARCHITECTURES if name not in NAMES}

# By analysis and then by model, one result a training.
Found = Mapping[str, Mapping[str, Sequence[Any]]]
Spread = dict[str, float | None]


@dataclass(frozen=True)
class Fit:
    """`budget_spent` has each seed's validation W1 over `max_distance`; the rest is test W1.

    `parts` has each trend's or period's mean score over the features that vary.
    """

    max_distance: float
    budget_spent: list[float]
    best_seeds: list[int]
    distance: float
    closed_distance: float
    weight: float | None
    scores: dict[str, Spread]
    parts: dict[str, Spread]


@dataclass(frozen=True)
class Summary:
    """`metrics` are means over trainings. `mind` is by transformation, model and training.

    `selection_rates` has the share of each variable's test cells that Real-X selects.
    """

    settings: dict[str, Any]
    provenance: Provenance
    steps: int
    stays: dict[str, int]
    deaths: dict[str, int]
    features: dict[str, dict[str, Any]]
    correlations: list[list[float | None]]
    metrics: dict[str, dict[str, dict[str, Estimate | None]]]
    aurocs: dict[str, list[float | None]]
    calibration: dict[str, list[list[float]]]
    auroc_over_baseline: dict[str, Estimate | None]
    attacked_auroc_gain_from_pgd: dict[str, Estimate | None]
    mind: dict[str, dict[str, list[Fit]]]
    attributions: dict[str, list[dict[str, Spearman | None]]]
    invariance: Invariance | None
    sanity: SanityCheck | None
    realx: Section | None = None
    selection_rates: dict[str, float] | None = None

    def trainings(self, transform: str, model: str) -> pd.DataFrame:
        """Scores with a column for each training; for trends and periods, each part's mean."""
        return self._column(transform, model, "score")

    def table(self, transform: str, model: str) -> pd.DataFrame:
        """By feature or part: score, std over seeds, trainings, and what `features` has."""
        each = self.trainings(transform, model)
        columns = {
            "score": each.mean(axis=1),
            "std": self._column(transform, model, "std").mean(axis=1),
        }
        table = pd.DataFrame(columns).assign(trainings=each.to_numpy().tolist())
        return table.join(pd.DataFrame.from_dict(self.features, orient="index"))

    def sides(self, transform: str, model: str) -> tuple[pd.Series, pd.Series]:
        """Each training's mean score of the values, and of the indicators, that vary."""
        table, each = self.table(transform, model), self.trainings(transform, model)
        is_indicator = table["is_indicator"]
        values, indicators = (each[table["varies"] & own] for own in (~is_indicator, is_indicator))
        return values.mean(), indicators.mean()

    def rates_and_scores(self) -> pd.DataFrame | None:
        """By variable: Real-X's rate, and the mean MIND score of the LSTM that it explains."""
        if not self.selection_rates or "lstm" not in self.mind["gates"]:
            return None
        labels = self.table("gates", "lstm").query("varies")["label"]
        scores = self.trainings("gates", "lstm")[0].groupby(labels).mean()
        return pd.DataFrame({"score": scores, "rate": pd.Series(self.selection_rates)}).dropna()

    def _column(self, transform: str, model: str, name: str) -> pd.DataFrame:
        fits = [fit.parts or fit.scores for fit in self.mind[transform][model]]
        return pd.DataFrame([{k: v[name] for k, v in fit.items()} for fit in fits], dtype=float).T


def summarise(settings: dict[str, Any], cohort: Cohort, found: Found) -> Summary:
    """Under "accuracy", `found` has risks for the test rows: "clean" and perhaps "attacked"."""

    def by_model(analysis: str) -> dict[str, Sequence[Any]]:
        return {name: own for name in NAMES if (own := found.get(analysis, {}).get(name))}

    test, features = cohort.split == "test", feature_table(cohort)
    y, bootstrap = cohort.y[test], Bootstrap(cohort.y[test], cohort.patients[test])
    risks = {
        name: {condition: np.stack([one[condition] for one in own]) for condition in own[0]}
        for name, own in by_model("accuracy").items()
    }

    def gain(condition: str, model: str, over: str) -> Estimate | None:
        return bootstrap.gain("auroc", risks[model][condition], risks[over][condition])

    def compute_auroc(risk: Floats) -> float | None:
        auroc = bootstrap.compute_auroc(y[:, None], risk[:, None])
        return auroc.value if auroc else None

    invariance, sanity = (
        [own[0] for own in by_model(a).values()] for a in ("invariance", "sanity")
    )
    return Summary(
        settings=settings,
        provenance=cohort.provenance,
        steps=cohort.values.shape[1],
        stays={name: int((cohort.split == name).sum()) for name in SPLITS},
        deaths={name: int(cohort.y[cohort.split == name].sum()) for name in SPLITS},
        features=features.to_dict("index"),
        correlations=feature_correlations(cohort),
        metrics={
            name: {condition: bootstrap.metrics(risk) for condition, risk in own.items()}
            for name, own in risks.items()
        },
        aurocs={
            name: [compute_auroc(risk) for risk in own["clean"]] for name, own in risks.items()
        },
        calibration={
            name: [part.tolist() for part in calibration_bins(y, own["clean"][0])]
            for name, own in risks.items()
        },
        auroc_over_baseline={
            name: gain("clean", name, "baseline")
            for name in risks
            if "baseline" in risks and name != "baseline"
        },
        attacked_auroc_gain_from_pgd={
            name: gain("attacked", f"{name}-pgd", name) for name in risks if f"{name}-pgd" in risks
        },
        mind={
            transform: {
                name: [_summarise_fit(result, features) for result in own]
                for name, own in by_model(transform).items()
            }
            for transform in TRANSFORMS
        },
        attributions={
            name: [result.agreement for result in own]
            for name, own in by_model("attributions").items()
        },
        invariance=_in_full_words(invariance[0], features) if invariance else None,
        sanity=sanity[0] if sanity else None,
    )


def _summarise_fit(result: MindResult, features: pd.DataFrame) -> Fit:
    parts = pd.DataFrame()
    if result.parts:
        best = result.best_scores
        means = best.reshape(len(best), len(features), -1)[:, features["varies"]].mean(axis=1)
        parts = pd.DataFrame(means, columns=result.parts).agg(["mean", "std"]).T
    return Fit(
        max_distance=result.max_distance,
        budget_spent=(result.seeds.distances / result.max_distance).tolist(),
        best_seeds=result.best_seeds,
        distance=result.distance,
        closed_distance=result.closed_distance,
        weight=result.seeds.weight,
        scores=_spreads(result.scores),
        parts=_spreads(parts),
    )


def _spreads(table: pd.DataFrame) -> dict[str, Spread]:
    rows = zip(table.index, table.to_numpy(), strict=True)
    return {name: dict(zip(("score", "std"), without_nan(own), strict=True)) for name, own in rows}


def _in_full_words(found: Invariance, features: pd.DataFrame) -> Invariance:
    label = features["label"].mask(features["is_indicator"], features["label"] + " (indicator)")
    return replace(
        found,
        ranking=label[found.ranking].tolist(),
        # It is read out from its end, and inputs that never vary are no news.
        invariant_set=label[sorted(found.invariant_set, key=features["varies"].get)].tolist(),
        unmeasured_variables=label[
            sorted(found.unmeasured_variables, key=features["varies"].get)
        ].tolist(),
        subgroup_changes=[
            replace(own, feature=own.feature and label[own.feature])
            for own in found.subgroup_changes
        ],
    )
