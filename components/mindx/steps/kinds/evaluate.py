"""Scores a trained model on test rows, as they are and under attack."""

from mindx.models.architectures import load_classifier
from mindx.models.frozen import resolve_device
from mindx.models.pgd import Attack
from mindx.models.training import predict
from mindx.steps.job import Job
from mindx.steps.risks import save_risks


def run(job: Job) -> None:
    cohort = job.cohort
    model = load_classifier(job.inputs["model"]).to(resolve_device(job.device))
    risks = {
        name: predict(model, *cohort.labelled("test"), attack=attack).double().sigmoid().numpy()
        for name, attack in (("clean", None), ("attacked", Attack(**job.settings)))
    }
    save_risks(job, cohort, risks)
