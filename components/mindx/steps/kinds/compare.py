"""Finds what the model started or stopped relying on since the old one."""

from mindx.mind.comparison import compare_targets
from mindx.steps.job import Job
from mindx.steps.targets import job_data, job_target


def run(job: Job) -> None:
    data = job_data(job)
    with job_target(job, data, "old_model") as old, job_target(job, data) as new:
        result = compare_targets(old, new, *job.settings["limit"], **job.settings["effect_limits"])
    result.save(job.out)
    job.record({"started": len(result.started), "stopped": len(result.stopped)})
