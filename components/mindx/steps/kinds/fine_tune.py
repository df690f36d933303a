"""Fine-tunes the encoder, scores it on test texts, and keeps the tokens beside it."""

from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd
from safetensors.numpy import save_file

from mindx.data.notes import load_notes
from mindx.data.prepared import INPUT_PREFIX, Prepared
from mindx.data.splits import SPLITS
from mindx.files import write_json
from mindx.mind.target import open_target
from mindx.models.fine_tuning import fine_tune
from mindx.models.pretrained import quietly
from mindx.plots.curves import loss_figure
from mindx.plots.style import png
from mindx.steps.job import Job
from mindx.steps.targets import PREDICTIONS, ROWS, job_checkpoint


def run(job: Job) -> None:
    notes = load_notes(job.inputs["notes"])
    given: Any = notes.options | {"device": job.device, "checkpoint": job_checkpoint(job)}
    tuned = fine_tune(notes.texts, notes.y, encoder=job.inputs["encoder"], **job.settings, **given)
    tokens, classes = tuned.tokens, tuned.classes
    with quietly():
        tuned.model.save_pretrained(job.out)
        tuned.tokenizer.save_pretrained(job.out)
    arrays = {INPUT_PREFIX + name: own for name, own in tokens.inputs.items()}
    (job.out / ROWS).mkdir()
    Prepared(arrays | notes.options, made_up=notes.made_up).save(job.out / ROWS)
    save_file(
        {"starts": tokens.starts.copy(), "sizes": tokens.sizes}, job.out / "words.safetensors"
    )

    output: Any = "logit" if classes else "value"
    with open_target(
        tuned.model, tokens.inputs, output, tokenizer=tuned.tokenizer, **notes.options
    ) as target:
        by_split = {own: getattr(target, own).predictions.cpu().numpy() for own in SPLITS}
    save_file(by_split, job.out / PREDICTIONS)
    predictions, patients = by_split["test"], target.test.patients
    seen, y = notes.y[notes.split == "train"], notes.y[notes.split == "test"]
    if classes:
        score, guess = (
            np.array(classes)[predictions.argmax(axis=1)] == y,
            pd.Series(seen).mode()[0] == y,
        )
    else:
        score, guess = np.abs(predictions[:, 0] - y), np.abs(np.median(seen) - y)
    scores = {"score": score.mean(), "guess": guess.mean()}
    sizes = {"classes": len(classes), "rows": len(y), "patients": len(set(patients))}
    write_json(
        job.out / "tuned.json",
        scores | sizes | {"cut": tokens.cut, "longest": tokens.ids.shape[1], "output": output},
    )
    job.record({f"cut_{name}": own for name, own in tokens.cut.items()}, asdict(tuned.history))
    figure = loss_figure(tuned.history.train_loss, tuned.history.val_loss)
    (job.shared / "loss.png").write_bytes(png(figure, made_up=notes.made_up))
