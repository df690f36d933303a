"""Fits the gates across budgets."""

from mindx.mind.path import follow_budgets
from mindx.report.figures import drawn
from mindx.steps.job import Job
from mindx.steps.targets import job_data, job_target


def run(job: Job) -> None:
    data = job_data(job)
    with job_target(job, data) as target:
        result = follow_budgets(target, **job.settings["path"])
    result.save(job.out)
    job.record({}, curves={"budget": result.budgets, "test_distance": result.distances})
    (job.shared / "path.png").write_bytes(drawn(result, made_up=data.made_up))
