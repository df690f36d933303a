"""Scores explainers, and attributions if there are any, with an evaluator."""

from dataclasses import asdict, replace

from mindx.checks.judgement import Entry, judge, with_attributions
from mindx.files import read_json, write_json
from mindx.realx.evaluator import Evaluator
from mindx.realx.scores import read_score
from mindx.steps.job import Job
from mindx.steps.rows import job_explainers, job_rows, load_attributions
from mindx.steps.targets import job_data


def run(job: Job) -> None:
    data, evaluator = job_data(job), Evaluator.load(job.inputs["evaluator"])
    rows, explainers = job_rows(job, data), job_explainers(job)
    for part in (evaluator.model, *(own.selector for own in explainers.values())):
        part.to(rows.device)
    found = judge(evaluator, rows, explainers, data.arrays.get("truth"), data.arrays.get("risk"))
    full = None
    if attributed := job.inputs.get("attributions"):
        sample, attributions = load_attributions(attributed)
        keeps, full = job.settings["keeps"], read_json(attributed / "full.json")["score"]
        found = with_attributions(found, evaluator, rows, explainers, sample, attributions, keeps)
    ends = {
        "All units": Entry(evaluator.full, full and read_score(full)),
        "None": Entry(evaluator.empty),
    }
    write_json(job.out / "judgement.json", asdict(replace(found, methods=found.methods | ends)))
    judged = {name: own.judged for name, own in found.methods.items()}
    job.record({f"{name} eAUROC": own.auroc for name, own in judged.items() if own.auroc})
