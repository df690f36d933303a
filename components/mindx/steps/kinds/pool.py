"""Pools the best seeds of all shards and measures them on test rows."""

from mindx.mind.result import pool_seeds
from mindx.mind.seeds import join_seeds, load_seeds
from mindx.report.figures import drawn
from mindx.steps.job import Job
from mindx.steps.targets import job_data, job_target


def run(job: Job) -> None:
    fits = join_seeds([load_seeds(path) for role, path in job.inputs.items() if "shard" in role])
    data = job_data(job)
    with job_target(job, data) as target:
        result = pool_seeds(fits, target, job.settings["best"])
    result.save(job.out)
    job.record(
        {
            "seeds": len(fits.numbers),
            "test_distance": result.distance,
            "test_closed_distance": result.closed_distance,
            "mean_score": result.scores["score"].mean(),
        }
    )
    (job.shared / "scores.png").write_bytes(drawn(result, made_up=data.made_up))
