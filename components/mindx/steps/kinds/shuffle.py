"""Shuffles one shard of a model's layers, and explains each shuffled model anew."""

from mindx.checks.shuffling import UNSHUFFLED, Refit, refit_layers, weighted_layers
from mindx.files import write_json
from mindx.steps.job import Job
from mindx.steps.targets import job_data, job_target


def run(job: Job) -> None:
    first, stride = job.settings["shard"]
    with job_target(job, job_data(job)) as target:
        # The DAG is built before anyone has seen a user's layers.
        layers = [UNSHUFFLED, *weighted_layers(target)]
        refit, own = Refit(**job.settings["refit"]), layers[first::stride]
        refits = refit_layers(target, own, job.settings["shuffles"], refit, {})
    write_json(job.out / "refits.json", {"layers": layers, "refits": refits})
    job.record({"layers": len(refits)})
