"""The paper's claims, each tested on every training by a fixed rule."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from mindx.checks.ranks import spearman
from mindx.report.summary import NAMES, Summary

AGREEMENT, SAME_RANKING, LEANING = 0.5, 0.8, 1.25


@dataclass(frozen=True)
class Claim:
    """`found` has each training's numbers. A training in which one is undefined does not hold."""

    claim: str
    rule: str
    found: list[str]
    holding: int
    verdict: Literal["holds", "mixed", "does not hold"]


def judge_claims(summary: Summary) -> list[Claim]:
    tests = (_values_lead, _pgd_drops_indicators, _rho_agrees, _trends, _periods, _attributions)
    return [claim for test in tests for claim in test(summary)]


def _values_lead(summary: Summary) -> Iterator[Claim]:
    if "lstm" in summary.mind["gates"]:
        values, indicators = summary.sides("gates", "lstm")
        rule = "the LSTM's mean score of values is above that of indicators"
        yield _claim(
            "Values matter more than indicators", rule, values > indicators, values, indicators
        )


def _pgd_drops_indicators(summary: Summary) -> Iterator[Claim]:
    for model in summary.mind["gates"]:
        if f"{model}-pgd" in summary.mind["gates"]:
            pgd, regular = (summary.sides("gates", own)[1] for own in (f"{model}-pgd", model))
            rule = "the indicators' mean score is lower with PGD than without"
            yield _claim(f"PGD drops indicators: {NAMES[model]}", rule, pgd < regular, pgd, regular)


def _rho_agrees(summary: Summary) -> Iterator[Claim]:
    for model in summary.mind["residual"]:
        if model in summary.mind["gates"]:
            gates, rho = (summary.trainings(own, model) for own in ("gates", "residual"))
            found = _rhos(spearman(gates[number], rho[number]) for number in gates)
            rule = f"their rank correlation is at least {AGREEMENT}"
            yield _claim(f"Gates and ρ agree: {NAMES[model]}", rule, found >= AGREEMENT, found)


def _trends(summary: Summary) -> Iterator[Claim]:
    for model in summary.mind["trends"]:
        parts = summary.trainings("trends", model).to_numpy()
        rule = "mean and linear both score above quadratic and rest"
        leads = parts[:2].min(axis=0) > parts[2:].max(axis=0)
        yield _claim(f"Low-order trends lead: {NAMES[model]}", rule, leads, *parts)


def _periods(summary: Summary) -> Iterator[Claim]:
    for model in summary.mind["periods"]:
        parts = summary.trainings("periods", model).to_numpy()
        last, others = parts[-1], parts[:-1].mean(axis=0)
        leans, rule = last >= LEANING * others, f"{LEANING} times the mean of the other three"
        if model == "lstm":
            claim, rule = "The LSTM leans on recent hours", f"at least {rule}"
        else:
            claim, rule = f"The {NAMES[model]} does not lean on recent hours", f"under {rule}"
        holds = leans == (model == "lstm")
        yield _claim(claim, f"the last quarter scores {rule}", holds, last, others)


def _attributions(summary: Summary) -> Iterator[Claim]:
    for model, trainings in summary.attributions.items():
        found = [_rhos(own[name] for own in trainings) for name in ("integrated gradients", "SHAP")]
        rule = f"its rank correlations with integrated gradients and SHAP are under {SAME_RANKING}"
        differs = np.max(found, axis=0) < SAME_RANKING
        yield _claim(f"MIND is not mean attribution: {NAMES[model]}", rule, differs, *found)


def _rhos(found: Iterable[Any]) -> Any:
    return np.array([own.rho if own else np.nan for own in found])


def _claim(claim: str, rule: str, holds: Any, *numbers: Any) -> Claim:
    rows = zip(*numbers, strict=True)
    found = [" / ".join(f"{own:.2f}".replace("nan", "undefined") for own in row) for row in rows]
    count = int(np.sum(holds))
    if 0 < count < len(found):
        return Claim(claim, rule, found, count, "mixed")
    return Claim(claim, rule, found, count, "holds" if count else "does not hold")
