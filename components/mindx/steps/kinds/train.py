"""Trains one model, against PGD if the settings have an attack."""

from dataclasses import asdict

from mindx.models.architectures import new_classifier
from mindx.models.frozen import resolve_device
from mindx.models.pgd import Attack
from mindx.models.schedules import OneCycle, PaperSchedule
from mindx.models.training import train
from mindx.plots.curves import loss_figure
from mindx.plots.style import png
from mindx.steps.job import Job
from mindx.steps.settings import TrainingSettings
from mindx.steps.targets import job_checkpoint


def run(job: Job) -> None:
    cohort = job.cohort
    settings = TrainingSettings(**job.settings["training"])
    given = settings.model_dump(exclude={"schedule", "seed"}, exclude_none=True)
    _, steps, features = cohort.x.shape
    sizes = {"features": features, "steps": steps, **job.settings["sizes"]}
    model = new_classifier(job.settings["architecture"], seed=settings.seed, **sizes)
    history = train(
        model.to(resolve_device(job.device)),
        cohort.labelled("train"),
        cohort.labelled("val"),
        schedule=OneCycle(**given) if settings.schedule == "fast" else PaperSchedule(**given),
        attack=Attack(**job.settings["pgd"]) if "pgd" in job.settings else None,
        seed=settings.seed,
        checkpoint=job_checkpoint(job),
    )
    model.save(job.out)
    job.record({"best_val_loss": min(history.val_loss)}, curves=asdict(history))
    figure = loss_figure(history.train_loss, history.val_loss)
    (job.shared / "loss.png").write_bytes(png(figure, made_up=cohort.provenance.made_up))
