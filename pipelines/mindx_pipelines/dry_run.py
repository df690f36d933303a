"""Finds which of a study's steps a store already has. Nothing is run or written."""

from collections.abc import Iterator, Sequence

from mindx.steps.execute import START, recipe_of
from mindx.steps.raw import known_fingerprint
from mindx.steps.spec import Step
from mindx.steps.store import Output, Store
from mindx_pipelines.dag import AnyStudy, build_dag

_NEEDS_SHOWN = 4


def look_up(
    steps: Sequence[Step], data: str | None, store: Store
) -> Iterator[tuple[Step, str, Output | None]]:
    """A step that waits has no key until its inputs exist, and may then turn out to be done."""
    done: dict[str, Output] = {}
    for step in (step for step in steps if step.kind != START):
        if not done.keys() >= set(step.inputs.values()):
            yield step, "waits", None
            continue
        reads = data if step.reads_data else None
        raw = reads and known_fingerprint(reads, step.settings["source"], store)
        earlier = {role: done[name] for role, name in step.inputs.items()}
        if found := None if step.fresh else store.find(step.kind, recipe_of(step, earlier, raw)):
            done[step.name] = found
        yield step, "done" if found else "to do", found


def describe_steps(study: AnyStudy, store: Store) -> Iterator[str]:
    found = list(look_up(build_dag(study), study.data, store))
    width = max(len(step.name) for step, _, _ in found)
    for step, state, _ in found:
        needs = sorted(step.needs - {START})
        after = ", ".join(needs) if len(needs) <= _NEEDS_SHOWN else f"{len(needs)} steps"
        yield f"{step.name:{width}}  {state:5}  {after and f'after {after}'}".rstrip()
    yield f"\n{sum(state == 'done' for _, state, _ in found)} of {len(found)} steps are done."
