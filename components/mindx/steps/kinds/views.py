"""Draws single test cases, and a blind ranking sheet of them. Neither is shared by default."""

from typing import Any

import numpy as np
import pandas as pd
import torch

from mindx.checks.judgement import matched_masks
from mindx.report.sheet import selection_picture, write_ranking_sheet
from mindx.report.templates import render
from mindx.steps.job import PRIVATE, Job
from mindx.steps.rows import job_explainers, job_rows, load_attributions
from mindx.steps.targets import job_data

_VIEWED = 10
_ATTRIBUTION = "integrated gradients"


def run(job: Job) -> None:
    data = job_data(job)
    rows = job_rows(job, data)
    sample, attributions = load_attributions(job.inputs["attributions"])
    x, labels = rows.x[sample], np.asarray(data.y).reshape(-1)[sample.numpy()]
    kept = {name: own.scores(x) > 0 for name, own in job_explainers(job).items()}
    matched = matched_masks(rows, x, next(iter(kept.values())), attributions)
    kept[_ATTRIBUTION] = matched[_ATTRIBUTION]

    # The classes take turns, so that a rare one is seen.
    order = np.random.default_rng(0).permutation(len(x))
    turns = pd.Series(labels[order]).groupby(labels[order]).cumcount()
    chosen = torch.from_numpy(order[np.argsort(turns, kind="stable")][: job.settings["cases"]])
    shown: Any = x[chosen].float().numpy()
    names = rows.units.feature_names
    captions = [f"labelled {own}" for own in labels[chosen.numpy()]]
    if "cohort" in job.inputs:
        cohort = job.cohort
        shown, names = cohort.values[sample[chosen].numpy()], cohort.labels
        captions = ["died in hospital" if own else "survived" for own in labels[chosen.numpy()]]
    masks = {
        name: rows.units.expand(own[chosen]).numpy()[..., : shown.shape[-1]]
        for name, own in kept.items()
    }

    layout, folder = rows.units.layout, job.out / PRIVATE
    described = {"captions": captions, "layout": layout, "feature_names": names}
    write_ranking_sheet(folder, shown, masks, cases=len(shown), made_up=data.made_up, **described)  # type: ignore[arg-type]
    cases = [
        {
            "caption": caption,
            "pictures": {
                name: selection_picture(shown[number], own[number], layout, names, data.made_up)
                for name, own in masks.items()
            },
        }
        for number, caption in enumerate(captions[:_VIEWED])
    ]
    page = render(
        "patients.html", cases=cases, layout=layout, origin=data.origin, settings={"name": "Cases"}
    )
    for place in (folder, *[job.shared] * job.settings["share"]):
        (place / "patients.html").write_text(page, encoding="utf-8")
    job.record({"cases": len(shown)})
