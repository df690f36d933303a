"""The errors that users can act on."""

import errno
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches

_MIN_SIMILARITY = 0.7
_MAX_CHOICES_LISTED = 10


class InputError(ValueError):
    """Bad data, settings or arguments. The message is one line and never quotes a patient's row."""


class UnreachableError(RuntimeError):
    """A server is down or out of reach. Trying again later may work."""


class StepFailedError(RuntimeError):
    """Work failed for a reason other than its input."""


@contextmanager
def extra(name: str) -> Iterator[None]:
    """Around the imports that only the extra `name` installs."""
    try:
        yield
    except ImportError as error:
        raise InputError(f"This needs {error.name}. Run: pip install 'mindx[{name}]'") from None


@contextmanager
def memory_advice(setting: str) -> Iterator[None]:
    """Around work whose memory grows with `setting`."""
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        # PyTorch's CPU allocator has no error of its own.
        signs = ("out of memory", "can't allocate memory", "not enough memory")
        if not isinstance(error, MemoryError) and not any(own in str(error) for own in signs):
            raise
        raise InputError(f"Out of memory. Lower {setting}.") from None


def is_disk_full(error: BaseException) -> bool:
    """By its text, as Arrow and safetensors wrap the system's error in their own."""
    codes = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
    return any(os.strerror(code) in str(error) for code in codes)


def unknown(kind: str, name: str, known: Iterable[str]) -> InputError:
    """The error for a name that does not exist. It suggests a near match, or lists a few choices.

    >>> unknown("study", "dmeo", ["demo", "mortality"])
    InputError("Unknown study 'dmeo'. Did you mean 'demo'?")
    >>> unknown("study", "sepsis", ["demo", "mortality"])
    InputError("Unknown study 'sepsis'. The choices are 'demo', 'mortality'.")
    """
    choices = list(known)
    by_folded_name = {choice.casefold(): choice for choice in choices}
    hint = ""
    # The right name under the wrong dotted prefix is nearer than any respelling.
    leaf = name.casefold().rpartition(".")[2]
    same_leaf = [choice for choice in by_folded_name if choice.rpartition(".")[2] == leaf]
    cutoff = 0 if same_leaf else _MIN_SIMILARITY
    if matches := get_close_matches(name.casefold(), same_leaf or by_folded_name, 1, cutoff):
        hint = f" Did you mean {by_folded_name[matches[0]]!r}?"
    elif 0 < len(choices) <= _MAX_CHOICES_LISTED:
        hint = f" The choices are {', '.join(map(repr, choices))}."
    return InputError(f"Unknown {kind} {name!r}.{hint}")
