"""The findings in plain words. Each sentence follows from the numbers, whichever way they fall."""

from collections import Counter

import numpy as np

from mindx.data.made_up import PLANTED
from mindx.mind.invariance import Invariance
from mindx.models.metrics import Estimate
from mindx.report.claims import judge_claims
from mindx.report.summary import NAMES, Summary
from mindx.words import listed

MIN_STAYS = 1000
MIN_TEST_OUTCOMES = 20
OPEN, CLOSED = 0.8, 0.05


def findings(summary: Summary) -> list[str]:
    made_up = ["The data is made up and describes no patient."] * summary.provenance.made_up
    if warning := too_few(summary):
        return [*made_up, warning]
    # The first model that was scored: the LSTM, unless it was skipped.
    lead = list(summary.mind["gates"])[:1]
    return [
        *(" ".join([notice, *(_planted(summary, own) for own in lead)]) for notice in made_up),
        *_accuracy(summary),
        *(line for model in lead for line in _reliance(summary, model)),
        *(_invariance(summary.invariance) if summary.invariance else ()),
        *(_values_and_indicators(summary, model) for model in lead),
        *(_robustness(summary, model) for model in list(summary.attacked_auroc_gain_from_pgd)[:1]),
        *([f"On the CNN, {summary.sanity.finding('MIND')}"] if summary.sanity else ()),
        *([f"For single stays: {' '.join(summary.realx.findings())}"] if summary.realx else ()),
        *_claims(summary),
        _scope(summary.settings["replicates"]),
    ]


def too_few(summary: Summary) -> str | None:
    stays, deaths = sum(summary.stays.values()), summary.deaths["test"]
    if stays >= MIN_STAYS and min(deaths, summary.stays["test"] - deaths) >= MIN_TEST_OUTCOMES:
        return None
    return (
        f"{stays:,} stays are too few for conclusions. That takes at least {MIN_STAYS:,}, with "
        f"{MIN_TEST_OUTCOMES} deaths and {MIN_TEST_OUTCOMES} survivors among the test stays. "
        "The numbers and figures of this run show only that the study works."
    )


def _planted(summary: Summary, model: str) -> str:
    table = summary.table("gates", model)
    if not set(PLANTED) <= set(table.index):
        return "Not all of the variables that death was made to depend on were chosen."
    planted = table.loc[list(PLANTED)]
    # A planted variable's other input is not noise: a value and its indicator inform on each other.
    noise = table[~table["label"].isin(planted["label"])]
    causes = planted["label"].mask(
        planted["is_indicator"], "whether " + planted["label"] + " was measured"
    )
    lowest, highest = planted["score"].min(), np.max(noise["score"].to_numpy(), initial=0)
    return (
        f"Death was made to depend on {listed(causes)}. These score {lowest:.2f} or more, "
        f"{'and' if lowest > highest else 'but'} the {noise['label'].nunique()} variables of pure "
        f"noise score up to {highest:.2f}."
    )


def _accuracy(summary: Summary) -> list[str]:
    models = [name for name in summary.metrics if name != "baseline"]
    if not models:
        return []
    lead, *others = [name for name in models if "pgd" not in name] or models
    text, auroc = f"The {NAMES[lead]} predicts death in hospital", _auroc(summary, lead, "clean")
    if lead in summary.auroc_over_baseline:
        gain = summary.auroc_over_baseline[lead]
        text += (
            f" {_compare(gain, 'better than', 'about as well as', 'worse than')} a logistic "
            f"regression on summary features: AUROC {auroc} against "
            f"{_auroc(summary, 'baseline', 'clean')},"
        )
    else:
        text += f" with an AUROC of {auroc},"
    reached = [f" The {NAMES[name]} reaches {_auroc(summary, name, 'clean')}." for name in others]
    return [f"{text} on {summary.stays['test']:,} test stays.{''.join(reached)}"]


def _reliance(summary: Summary, model: str) -> list[str]:
    table, fits = summary.table("gates", model).query("varies"), summary.mind["gates"][model]
    moved, closed = 100 * np.mean([[fit.distance, fit.closed_distance] for fit in fits], axis=0)
    by_variable = table.groupby("label", sort=False)["score"]
    # Many scores tie near 1, so variables that matter in both ways are named first.
    ranked = by_variable.max()[by_variable.sum().sort_values(ascending=False, kind="stable").index]
    needed, spare = ranked.index[ranked >= OPEN], ranked.index[ranked <= CLOSED].sort_values()
    needs = (
        f"The {NAMES[model]} relies on {len(needed)} of the {len(ranked)} variables at nearly full "
        f"strength: {listed(needed)}."
        if len(needed)
        else f"The {NAMES[model]} needs no variable at full strength. "
        f"It leans most on {listed(ranked.index[:3])}."
    )
    spares = (
        f"Variables that score near 0 ({len(spare)}): {listed(spare)}."
        if len(spare)
        else "No variable scores near 0."
    )
    return [
        needs,
        f"{spares} With every input turned down to its score, predicted risk moves by "
        f"{moved:.1f} percentage points on average, against "
        f"{closed:.1f} with all of them turned off.",
    ]


def _invariance(found: Invariance) -> list[str]:
    return [f"For the LSTM as first trained: {' '.join(found.findings())}"]


def _values_and_indicators(summary: Summary, model: str) -> str:
    def means(name: str) -> list[str]:
        return [f"{np.nan_to_num(side.mean()):.2f}" for side in summary.sides("gates", name)]

    text = "Measured values score {} on average, and whether a value was measured scores {}."
    text = text.format(*means(model))
    if f"{model}-pgd" in summary.mind["gates"]:
        text += f" After adversarial (PGD) training they score {listed(means(f'{model}-pgd'))}."
    return text


def _robustness(summary: Summary, model: str) -> str:
    gain, pgd = summary.attacked_auroc_gain_from_pgd[model], f"{model}-pgd"
    verdict = _compare(gain, "the more robust", "not clearly more robust", "the less robust")
    return (
        f"The {NAMES[pgd]} is {verdict}. When an attacker may move every input by "
        f"{summary.settings['pgd']['epsilon']:g}, its AUROC goes from "
        f"{_auroc(summary, pgd, 'clean')} to {_auroc(summary, pgd, 'attacked')}, and the "
        f"regular model's from {_auroc(summary, model, 'clean')} to "
        f"{_auroc(summary, model, 'attacked')}."
    )


def _claims(summary: Summary) -> list[str]:
    verdicts = Counter[str](claim.verdict for claim in judge_claims(summary))
    words = {"holds": "passed", "mixed": "passed in some trainings only", "does not hold": "failed"}
    counts = (f"{verdicts[name]} {word}" for name, word in words.items() if verdicts[name])
    text = f"Tests of the MIND paper's claims on this data: {listed(counts)}."
    return [text] if verdicts else []


def _scope(trainings: int) -> str:
    if trainings > 1:
        return f"Scores and accuracies are means over {trainings} trainings of each model."
    return (
        "Each model was trained once, so these findings describe these weights alone. Set "
        "replicates to see what holds across trainings."
    )


def _compare(gain: Estimate | None, above: str, unclear: str, below: str) -> str:
    if gain is None or gain.low <= 0 <= gain.high:
        return unclear
    return above if gain.low > 0 else below


def _auroc(summary: Summary, model: str, condition: str) -> str:
    estimate = summary.metrics[model][condition]["auroc"]
    return f"{estimate.value:.3f}" if estimate else "undefined"
