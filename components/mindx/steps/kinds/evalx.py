"""Trains an evaluator on the labels."""

from mindx.realx.evaluator import fit_evalx
from mindx.steps.job import Job
from mindx.steps.rows import job_training, row_options
from mindx.steps.targets import job_data


def run(job: Job) -> None:
    data, settings = job_data(job), job.settings
    evaluator = fit_evalx(
        data.x,
        data.y,
        evaluator=settings["backbone"],
        recipe=settings["recipe"],
        training=job_training(job),
        **row_options(job, data),
    )
    evaluator.save(job.out)
    job.record({f"full_{name}": own.value for name, own in evaluator.full.intervals.items()})
