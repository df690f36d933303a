"""Finds the invariant set, and tests it on all test rows and in subgroups."""

from mindx.mind.invariance import prove_invariance
from mindx.report.figures import drawn
from mindx.steps.job import Job
from mindx.steps.targets import job_data, job_target


def run(job: Job) -> None:
    data = job_data(job)
    with job_target(job, data) as target:
        limit = target.limit(*job.settings["limit"])
        result = prove_invariance(target, limit, job.settings["threshold"], data.subgroups)
    result.save(job.out)
    job.record({"invariant_features": len(result.invariant_set), "test_change": result.change.mean})
    (job.shared / "removal.png").write_bytes(drawn(result, made_up=data.made_up))
