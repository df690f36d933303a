"""Picks parts of a study."""

from collections.abc import Sequence

from mindx.errors import InputError, unknown
from mindx.steps.spec import Step


def pick_parts(steps: list[Step], only: Sequence[str], skip: Sequence[str]) -> list[Step]:
    """The last step, with those of its inputs that are wanted, and whatever they need.

    Names of one sort widen `only`, and names of different sorts narrow it: lstm, cnn and trends
    is the trends of those two models. What needs a skipped part is skipped too.
    """
    *earlier, last = steps
    sort_of = {name: sort for step in earlier for sort, name in step.parts.items()}
    for name in (name for name in (*only, *skip) if name not in sort_of):
        if not sort_of:
            raise InputError("This study has no parts to pick or skip.")
        message = str(unknown("part", name, sort_of)).partition(" The choices")[0]
        raise InputError(f"{message} The parts are {', '.join(sort_of)}.")
    skipped = set[str]()
    for step in earlier:
        if step.needs & skipped or set(step.parts.values()) & set(skip):
            if step.is_required:
                raise InputError(
                    f"--skip cannot drop the step {step.name!r}: the study asks for its verdict."
                )
            skipped.add(step.name)

    def is_named(step: Step) -> bool:
        return all(step.parts.get(sort_of[name]) in only for name in only)

    def is_wanted(step: Step) -> bool:
        return step.name not in skipped and (is_named(step) or step.is_required or not step.parts)

    kept = {step.name for step in earlier if step.name in last.needs and is_wanted(step)}
    if only and not any(step.parts and is_named(step) for step in earlier if step.name in kept):
        raise InputError(f"No step of this study is all of {', '.join(only)}, and not skipped.")
    for step in reversed(earlier):
        if step.name in kept:
            kept |= step.needs
    inputs = {role: name for role, name in last.inputs.items() if name in kept}
    return [*(step for step in earlier if step.name in kept), last.but(inputs=inputs)]
