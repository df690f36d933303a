"""Scores the user's model on test rows, and stops the audit of one that is at chance."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np

from mindx.errors import InputError
from mindx.files import write_json
from mindx.mind.target import Target
from mindx.models.accuracy import Accuracy, measure_accuracy, measure_label_accuracy
from mindx.steps.job import Job
from mindx.steps.targets import job_data, job_target


def run(job: Job) -> None:
    data, found = job_data(job), {}
    roles = [role for role in ("model", "old_model") if role in job.settings and "y" in data.arrays]
    for role in roles:
        with job_target(job, data, role, needs_gradients=False) as target:
            found[role] = accuracy = _measure_target(target, data.arrays["y"])
        if accuracy.is_at_chance and not job.settings["allow_chance"]:
            auroc = f"{accuracy.auroc:.2f}" if accuracy.auroc else "undefined"
            raise InputError(
                f"The {role.replace('_', ' ')} is no better than chance: its AUROC on "
                f"{accuracy.rows:,} rows is {auroc}. Check its weights, and the scaling and "
                "order of its inputs. To audit it anyway, add --allow-chance."
            )
    write_json(job.out / "accuracy.json", {role: asdict(own) for role, own in found.items()})
    job.record({f"{role}_auroc": own.auroc.value for role, own in found.items() if own.auroc})


def _measure_target(target: Target, y: Any) -> Accuracy:
    test, row_count = target.test, len(target.all_rows)
    predictions, task = test.predictions.double().cpu().numpy(), test.spec.task
    if y.dtype.kind not in "biuf" or y.shape[:1] != (row_count,):
        raise InputError(f"y must be numbers for {row_count:,} rows; its shape is {y.shape}.")
    labels = y[test.rows.numpy()].reshape(len(test), -1)
    if task == "ambiguous":
        predictions = predictions[:, -1:]
    is_one_hot = labels.shape[1] > 1 and (labels.sum(axis=1) == 1).all()
    if task in ("multiclass", "ambiguous") and is_one_hot:
        labels = labels.argmax(axis=1)[:, None]
    has_several_outputs = task in ("multilabel", "per_step", "survival")
    # A stay's one label applies to each of its steps.
    label_counts = {predictions.shape[1] if has_several_outputs else 1, *[1] * (task == "per_step")}
    if labels.shape[1] not in label_counts:
        raise InputError(
            f"y has shape {y.shape}, but this `task` needs {max(label_counts)} labels for each row."
            + " Use NaN for one that is unknown or censored." * has_several_outputs
        )
    if has_several_outputs:
        valid_mask = test.model.get_output_mask(test.rows)
        is_valid = np.ones(predictions.shape, bool) if valid_mask is None else valid_mask.cpu()
        measure, labels = measure_label_accuracy, np.where(is_valid, labels, np.nan)
    else:
        measure, labels = measure_accuracy, labels[:, 0]
    accuracy = measure(predictions, labels, test.patients, is_probability=test.is_probability)
    return replace(accuracy, has_split=target.has_split)
