"""Turns SIGTERM into an exception, so that a step removes its drafts as it leaves."""

import os
import signal
import sys
from typing import Any

from mindx.steps.spec import STOPPED


def exit_on_sigterm() -> None:
    """A container's first process would otherwise ignore the signal."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(STOPPED))
    sys.unraisablehook = _exit_if_swallowed


def _exit_if_swallowed(unraisable: Any) -> None:
    """Python drops an exception that is raised in a finaliser, and a signal can land in one."""
    if unraisable.exc_type is SystemExit:
        os._exit(STOPPED)
    sys.__unraisablehook__(unraisable)
