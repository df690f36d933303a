"""Fingerprints the models as they are built now.

Later steps have the fingerprint in their keys, so a changed model never gets an earlier result. It
covers the files that the code reads, every installed package's version, the weights, and the
predictions for all rows, both as they are and with features swapped between rows.
"""

import hashlib
from collections.abc import Iterator
from importlib.metadata import Distribution, distributions

import torch
from torch import Tensor, nn

from mindx.files import write_json
from mindx.mind.target import Target
from mindx.steps.digests import digest_of
from mindx.steps.file_tracking import digest_files, track_opened_files
from mindx.steps.job import Job
from mindx.steps.targets import job_data, job_target


def run(job: Job) -> None:
    torch.set_num_threads(1)  # The last bits of a prediction depend on the number of threads.
    data, digest = job_data(job), hashlib.sha256()
    with track_opened_files() as paths:
        for role in (role for role in ("model", "old_model") if role in job.settings):
            with job_target(job, data, role, needs_gradients=False) as target:
                for tensor in _collect_tensors(target):
                    digest.update(tensor.detach().cpu().flatten().view(torch.uint8).numpy().data)
    identity = {
        "digest": digest.hexdigest(),
        "files": digest_files(paths, job.inputs.values()),
        "packages": digest_of(sorted({_get_release(entry) for entry in distributions()})),
    }
    write_json(job.out / "identity.json", identity)
    job.record({"features": len(target.names)})


def _collect_tensors(target: Target) -> Iterator[Tensor]:
    split, generator = target.all_rows, torch.Generator().manual_seed(0)

    def predict_mixed(rows: Tensor) -> Tensor:
        gates = torch.randint(2, (len(rows), len(target.names)), generator=generator)
        donors = torch.randint(len(split), rows.shape, generator=generator)
        return split.model(rows, gates.to(split.gates()), donors)

    if isinstance(owner := split.model.model.owner, nn.Module):
        yield from (*owner.parameters(), *owner.buffers())
    yield split.predictions
    yield split.predict_with(predict_mixed)
    yield split.predict(split.gates() / 2, split.rows[: split.batch_size])


def _get_release(distribution: Distribution) -> str:
    metadata = distribution.metadata
    return f"{metadata['Name']} {metadata['Version']}"
