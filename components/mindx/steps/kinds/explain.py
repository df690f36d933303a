"""Trains an explainer: of the study's model if it has one, and else of the labels."""

from mindx.models.architectures import load_classifier
from mindx.realx.fit import fit_realx
from mindx.steps.job import Job
from mindx.steps.rows import job_training, row_options
from mindx.steps.targets import job_data


def run(job: Job) -> None:
    data = job_data(job)
    options, y = row_options(job, data), data.y
    if "model" in job.inputs:
        model = load_classifier(job.inputs["model"])
        options, y = options | {"model": model, "output": "logit"}, None
    explainer = fit_realx(
        data.x,
        y,
        predictor=job.settings["backbone"],
        training=job_training(job),
        **job.settings["fit"],
        **options,
    )
    explainer.save(job.out)
    own = explainer.own_score
    job.record({"kept": own.kept} | {name: found.value for name, found in own.intervals.items()})
