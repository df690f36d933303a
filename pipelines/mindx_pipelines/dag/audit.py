"""The steps of an audit."""

from collections.abc import Iterator

from mindx.data.sources import PREPARED
from mindx.steps.execute import START
from mindx.steps.job import OWN_TRANSFORM
from mindx.steps.spec import Step
from mindx_pipelines.audit_study import AuditStudy
from mindx_pipelines.dag.gates import attribution_step, fit_steps, sanity_steps
from mindx_pipelines.model_files import ModelFiles, model_files


def audit_steps(study: AuditStudy) -> list[Step]:
    files = {role: model_files(role, source) for role, source in study.sources.items()}
    new, models = files["model"], {role: files[role] for role in files if role != OWN_TRANSFORM}
    prepare = Step(
        name="prepare",
        kind="prepare",
        settings={"source": PREPARED, "model": new.factory},
        inputs={role: own.name for role, own in new.uploads.items() if role.endswith("code")},
        reads_data=True,
        fresh=True,
        packages=new.packages,
        after=(START,),
    )
    identify = _on_models(study, models).like("identify").but(fresh=True)
    both, one = (_on_models(study, own, identify.name) for own in (models, {"model": new}))
    accuracy = both.like("accuracy", allow_chance=study.allow_chance)
    both, one = (own.but(after=(accuracy.name,)) for own in (both, one))
    invariance = one.like("invariance", limit=study.mind.limit, threshold=study.threshold)
    *shards, pool = fit_steps(study.mind, one, "gates", is_main=True)
    steps, reported = [*shards, pool, invariance], [accuracy, invariance, pool]
    for part, (*earlier, last) in _optional_parts(study, files, one, both):
        steps += [*earlier, last.but(parts={"analysis": part})]
        reported.append(last)
    steps.sort(key=lambda step: step.kind != "path")  # Started last, it would run on alone.
    report = Step(
        name="report",
        kind="audit_report",
        settings={"name": study.name, "model": new.factory},
        inputs={"data": prepare.name} | {own.name: own.name for own in reported},
        is_last=True,
    )
    uploads = [upload.step for own in files.values() for upload in own.uploads.values()]
    return [*uploads, prepare, identify, accuracy, *steps, report]


def _optional_parts(
    study: AuditStudy, files: dict[str, ModelFiles], one: Step, both: Step
) -> Iterator[tuple[str, list[Step]]]:
    mind, rules = study.mind, study.rules
    if rules.must_ignore or rules.must_use:
        yield (
            "rules",
            [one.like("rules", rules=rules.model_dump()).but(fresh=True, is_required=True)],
        )
    if study.old_model:
        limits = rules.model_dump(include={"max_odds_ratio", "max_change", "tolerance"})
        yield "compare", [both.like("compare", limit=mind.limit, effect_limits=limits)]
    if study.path.budgets:
        path = study.path.model_dump() | {"rows_per_seed": mind.rows_per_seed}
        yield "path", [one.like("path", path=path)]
    for part in dict.fromkeys(study.also):
        if part == "sanity":
            yield part, sanity_steps(study.checks, mind, one)
        elif part == "attributions":
            yield part, [attribution_step(study.checks, one, part, "pool-gates")]
        else:
            yield part, fit_steps(mind, one.like("", transform=part), part, is_main=False)
    if study.own_transform:
        own = {role: files[role] for role in ("model", OWN_TRANSFORM)}
        identify = _on_models(study, own, "identify").like("identify", "identify-own")
        identify = identify.but(fresh=True)
        on_model = _on_models(study, own, identify.name).but(after=one.after)
        yield "own", [identify, *fit_steps(mind, on_model, "own", is_main=False)]


def _on_models(study: AuditStudy, models: dict[str, ModelFiles], identity: str = "") -> Step:
    inputs = {role: own.name for files in models.values() for role, own in files.uploads.items()}
    return Step(
        name="",
        kind="",
        settings={role: files.factory for role, files in models.items()}
        | {"inputs": study.inputs.model_dump(), "batch_size": study.mind.batch_size},
        inputs=inputs | {"data": "prepare"} | ({"identity": identity} if identity else {}),
        packages=tuple(name for files in models.values() for name in files.packages),
        device=study.device,
    )
