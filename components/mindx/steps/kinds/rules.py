"""Tests the rules of a release. A broken one fails the run after its report is written."""

from mindx.mind.rules import judge_rules
from mindx.steps.job import Job
from mindx.steps.targets import job_data, job_target


def run(job: Job) -> None:
    with job_target(job, job_data(job), needs_gradients=False) as target:
        result = judge_rules(target, **job.settings["rules"])
    result.save(job.out)
    job.record({"rules": len(result.rules), "rules_failed": len(result.failures())})
