"""The steps that fit and check one model's scores, in any study.

`on_model` is a step that has what finds the model and its rows.
"""

from mindx.steps.settings import CheckSettings, FitSettings, MindSettings
from mindx.steps.spec import Step


def fit_steps(mind: MindSettings, on_model: Step, name: str, *, is_main: bool) -> list[Step]:
    """The shards, and last the step that pools them."""
    fit = mind.model_dump(include=set(FitSettings.model_fields))
    seeds = mind.seeds if is_main else mind.other_seeds or mind.seeds
    count = min(mind.shards, seeds)
    shards = [
        on_model.like("gates", f"{name}-{n + 1}", fit=fit, seeds=list(range(n, seeds, count)))
        for n in range(count)
    ]
    return [*shards, _joining(on_model.like("pool", f"pool-{name}", best=mind.best), shards)]


def attribution_step(checks: CheckSettings, on_model: Step, name: str, pool: str) -> Step:
    step = on_model.like("attributions", name, sample=checks.sample)
    return step.but(inputs=step.inputs | {"scores": pool})


def sanity_steps(checks: CheckSettings, mind: MindSettings, on_model: Step) -> list[Step]:
    """The shards, and last the step that correlates them."""
    refit = mind.model_dump(include={"budget", "rows_per_seed"})
    refit |= checks.model_dump(include={"seeds", "sample"})
    shared = {"refit": refit, "shuffles": checks.shuffles}
    shards = [
        on_model.like("shuffle", f"shuffle-{n + 1}", shard=[n, checks.shards], **shared)
        for n in range(checks.shards)
    ]
    return [*shards, _joining(on_model.like("sanity").but(device="cpu"), shards)]


def _joining(step: Step, shards: list[Step]) -> Step:
    return step.but(inputs=step.inputs | {f"shard-{n}": own.name for n, own in enumerate(shards)})
