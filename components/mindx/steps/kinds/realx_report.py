"""Writes a Real-X study's report.html and summary.json."""

from mindx.data.prepared import load_prepared
from mindx.files import write_json
from mindx.report.realx import read_section
from mindx.report.shared import shareable
from mindx.report.templates import render
from mindx.steps.job import Job


def run(job: Job) -> None:
    # Each role is SET/ROLE, and a study of one set leaves that name empty.
    sections, findings = {}, list[str]()
    for name in dict.fromkeys(role.partition("/")[0] for role in job.inputs):
        own = {
            role.removeprefix(f"{name}/"): path
            for role, path in job.inputs.items()
            if role.startswith(f"{name}/")
        }
        data = load_prepared(own["data"])
        section, prefix = read_section(data.origin, data.made_up, own), name and f"{name}: "
        if section.judgements:
            sections[name] = section
            findings += [data.origin, *(prefix + line for line in section.findings())]
    pictures = {name: own.picture() for name, own in sections.items()}
    sets = [role.removesuffix("/views") for role in job.inputs if role.endswith("/views")]
    views = [f"views-{name.lower()}".rstrip("-") for name in sets]
    page = render(
        "realx.html",
        settings=job.settings,
        findings=findings,
        sections=sections,
        pictures=pictures,
        has_views=bool(views),
    )
    (job.shared / "report.html").write_text(page, encoding="utf-8")
    described = {name: shareable(own) for name, own in sections.items()}
    write_json(
        job.shared / "summary.json", {"findings": findings, "views": views, "sets": described}
    )
    judged = {name: own.replicates[0].judged for name, own in sections.items()}
    job.record({f"{name} eAUROC".strip(): own.auroc for name, own in judged.items() if own.auroc})
