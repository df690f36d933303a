"""A result as plain data that may leave the store."""

from dataclasses import asdict
from typing import Any


def shareable(result: Any) -> dict[str, Any]:
    # An extreme is one patient's number.
    return asdict(result, dict_factory=lambda pairs: {k: v for k, v in pairs if k != "largest"})
