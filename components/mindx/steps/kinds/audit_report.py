"""Writes an audit's report.html and summary.json."""

from dataclasses import replace
from typing import Any

from pydantic import TypeAdapter

from mindx.data.prepared import load_prepared
from mindx.files import read_json, write_json
from mindx.models.accuracy import Accuracy
from mindx.report.audit import Audit
from mindx.results import load_result
from mindx.steps.job import Job


def run(job: Job) -> None:
    data, stored = (
        load_prepared(job.inputs["data"]),
        read_json(job.inputs["accuracy"] / "accuracy.json"),
    )
    accuracy = TypeAdapter(dict[str, Accuracy]).validate_python(stored)
    found: dict[str, Any] = {
        role: load_result(path)
        for role, path in job.inputs.items()
        if role not in ("data", "accuracy")
    }
    audit = Audit(
        settings=job.settings,
        origin=data.origin,
        made_up=data.made_up,
        accuracy=accuracy.get("model"),
        mind=replace(found.pop("pool-gates"), invariance=found["invariance"]),
        path=found.get("path"),
        rules=found.get("rules"),
        comparison=found.get("compare"),
        transformed={
            role.removeprefix("pool-"): own
            for role, own in found.items()
            if role.startswith("pool-")
        },
        attributions=found.get("attributions"),
        sanity=found.get("sanity"),
    )
    write_json(job.shared / "summary.json", audit.summary())
    (job.shared / "report.html").write_text(audit.page(), encoding="utf-8")
    job.record({"invariant_features": len(audit.mind.invariant_set)})
