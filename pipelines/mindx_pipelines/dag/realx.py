"""The steps of Real-X and Eval-X, in a study of their own or in the mortality study."""

from collections.abc import Iterator

from mindx.steps.execute import START
from mindx.steps.settings import RealXSettings
from mindx.steps.spec import Step
from mindx_pipelines.realx_study import RealXStudy

# A step, and its role in the report if that reads it.
Planned = tuple[Step, str]


def realx_study_steps(study: RealXStudy) -> list[Step]:
    is_made_up, steps, reported = study.cases.source == "switch", list[Step](), dict[str, str]()
    for name, keep in study.switch.items() if is_made_up else [("", study.realx.keep)]:
        realx = study.realx.model_copy(update={"keep": study.realx.keep and keep})
        for replicate in range(study.replicates):
            suffix = f"-{name.lower()}" * bool(name) + f"-r{replicate + 1}" * bool(replicate)
            cases = Step(
                name="cases", kind="cases", settings=study.cases.model_dump(), after=(START,)
            )
            if is_made_up:
                made_up = {"name": name, "seed": realx.seed + replicate}
                steps.append(cases := cases.like("cases", f"cases{suffix}", made_up=made_up))
            elif not replicate:
                steps.append(cases.but(reads_data=True))
            reported.setdefault(f"{name}/data", cases.name)
            on_rows = Step(name="", kind="", inputs={"data": cases.name}, device=study.device)
            for step, role in realx_steps(
                realx, on_rows, replicate, study.share_patient_views, suffix
            ):
                sorts = {"set": name} if name else {}
                steps.append(step.but(parts=step.parts and step.parts | sorts))
                reported |= {f"{name}/{role}": step.name} if role else {}
    settings = {"name": study.name}
    return [
        *steps,
        Step(name="report", kind="realx_report", settings=settings, inputs=reported, is_last=True),
    ]


def realx_steps(
    realx: RealXSettings, on_rows: Step, replicate: int, share_views: bool, suffix: str = ""
) -> Iterator[Planned]:
    """`on_rows` has the data as an input, and the model too if that is what is explained."""
    rows = realx.model_dump(include={"task", "units", "size"}) | {"seed": realx.seed + replicate}
    training = realx.model_dump(include={"steps", "batch_size", "learning_rate"})
    on_model = on_rows.like("", rows=rows, training=training, backbone=realx.backbone)
    on_data = on_model.but(
        inputs={role: own for role, own in on_rows.inputs.items() if role != "model"}
    )

    def explain(method: str, name: str, masking: str = "uniform") -> Step:
        fit = realx.sparsity | {"method": method, "masking": masking}
        return on_model.like("explain", name + suffix, fit=fit)

    def using(kind: str, name: str, part: str, inputs: dict[str, Step], **more: object) -> Step:
        names = on_data.inputs | {role: step.name for role, step in inputs.items()}
        return on_data.like(kind, name + suffix, **more).but(inputs=names, parts={"analysis": part})

    methods = ["realx", *([] if replicate else dict.fromkeys(realx.rivals))]
    explainers = {method: explain(method, method) for method in methods}
    evaluator = {"evaluator": on_data.like("evalx", f"evalx{suffix}", recipe="default")}
    attribute = on_model.like("attribute", f"attribute{suffix}", sample=realx.sample)
    attributed = {} if replicate else {"attributions": attribute}
    judged = explainers | evaluator | attributed
    yield from ((step, "") for step in judged.values())
    judge = using("judge", "judge", "scores", judged, keeps=realx.keeps)
    yield judge, f"judge/{replicate}"
    if replicate:
        return

    def shown(step: Step) -> Step:
        """The report has no place for it without the scores."""
        return step.but(after=(judge.name,))

    views = using(
        "views", "views", "views", explainers | attributed, cases=realx.cases, share=share_views
    )
    yield shown(views).but(device="cpu"), "views"
    for method, explainer in explainers.items():
        step = using("encoding", f"encoding-{method}", "encoding", evaluator | {method: explainer})
        yield shown(step), f"encoding/{method}"
    for sense in ("remove", "keep") if realx.roar else ():
        inputs = {"realx": explainers["realx"]}
        step = using("roar", f"roar-{sense}", "roar", inputs, sense=sense, fractions=realx.roar)
        yield shown(step), f"roar/{sense}"
    if realx.authors:
        theirs = on_data.like("evalx", f"evalx-authors{suffix}", recipe="paper")
        fits = {"uniform": explainers["realx"], "paper": explain("realx", "realx-authors", "paper")}
        yield from ((step, "") for step in (theirs, fits["paper"]))
        for masking, fit in fits.items():
            step = using(
                "judge", f"judge-authors-{masking}", "authors", {"evaluator": theirs, "realx": fit}
            )
            yield shown(step), f"authors/{masking}"
