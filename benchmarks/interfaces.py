"""Whole commands against scripts of the same library calls, each from a cold start on all cores."""

import json
import shutil
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from benchmarks.harness import MINDX, STAYS, TINY_BERT, Bench, Row
from benchmarks.meters import Run, command
from mindx.catalogue import EXPLAINERS
from mindx.steps.settings import RealXSettings

# Each sets `found` to the figure by which the two sides are compared.
SCRIPTS = {
    "mortality": """
cohort = mindx.extract("mimic3", data)
model = mindx.LSTMClassifier(*cohort.x.shape[:0:-1], width=48)
mindx.train(model, cohort.labelled("train"), cohort.labelled("val"))
given = {"output": "logit", "split": cohort.split, "patients": cohort.patients}
found = mindx.fit_mind(model, cohort.x, subgroups=cohort.subgroups, **given).scores["score"].mean()
""",
    "audit": """
cohort, model = mindx.load_cohort(data), mindx.load_classifier(sys.argv[2])
given = {"output": "logit", "split": cohort.split, "patients": cohort.patients}
found = mindx.fit_mind(model, cohort.x, subgroups=cohort.subgroups, **given).scores["score"].mean()
mindx.fit_budget_path(model, cohort.x, **given)
""",
    "notes": f"""
notes = mindx.extract_notes("mimic3-notes", data)
tuned = mindx.fine_tune(notes.texts, notes.y, encoder={TINY_BERT!r}, **notes.options)
given = notes.options | dict(output="value", tokenizer=tuned.tokenizer, seeds=4, best=3)
result = mindx.fit_mind(tuned.model, notes.texts, **given)
found = mindx.analyse_tokens(result, tuned.tokenizer, notes.texts).tokens.groups["all"].mean_score
""",
    "realx": f"""
cohort = mindx.load_cohort(data)
given = {{own: getattr(cohort, own) for own in ("split", "patients", "feature_names", "groups")}}
explainer = mindx.fit_realx(cohort.x, cohort.y, keep=0.1, **given)
evaluator, (x, y) = mindx.fit_evalx(cohort.x, cohort.y, **given), cohort.labelled("test")
found = evaluator.score(x, y, explainer.explain(x)).auroc
from mindx.checks.captum import unit_attributions
from mindx.mind.target import open_target
from mindx.realx import roles, rows
rows = rows.open_rows(cohort.x, cohort.y, **given)
full = roles.Unmasked(roles.train_on_everything(rows, None, mindx.Training()))
with open_target(full, cohort.x, "logit", split=cohort.split) as target:
    sample, names = rows.test[:{RealXSettings().sample}], {list(EXPLAINERS)}
    peers = {{name: unit_attributions(target, sample, name, rows.units) for name in names}}
evaluator.compare(rows.x[sample], cohort.y[sample.numpy()], peers | {{"Real-X": explainer}})
""",
}
MOST_OVERHEAD = 1 / 1.1


def interfaces(bench: Bench) -> Iterator[Row]:
    for stays in STAYS:
        model = bench.model(cohort := bench.cohort(stays), "lstm")
        (bench.out / "own.py").write_text(
            f"import mindx\nmake = lambda: mindx.load_classifier({str(model)!r})"
        )
        (bench.out / "realx.yaml").write_text("kind: realx\ncases: {source: prepared}")
        studies = {
            "mortality": (
                "run",
                "mortality",
                "--only",
                "lstm,regular,gates,invariance",
                "--set",
                "lstm.width=48",
            ),
            "audit": ("audit", f"{bench.out}/own.py:make", "--output", "logit"),
            "notes": ("run", "notes", "--set", f"encoder={TINY_BERT}", "--set", "attributed=0"),
            "realx": ("run", bench.out / "realx.yaml", "--only", "scores"),
        }
        for name, words in studies.items():
            size = stays // 5 if name == "notes" else stays
            data = bench.tables(size) if name in ("mortality", "notes") else cohort
            ours, peer = (
                _study(bench, name, *words, "--data", data),
                _script(bench, name, data, model),
            )
            interface = "command line" if name == "audit" else "pipeline"
            yield Row(
                f"The {name} study",
                interface,
                f"{size:,} made up",
                ours,
                "the library calls",
                peer,
                MOST_OVERHEAD,
            )


def start_up(bench: Bench) -> Iterator[Row]:
    _study(bench, "", *(demo := ("run", "demo", "--set", "size=smoke")))
    for work, words, seconds in (
        ("A finished study again", (*demo, "--out", bench.out / "store"), 3),
        ("`mindx --help`", ("--help",), 0.3),
    ):
        ours = sorted((command(MINDX, *words) for _ in range(5)), key=lambda own: own.seconds)[2]
        yield Row(work, "command line", "demo" * (seconds == 3), ours, "the limit", Run(seconds), 1)


def _study(bench: Bench, name: str, *words: object) -> Run:
    shutil.rmtree(store := bench.out / "store", ignore_errors=True)
    run, summary = (
        command(MINDX, *words, "--out", store),
        json.loads((store / "summary.json").read_bytes()),
    )
    match name:
        case "mortality":
            scores = [
                own["score"] for own in summary["mind"]["gates"]["lstm"][0]["scores"].values()
            ]
        case "audit":
            scores = list(summary["scores"].values())
        case "notes":
            scores = [summary["vocabulary"]["tokens"]["groups"]["all"]["mean_score"]]
        case "realx":
            scores = [summary["sets"][""]["judgements"][0]["methods"]["Real-X"]["judged"]["auroc"]]
        case _:
            return run
    return replace(
        run,
        quality=f"{'eAUROC' if name == 'realx' else 'mean score'} {sum(scores) / len(scores):.3f}",
    )


def _script(bench: Bench, name: str, *arguments: Path) -> Run:
    ending = "open(sys.argv[-1], 'w').write(f'{found:.3f}')"
    program = f"import sys, mindx; data = sys.argv[1]{SCRIPTS[name]}{ending}"
    run = command(sys.executable, "-c", program, *arguments, bench.out / "found.txt")
    return replace(run, quality=(bench.out / "found.txt").read_text())
