"""Sets a model's MIND scores beside Captum's attributions."""

from mindx.checks.attributions import attributions_beside
from mindx.results import load_result
from mindx.steps.job import Job
from mindx.steps.targets import job_data, job_target


def run(job: Job) -> None:
    with job_target(job, job_data(job)) as target:
        scores = load_result(job.inputs["scores"])
        result = attributions_beside(target, scores, job.settings["sample"])
    result.save(job.out)
    job.record({f"spearman {name}": own.rho for name, own in result.agreement.items() if own})
