"""Argument checks that all public functions share. A name has the same type in each of them."""

import inspect
import math
from collections.abc import Callable, Collection, Mapping
from functools import wraps
from numbers import Integral, Real
from typing import Any, ParamSpec, TypeVar, get_args

import numpy as np

import mindx
from mindx.alignment import align_arguments
from mindx.errors import InputError, unknown

Parameters = ParamSpec("Parameters")
Returned = TypeVar("Returned")
Predicate = Callable[[Any], bool]

_NON_NULLABLE_OPTIONS = ("seed", "transform", "pool_rare")


def _is_integer(value: Any) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


def _is_string(value: Any) -> bool:
    return isinstance(value, str)


def _is_collection(value: Any) -> bool:
    is_scalar = isinstance(value, str | bytes | Mapping) or getattr(value, "ndim", 1) == 0
    return isinstance(value, Collection) and not is_scalar


def _is_array(value: Any) -> bool:
    try:
        return _is_collection(value) and (hasattr(value, "shape") or len(np.shape(value)) > 0)
    except ValueError:  # Rows of unequal length.
        return False


def _is_key(value: Any) -> bool:
    return _is_integer(value) or _is_string(value)


def _require_items(predicate: Predicate) -> Predicate:
    return lambda value: _is_collection(value) and all(map(predicate, value))


def _require_values(predicate: Predicate) -> Predicate:
    return lambda value: isinstance(value, Mapping) and all(map(predicate, value.values()))


def _require_any(*predicates: Predicate) -> Predicate:
    return lambda value: any(predicate(value) for predicate in predicates)


def _require_class(name: str) -> tuple[Predicate, str]:
    return lambda value: isinstance(value, getattr(mindx, name)), f"a mindx.{name}"


_is_names = _require_any(_is_string, _require_items(_is_string))
_is_integers = _require_any(_is_integer, _require_items(_is_integer))

_REQUIREMENTS_BY_NAMES: dict[str, tuple[Predicate, str]] = {
    "budget max_distance threshold tolerance max_odds_ratio max_change max_tail keep within "
    "penalty temperature learning_rate": (_is_number, "a finite number"),
    "best rows_per_seed seed batch_size sample shuffles size cases epochs max_tokens": (
        _is_integer,
        "a whole number",
    ),
    "seeds feature_axis": (_is_integers, "a whole number or a list of them"),
    "budgets keeps fractions": (_require_items(_is_number), "a list of numbers"),
    "output task layout method masking sense": (_is_string, "a string"),
    "must_ignore must_use layers": (_is_names, "a name or a list of names"),
    "feature_names": (
        lambda value: _is_string(value) or (_is_array(value) and np.ndim(value) == 1),
        "a list with one name for each feature",
    ),
    "model old new": (callable, "a torch module or a function"),
    "selector predictor": (_require_any(callable, _is_string), "a module, a function or a name"),
    "evaluator": (
        _require_any(callable, _is_string, _require_class("Evaluator")[0]),
        "a network or a fitted mindx.Evaluator",
    ),
    "pick": (_require_any(callable, _is_key), "a position, a key or a function"),
    "gated": (_require_any(_is_key, _require_items(_is_key)), "a key of `x` or a list of them"),
    "embedding": (
        _require_any(_is_string, lambda value: hasattr(value, "num_embeddings")),
        "an nn.Embedding or its name",
    ),
    "tokenizer": (lambda value: hasattr(value, "get_vocab"), "a transformers tokenizer"),
    "pool_rare": (lambda value: isinstance(value, bool | np.bool_), "True or False"),
    "groups": (
        _require_any(_require_values(_is_names), _is_array),
        "a dict of feature names by group, or an array of group names",
    ),
    "y split patients mask": (_is_array, "an array with one entry for each row"),
    "lengths padding": (_require_any(_is_key, _is_array), "an array or a key of `x`"),
    "units": (_require_any(_is_string, _is_array), "a kind of unit or an array of names"),
    "explainers": (_require_values(callable), "a dict of functions by name"),
    "explanations masks": (
        _require_values(lambda value: _is_array(value) or hasattr(value, "findings")),
        "a dict of arrays or results by name",
    ),
    "training": _require_class("Training"),
    "result": _require_class("MindResult"),
}
_REQUIREMENTS = {
    name: requirement
    for names, requirement in _REQUIREMENTS_BY_NAMES.items()
    for name in names.split()
}


def validate_arguments(function: Callable[Parameters, Returned]) -> Callable[Parameters, Returned]:
    """Decorate a public function: check its arguments' names and types, and align pandas rows.

    `**options` must be annotated with `Unpack` of a TypedDict, which lists the accepted names.
    """
    signature = inspect.signature(function)
    parameters = dict(signature.parameters)
    options = parameters.pop("options", None)
    option_names = list(get_args(options.annotation)[0].__annotations__) if options else []
    nullable = {name for name, parameter in parameters.items() if parameter.default is None}
    nullable |= set(option_names).difference(_NON_NULLABLE_OPTIONS)

    @wraps(function)
    def call(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Returned:
        for name in kwargs:
            if name not in parameters and name not in option_names:
                raise unknown("argument", name, [*parameters, *option_names])
        try:
            arguments = dict(signature.bind(*args, **kwargs).arguments)
        except TypeError as error:
            raise InputError(f"{function.__name__}(): {error}.") from None
        arguments |= arguments.pop("options", {})
        for name, value in arguments.items():
            if name in _REQUIREMENTS and not (value is None and name in nullable):
                _validate_type(name, value)
        return function(**arguments | align_arguments(arguments))  # type: ignore[call-arg]

    return call


def _validate_type(name: str, value: Any) -> None:
    predicate, description = _REQUIREMENTS[name]
    if not predicate(value):
        # Anything but a scalar could hold patients' values.
        actual = repr(value) if value is None or isinstance(value, Real) else type(value).__name__
        raise InputError(f"`{name}` must be {description}; got {actual}.")
