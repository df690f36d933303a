"""Correlates the shuffled models' scores with the original ones."""

from mindx.checks.sanity import correlate
from mindx.files import read_json
from mindx.report.figures import drawn
from mindx.steps.job import Job
from mindx.steps.targets import job_data


def run(job: Job) -> None:
    shards = [
        read_json(path / "refits.json") for role, path in job.inputs.items() if "shard" in role
    ]
    refits = {layer: own for shard in shards for layer, own in shard["refits"].items()}
    result = correlate({layer: refits[layer] for layer in shards[0]["layers"]})
    result.save(job.out)
    job.record(result.table["shuffled"].dropna().add_prefix("shuffled ").to_dict())
    (job.shared / "sanity.png").write_bytes(drawn(result, made_up=job_data(job).made_up))
