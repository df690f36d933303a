"""Captum's attributions of test rows: of the study's model, or of one trained on all units."""

from dataclasses import asdict

import torch
from safetensors.torch import save_file

from mindx.catalogue import EXPLAINERS
from mindx.checks.captum import unit_attributions
from mindx.files import write_json
from mindx.mind.target import open_target
from mindx.models.architectures import load_classifier
from mindx.models.frozen import Model
from mindx.realx.roles import Unmasked, score_on_test, train_on_everything
from mindx.steps.job import Job
from mindx.steps.rows import ATTRIBUTIONS, job_rows, job_training
from mindx.steps.targets import job_data


def run(job: Job) -> None:
    rows, full_score = job_rows(job, job_data(job)), None
    if "model" in job.inputs:
        model: Model = load_classifier(job.inputs["model"])
    else:
        model = Unmasked(
            full := train_on_everything(rows, job.settings["backbone"], job_training(job))
        )
        full_score = asdict(score_on_test(full, rows, torch.ones(len(rows.test), len(rows.units))))
    order = torch.randperm(len(rows.test), generator=torch.Generator().manual_seed(0))
    sample = rows.test[order[: job.settings["sample"]]].sort().values
    with open_target(
        model,
        rows.x,
        "logit" if rows.task.classes else "value",
        task="multiclass",
        feature_axis=rows.units.feature_axis,
        split=rows.split,
        device=job.device,
    ) as target:
        found = {own: unit_attributions(target, sample, own, rows.units) for own in EXPLAINERS}
    save_file({"rows": sample, **found}, job.out / ATTRIBUTIONS)
    write_json(job.out / "full.json", {"score": full_score})
    job.record({"rows": len(sample)})
