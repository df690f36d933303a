"""Writes the mortality study's report.html and summary.json."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np

from mindx.files import write_json
from mindx.report.claims import judge_claims
from mindx.report.findings import findings
from mindx.report.mortality_figures import draw_figures
from mindx.report.page import render_page
from mindx.report.realx import read_section
from mindx.report.shared import shareable
from mindx.report.summary import summarise
from mindx.results import load_result
from mindx.steps.job import Job
from mindx.steps.risks import load_risks


def run(job: Job) -> None:
    # The roles are ANALYSIS/MODEL/REPLICATE in order, realx/ROLE, and the cohort.
    realx = {
        role.removeprefix("realx/"): own
        for role, own in job.inputs.items()
        if role.startswith("realx/")
    }
    found: dict[str, dict[str, list[Any]]] = defaultdict(dict)
    for role, path in job.inputs.items():
        if not role.startswith(("cohort", "realx/")):
            analysis, model, _ = role.split("/")
            load = load_risks if analysis == "accuracy" else load_result
            found[analysis].setdefault(model, []).append(load(path))
    summary = summarise(job.settings, cohort := job.cohort, found)
    if realx:
        explainer = load_result(realx["explainer"])
        by_cell = np.array(explainer.rates)[explainer.selector.units.number]
        rates = dict(zip(cohort.labels, by_cell.mean(axis=0).tolist(), strict=False))
        section = read_section("", cohort.provenance.made_up, realx)
        summary = replace(summary, realx=section, selection_rates=rates)
    figures = draw_figures(summary)
    said: dict[str, Any] = {
        "findings": findings(summary),
        "claims": list(map(shareable, judge_claims(summary))),
    }
    said["views"] = ["views"] * ("views" in realx)
    write_json(job.shared / "summary.json", said | shareable(summary))
    (job.shared / "report.html").write_text(render_page(summary, figures), encoding="utf-8")
    for name, image in figures.items():
        (job.shared / f"{name}.png").write_bytes(image)
    job.record(
        {
            f"{name}_{condition}_auroc": auroc.value
            for name, conditions in summary.metrics.items()
            for condition, metrics in conditions.items()
            if (auroc := metrics["auroc"])
        }
    )
