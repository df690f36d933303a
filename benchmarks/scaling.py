"""Each feature on ten times the stays, against itself. A ratio of 0.1 is ten times the time."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import mindx
from benchmarks.harness import STAYS, Bench, Row
from benchmarks.meters import Run, timed
from benchmarks.training import trained


def scaling(bench: Bench) -> Iterator[Row]:
    def runs(stays: int) -> list[Run]:
        model = bench.model(cohort := bench.cohort(stays), "lstm")
        return [
            bench.isolated(_extracted, bench.tables(stays)),
            bench.isolated(trained, cohort, False),
            bench.isolated(_audited, model, cohort),
            bench.isolated(_explained, model, cohort),
        ]

    works = {
        "Extraction": 1 / 11,
        "Training": 1 / 11,
        "`fit_mind`, 24 seeds": 1 / 2,
        "`fit_realx`": None,
    }
    for (work, target), small, large in zip(works.items(), *map(runs, STAYS), strict=True):
        yield Row(
            work, "Python", f"{STAYS[1]:,} made up", large, f"itself on {STAYS[0]:,}", small, target
        )


def _extracted(raw: Path) -> Run:
    extract = mindx.extract
    return replace(timed(lambda: extract("mimic3", raw)), found=None)


def _audited(model: Path, cohort_folder: Path) -> Run:
    cohort, classifier, fit = (
        mindx.load_cohort(cohort_folder),
        mindx.load_classifier(model),
        mindx.fit_mind,
    )
    run = timed(lambda: fit(classifier, cohort.x, output="logit", split=cohort.split))
    return Run(run.seconds, f"test W1 {run.found.distance / run.found.max_distance:.0%} of budget")


def _explained(model: Path, cohort_folder: Path) -> Run:
    cohort, fit = mindx.load_cohort(cohort_folder), mindx.fit_realx
    given = {"model": mindx.load_classifier(model), "output": "logit", "split": cohort.split}
    run = timed(lambda: fit(cohort.x, keep=0.1, **given))
    return Run(run.seconds, f"own AUROC {run.found.own_score.auroc:.3f}")
