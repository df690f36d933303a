"""Stands for files that the client puts in the store before a run, under this step's key."""

from mindx.errors import InputError
from mindx.steps.job import Job


def run(job: Job) -> None:
    raise InputError("The model's files are not in the store. Put them there with mindx upload.")
