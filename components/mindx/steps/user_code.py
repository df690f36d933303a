"""Imports a user's module and builds their model. This runs their code."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module, invalidate_caches
from types import ModuleType
from typing import Any, ClassVar

import torch
from torch import nn

from mindx.errors import InputError
from mindx.models.frozen import Model
from mindx.models.gating import Transform
from mindx.models.seeding import seeded
from mindx.steps.job import UPLOADED, Job
from mindx.steps.weights import load_weights


class UserCode:
    """The code of one role in a job, such as "model" or "old_model".

    Its uploaded modules are importable only inside `activate`, as another role's may have the same
    names. Every call into the code must be inside it, since a function can import when it runs.
    """

    _active: ClassVar["UserCode | None"] = None

    def __init__(self, job: Job, role: str = "model") -> None:
        self._job, self._role, self._factory = job, role, job.settings[role]
        code = job.inputs.get(f"{role}-code")
        self._directories = [str(code / UPLOADED)] if code else []
        paths = list((code / UPLOADED).iterdir()) if code else []
        self._names = {path.stem for path in paths}
        self._prefixes = tuple(f"{path.name}." for path in paths if path.is_dir())
        self._modules: dict[str, ModuleType] = {}
        invalidate_caches()

    @contextmanager
    def activate(self) -> Iterator[None]:
        if (previous := UserCode._active) is self:
            yield
            return
        hidden, search_path = self._remove_modules(), sys.path.copy()
        sys.modules.update(self._modules)
        sys.path[:0] = self._directories
        UserCode._active = self
        try:
            yield
        finally:
            UserCode._active = previous
            self._modules = self._remove_modules()
            sys.modules.update(hidden)
            sys.path[:] = search_path

    def import_module(self) -> Any:
        name = self._factory.partition(":")[0]
        return _call_without_rows(f"Importing {name}", lambda: import_module(name))

    def build_model(self) -> Model:
        model: Model = self._call_factory()
        if not callable(model):
            raise InputError(f"{self._factory} returns a {type(model).__name__}, not a model.")
        if uploaded := self._job.inputs.get(f"{self._role}-weights"):
            if not isinstance(model, nn.Module):
                raise InputError(
                    f"{self._factory} returns no torch module, so it cannot be given weights."
                )
            (file,) = (uploaded / UPLOADED).iterdir()
            state = load_weights(file, model)
            _call_without_rows(f"Loading {file.name}", lambda: model.load_state_dict(state))
        return model

    def build_transform(self) -> Transform:
        if not isinstance(transform := self._call_factory(), Transform):
            raise InputError(f"{self._factory} must return a mindx.Basis, Codec or Periods.")
        return transform

    def _call_factory(self) -> Any:
        module, name = self.import_module(), self._factory.split(":")[1]
        # Every step builds it anew, and all must get the same one.
        with seeded(0, torch.device("cpu")):
            return _call_without_rows(f"Calling {self._factory}", lambda: getattr(module, name)())

    def _remove_modules(self) -> dict[str, ModuleType]:
        names = [name for name in self._names if name in sys.modules]
        if self._prefixes:
            names += [name for name in list(sys.modules) if name.startswith(self._prefixes)]
        return {name: sys.modules.pop(name) for name in names}


def _call_without_rows(action: str, call: Callable[[], Any]) -> Any:
    """None of these calls is given a patient's row, so their errors can be shown."""
    try:
        return call()
    except Exception as error:
        text = " ".join(str(error).split())[:500]
        raise InputError(f"{action} failed with {type(error).__name__}: {text}") from error
