"""Looks for encoding in one explainer's masks."""

from mindx.checks.encoding import check_encoding
from mindx.realx.evaluator import Evaluator
from mindx.steps.job import Job
from mindx.steps.rows import job_explainers, job_rows, job_training
from mindx.steps.targets import job_data


def run(job: Job) -> None:
    data, evaluator = job_data(job), Evaluator.load(job.inputs["evaluator"])
    rows, (explainer,) = job_rows(job, data), job_explainers(job).values()
    for part in (evaluator.model, explainer.selector):
        part.to(rows.device)
    result = check_encoding(
        evaluator,
        data.x,
        data.y,
        explainer.scores(data.x) > 0,
        split=rows.split,
        patients=rows.patients,
        seed=rows.seed,
        training=job_training(job),
    )
    result.save(job.out)
    job.record({"gain": result.gain.value})
