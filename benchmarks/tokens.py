"""Token gates against the paper's plain L1, and against the fine-tuning that comes before them."""

import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
import torch

import mindx
from benchmarks.harness import SEED, TINY_BERT, Bench, Row
from benchmarks.meters import Run, timed
from mindx.data.made_up_notes import PLANTED_WORDS
from mindx.mind.result import pool_seeds
from mindx.mind.seeds import fit_seeds
from mindx.mind.target import open_target
from mindx.mind.token_gates import TokenProblem
from mindx.models.pretrained import load_model, load_tokenizer
from mindx.models.schedules import PaperSchedule

EPOCHS, SEEDS, PAPER_WEIGHT = 4, 3, 0.1


def planted(bench: Bench) -> Iterator[Row]:
    notes = mindx.extract_notes("mimic3-notes", bench.tables(5000))
    ours, epochs = _tuned_and_gated(bench, notes, folder := bench.out / "notes-model")
    paper = bench.isolated(
        _plain_l1, folder, notes, ours.found.max_distance, bench.cut_off(ours, 30)
    )
    ours = replace(ours, quality=_planted_scores(folder, ours.found.scores["score"]))
    row = Row("Token gates, a seed", "Python", "5,000 made-up notes", ours)
    yield row._replace(peer_name="two epochs of fine-tuning", peer=epochs, at_least=1)
    yield row._replace(
        peer_name="paper's schedule and plain L1, to its stop", peer=paper, at_least=30
    )
    flat = bench.isolated(_gate, folder, notes, True)
    quality = _planted_scores(folder, flat.found.scores["score"])
    flat = replace(flat, seconds=flat.seconds / SEEDS, quality=quality)
    yield row._replace(peer_name="the same solver and budget, with plain L1", peer=flat)


def abstracts(bench: Bench) -> Iterator[Row]:
    file = bench.shared / "medical-abstracts/medical_tc_test.csv.gz"
    notes = mindx.extract_notes(
        "notes-table", file, text="medical_abstract", label="condition_label"
    )
    ours, epochs = _tuned_and_gated(bench, notes, bench.out / "abstracts-model")
    yield Row(
        "Token gates, a seed",
        "Python",
        "2,888 abstracts",
        ours,
        "two epochs of fine-tuning",
        epochs,
        1,
    )


def _tuned_and_gated(bench: Bench, notes: mindx.Notes, folder: Path) -> tuple[Run, Run]:
    tuning, gates = bench.isolated(_tune, folder, notes), bench.isolated(_gate, folder, notes)
    return replace(gates, seconds=gates.seconds / SEEDS), replace(
        tuning, seconds=2 * tuning.seconds / EPOCHS
    )


def _tune(folder: Path, notes: mindx.Notes) -> Run:
    load_model("AutoModel", TINY_BERT)  # Neither side is charged for imports.
    run = timed(
        lambda: mindx.fine_tune(
            notes.texts, notes.y, encoder=TINY_BERT, epochs=EPOCHS, seed=SEED, **notes.options
        )
    )
    for part in run.found[:2]:
        part.save_pretrained(folder)
    return Run(run.seconds)


def _loaded(folder: Path) -> tuple[Any, Any]:
    return load_model("AutoModelForSequenceClassification", folder), load_tokenizer(folder)


def _gate(folder: Path, notes: mindx.Notes, is_plain_l1: bool = False) -> Run:
    if is_plain_l1:  # In a process of its own.
        TokenProblem.weights = lambda self, counts: (counts > 0) / counts.shape[-1]
    model, tokenizer = _loaded(folder)
    output: Any = "value" if model.num_labels == 1 else "logit"

    def fit() -> mindx.MindResult:
        with open_target(
            model, notes.texts, output, tokenizer=tokenizer, **notes.options
        ) as target:
            return pool_seeds(
                fit_seeds(target, SEEDS, target.limit(None, None), None), target, SEEDS
            )

    return timed(fit)


def _plain_l1(folder: Path, notes: mindx.Notes, limit: float, seconds: float) -> Run:
    """In plain PyTorch. As in the paper, it stops when W1 on validation rows passes the limit."""
    model, tokenizer = _loaded(folder)
    given = tokenizer(notes.texts, padding=True, return_tensors="pt")
    ids, mask, table = given["input_ids"], given["attention_mask"], model.get_input_embeddings()
    train, val = (torch.from_numpy(notes.split == own).nonzero()[:, 0] for own in ("train", "val"))
    gates = (1 + 0.02 * torch.randn(table.num_embeddings)).clamp(0, 1).requires_grad_()
    is_special = torch.isin(ids, torch.tensor(tokenizer.all_special_ids))

    def distance(rows: torch.Tensor) -> torch.Tensor:
        with torch.no_grad():
            before = model(ids[rows], mask[rows]).logits
        gated = table(ids[rows]) * gates[ids[rows]].masked_fill(is_special[rows], 1)[..., None]
        return (model(inputs_embeds=gated, attention_mask=mask[rows]).logits - before).abs().mean()

    optimizer, started, moved = (
        (schedule := PaperSchedule()).start([gates], 0),
        time.perf_counter(),
        0.0,
    )
    while (
        is_going := moved <= limit and not schedule.finished
    ) and time.perf_counter() - started < seconds:
        for rows in train[torch.randperm(len(train))].split(schedule.batch_size):
            optimizer.zero_grad()
            (distance(rows) + PAPER_WEIGHT * gates.sum()).backward()
            optimizer.step()
            gates.data.clamp_(0, 1)
        with torch.no_grad():
            moved = distance(val).item()
            schedule.after_epoch(moved + PAPER_WEIGHT * gates.sum().item())
    seen = ids[train][~is_special[train]].unique()
    scores = pd.Series(gates.detach()[seen].numpy(), tokenizer.convert_ids_to_tokens(seen))
    return Run(time.perf_counter() - started, _planted_scores(folder, scores), is_cut_off=is_going)


def _planted_scores(folder: Path, scores: pd.Series) -> str:
    pieces = {word: load_tokenizer(folder).tokenize(word) for word in PLANTED_WORDS}
    filler = scores.drop([piece for own in pieces.values() for piece in own])
    frequent, rare = (
        min(
            scores[pieces[word]].mean()
            for word, (share, _) in PLANTED_WORDS.items()
            if (share < 0.05) == is_rare
        )
        for is_rare in (False, True)
    )
    return f"frequent ≥ {frequent:.2f}, rare ≥ {rare:.2f}, filler ≤ {filler.max():.2f}"
