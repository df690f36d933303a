"""The report's words follow from the numbers, and its page stands alone."""

import re
from dataclasses import replace

import numpy as np
import pytest

from mindx.data.cohort import Cohort, Provenance
from mindx.mind.result import MindResult
from mindx.mind.seeds import SeedFits
from mindx.report.claims import judge_claims
from mindx.report.findings import findings
from mindx.report.mortality_figures import draw_figures
from mindx.report.page import render_page
from mindx.report.published import beside_published
from mindx.report.summary import summarise
from mindx_pipelines.mortality_study import MortalityStudy

LABELS = ["<script>alert(1)</script>", "$x^$ {{x}}", "SpO2 (%)"]
RANDOM = np.random.default_rng(0)
Y = (RANDOM.random(1500) < 0.3).astype(np.int8)
COHORT = Cohort(
    ids=np.arange(1500),
    patients=np.arange(1500),
    split=np.repeat(["train", "val", "test"], 500),
    y=Y,
    values=np.where(RANDOM.random((1500, 4, 3)) < 0.5, np.nan, RANDOM.random((1500, 4, 3))),
    variables=["a", "b", "c"],
    labels=LABELS,
    provenance=Provenance("mimic3"),
)
GOOD, POOR = (Y[1000:] * signal + RANDOM.random(500) / 2 for signal in (0.4, 0.05))


def result(scores, parts=()):
    names = COHORT.feature_names
    names = [f"{name}: {part}" for name in names for part in parts] or names
    one, trace = np.array([0.01]), np.zeros((1, 1, 2))
    seeds = SeedFits(np.array([0]), np.array([scores], float), one, one, one, trace, 0.01)
    return MindResult(names, seeds, [0], distance=0.012, closed_distance=0.1, parts=parts)


SCORES = [1, 0.5, 0, 0.3, 0.3, 0]


def summary_of(regular=GOOD, pgd=GOOD, baseline=GOOD, cohort=COHORT, replicates=1, **found):
    accuracy = {
        "lstm": [{"clean": regular, "attacked": regular}],
        "lstm-pgd": [{"clean": pgd, "attacked": pgd}],
        "baseline": [{"clean": baseline}],
    }
    gates = {"lstm": [result(SCORES)], "lstm-pgd": [result(SCORES)]}
    settings = MortalityStudy(name="s", replicates=replicates).model_dump()
    return summarise(settings, cohort, {"accuracy": accuracy, "gates": gates} | found)


def page_of(summary):
    return render_page(summary, draw_figures(summary))


@pytest.mark.parametrize(
    ("risks", "accuracy", "robustness"),
    [
        ({}, "about as well as", "not clearly more robust"),
        ({"regular": POOR}, "worse than", "the more robust"),
        ({"baseline": POOR, "pgd": POOR}, "better than", "the less robust"),
    ],
)
def test_verdicts_go_whichever_way_the_numbers_do(risks, accuracy, robustness):
    first, *_, last, _, _ = findings(summary_of(**risks))
    assert f"{accuracy} a logistic regression" in first
    assert f"The PGD LSTM is {robustness}." in last


def test_findings_name_what_is_needed_and_what_is_not():
    text = " ".join(findings(summary_of()))
    assert f"1 of the 3 variables at nearly full strength: {LABELS[0]}." in text
    assert "score near 0 (1): SpO2 (%)." in text
    assert "moves by 1.2 percentage points on average, against 10.0" in text
    assert "score 0.50 on average, and whether a value was measured scores 0.20" in text


def test_test_rows_without_deaths_give_no_conclusions():
    summary = summary_of(cohort=replace(COHORT, y=Y * (COHORT.split != "test")))
    (only,) = findings(summary)
    assert "too few" in only
    assert "<td>undefined</td>" in page_of(summary)


def test_the_page_opens_with_findings_fetches_nothing_and_keeps_names_as_text():
    page = page_of(summary_of())
    assert page.index("Findings") < page.index("Figure 1.") < page.index("Figure 2.")
    assert set(re.findall(r'(?:src|href)="(\w+)', page)) == {"data"}
    assert "<script" not in page
    assert "&lt;script&gt;alert(1)" in page
    assert "$x^$ {{x}}" in page


def test_one_training_is_said_to_describe_those_weights_alone():
    assert "these weights alone" in findings(summary_of())[-1]
    assert "optimiser noise" in page_of(summary_of())


def test_each_claim_is_judged_on_each_training():
    def parts(*rows):
        return [result(np.tile(row, 6), list("wxyz")) for row in rows]

    backwards = result(SCORES[::-1])
    summary = summary_of(
        replicates=2,
        gates={"lstm": [result(SCORES), backwards], "lstm-pgd": [result([1, 1, 1, 0, 0, 0])] * 2},
        residual={"lstm": [backwards, result(SCORES)]},
        trends={"lstm": parts([0.9, 0.5, 0.4, 0.1], [0.9, 0.3, 0.4, 0.1])},
        periods=dict.fromkeys(["lstm", "transformer"], parts([0.1, 0.2, 0.3, 0.4], [0, 0, 0, 1])),
    )
    claims = {own.claim: own for own in judge_claims(summary)}
    assert {name: own.verdict for name, own in claims.items()} == {
        "Values matter more than indicators": "mixed",
        "PGD drops indicators: LSTM": "holds",
        "Gates and ρ agree: LSTM": "does not hold",
        "Low-order trends lead: LSTM": "mixed",
        "The LSTM leans on recent hours": "holds",
        "The Transformer does not lean on recent hours": "does not hold",
    }
    assert claims["Values matter more than indicators"].found == ["0.50 / 0.20", "0.20 / 0.50"]
    assert "each dot is one training" in page_of(summary)


@pytest.mark.parametrize(
    ("provenance", "shown"),
    [
        (Provenance("mimic3"), True),
        (Provenance("mimic3", True), False),
        (Provenance("meds"), False),
    ],
)
def test_published_numbers_stand_beside_real_mimic_iii_alone(provenance, shown):
    rows = list(beside_published(summary_of(cohort=replace(COHORT, provenance=provenance))))
    assert (("LSTM: mean score of values", 0.2301, 0.5) in rows, bool(rows)) == (shown, shown)


def test_correlations_are_pearsons_over_training_stays_and_steps():
    expected = np.corrcoef(COHORT.x[:500].flatten(0, 1).T)
    np.testing.assert_allclose(summary_of().correlations, expected, atol=1e-3)
