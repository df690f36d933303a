"""What all results do: print as a table, show in a notebook, and save and load."""

from abc import ABC, abstractmethod
from dataclasses import asdict
from html import escape
from importlib import import_module
from pathlib import Path
from textwrap import fill
from typing import Any, ClassVar, Self

import pandas as pd

from mindx.errors import InputError
from mindx.files import StrPath, read_json, whole_folder, write_json

_ROWS_SHOWN = 40


class Result(ABC):
    """A dataclass of plain values, unless it overrides `_write` and `_read`."""

    _FILES: ClassVar[tuple[str, ...]] = ("result.json",)

    @abstractmethod
    def findings(self) -> list[str]:
        """What was found, in plain words."""

    @property
    @abstractmethod
    def table(self) -> pd.DataFrame: ...

    def __repr__(self) -> str:
        table = self.table
        text = table.to_string(max_rows=_ROWS_SHOWN, float_format="%.4f") if len(table) else ""
        return "\n".join([*(fill(line, 100) for line in self.findings()), text]).rstrip()

    def _repr_html_(self) -> str:
        table = self.table.to_html(max_rows=_ROWS_SHOWN, float_format="%.4f")
        lines = "".join(f"<p>{escape(line)}</p>" for line in self.findings())
        # Notebooks would typeset what stands between two dollar signs.
        return f'<div class="tex2jax_ignore mathjax_ignore">{lines}{table}</div>'

    def save(self, folder: StrPath) -> None:
        """Read it back with `mindx.load_result`."""
        with whole_folder(folder, replaces=self._FILES) as draft:
            write_json(draft / "result.json", {"kind": type(self).__name__, **self._write(draft)})

    def _write(self, folder: Path) -> dict[str, Any]:
        return asdict(self)  # type: ignore[call-overload, no-any-return]

    @classmethod
    def _read(cls, folder: Path, content: dict[str, Any]) -> Self:
        from pydantic import TypeAdapter

        return TypeAdapter(cls).validate_python(content)


def load_result(folder: StrPath) -> Any:
    """Read what any result's `save` wrote."""
    content = read_json(Path(folder) / "result.json")
    kind = getattr(import_module("mindx"), content.pop("kind"), None)
    if not (isinstance(kind, type) and issubclass(kind, Result)):
        raise InputError(f"{folder} holds a kind of result that only a later mindx reads.")
    return kind._read(Path(folder), content)
