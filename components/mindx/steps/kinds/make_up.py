"""Writes made-up raw tables."""

from mindx.data.made_up import write_made_up_mimic
from mindx.steps.job import Job
from mindx.steps.settings import MadeUpSettings


def run(job: Job) -> None:
    settings = MadeUpSettings(**job.settings)
    write_made_up_mimic(job.out, settings.stays, seed=settings.seed)
    job.record({"made_up_stays": settings.stays})
