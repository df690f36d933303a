"""Reads settings from YAML and --set, and says in one line what is wrong with them.

Features that hide mistakes or blow up are refused: repeated keys, aliases, deep nesting.
"""

import json
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar, get_args

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError

from mindx.errors import InputError, unknown
from mindx.limits import MAX_SETTINGS_BYTES, MAX_SETTINGS_DEPTH

Model = TypeVar("Model", bound=BaseModel)


class Settings(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        use_attribute_docstrings=True,
    )


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise _refusal(f"{key.value!r} is set twice", key)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def read_settings(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    if path.stat().st_size > MAX_SETTINGS_BYTES:
        raise InputError(f"{path} is over {MAX_SETTINGS_BYTES >> 10} KB, too large for settings.")
    settings = parse_yaml(path.read_bytes(), str(path))
    if not isinstance(settings, dict):
        raise InputError(f"{path} holds no settings, which are lines of the form NAME: VALUE.")
    return settings


def validated(model: type[Model], settings: dict[str, Any]) -> Model:
    try:
        return model.model_validate(settings)
    except ValidationError as error:
        raise _explain(model, error) from None


def parse_yaml(text: str | bytes, where: str) -> Any:
    try:
        depth = 0
        for event in yaml.parse(text, _Loader):
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            if depth > MAX_SETTINGS_DEPTH:
                raise _refusal(f"nesting is over {MAX_SETTINGS_DEPTH} levels deep", event)
            if isinstance(event, yaml.AliasEvent):
                raise _refusal("aliases are not supported; write the value out", event)
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{where}{line}: {error.problem}.") from None
    except (yaml.YAMLError, ValueError):
        raise InputError(f"{where} cannot be read as YAML in UTF-8.") from None


def setting_names(model: type[BaseModel], prefix: str = "") -> Iterator[str]:
    for name, field in model.model_fields.items():
        yield prefix + name
        for kind in (field.annotation, *get_args(field.annotation)):
            if isinstance(kind, type) and issubclass(kind, BaseModel):
                yield from setting_names(kind, f"{prefix}{name}.")


def unknown_setting(model: type[BaseModel], key: str) -> InputError:
    return unknown("setting", key, setting_names(model))


def apply_overrides(
    model: type[BaseModel], settings: dict[str, Any], changes: Mapping[str, Any]
) -> None:
    """Put `changes`, whose keys are dotted names, into the nested `settings`."""
    known = list(setting_names(model))
    for key, value in changes.items():
        if key not in known:
            raise unknown_setting(model, key)
        if isinstance(value, dict) and any(name.startswith(f"{key}.") for name in known):
            apply_overrides(model, settings, {f"{key}.{name}": own for name, own in value.items()})
            continue
        *sections, name = key.split(".")
        inner = settings
        for section in sections:
            if inner.get(section) is None:
                inner[section] = {}
            if not isinstance(inner := inner[section], dict):
                raise InputError(f"Setting {section} must be a section of settings.")
        inner[name] = value


def parse_overrides(texts: Iterable[str]) -> dict[str, Any]:
    changes = {}
    for text in texts:
        key, equals, value = text.partition("=")
        if not equals:
            raise InputError(f"--set takes KEY=VALUE, such as mind.seeds=8, not {text!r}.")
        changes[key.strip()] = parse_yaml(value, f"--set {key}")
    return changes


def _explain(model: type[BaseModel], error: ValidationError) -> InputError:
    fault = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
    key = ".".join(map(str, fault["loc"]))
    if fault["type"] == "extra_forbidden":
        return unknown_setting(model, key)
    if isinstance(cause := fault.get("ctx", {}).get("error"), InputError):
        return cause
    if fault["type"] == "value_error":
        return InputError(f"Setting {key}: {cause}." if key else f"In the settings, {cause}.")
    if fault["type"] == "missing":
        return InputError(f"Setting {key} is missing.")
    # Text is not repeated, as it may be a credential in the wrong place.
    if fault["type"] == "model_type":
        return InputError(f"Setting {key} should be a section of settings.")
    rule = fault["msg"].removeprefix("Input ").removeprefix("String ")
    if fault["type"].startswith("string_") or fault["type"] == "dict_type":
        return InputError(f"Setting {key} {rule}.")
    return InputError(f"Setting {key} is {json.dumps(fault['input'], default=str)}, but {rule}.")


def _refusal(problem: str, at: Any) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=at.start_mark)
