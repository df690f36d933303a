"""Scores a logistic regression on test rows."""

from mindx.models.baseline import logistic_risk
from mindx.steps.job import Job
from mindx.steps.risks import save_risks


def run(job: Job) -> None:
    cohort = job.cohort
    save_risks(job, cohort, {"clean": logistic_risk(cohort)})
