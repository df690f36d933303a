"""Retrains without Real-X's top units, or on them alone."""

from mindx.checks.roar import run_roar
from mindx.steps.job import Job
from mindx.steps.rows import job_explainers, job_training, row_options
from mindx.steps.targets import job_data


def run(job: Job) -> None:
    data = job_data(job)
    result = run_roar(
        data.x,
        data.y,
        job_explainers(job),
        sense=job.settings["sense"],
        fractions=job.settings["fractions"],
        predictor=job.settings["backbone"],
        training=job_training(job),
        **row_options(job, data),
    )
    result.save(job.out)
    job.record({}, {name: [s.log_likelihood for s in own] for name, own in result.scores.items()})
