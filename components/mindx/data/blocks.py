"""Cuts delimited text into runs of whole rows, which can be parsed apart."""

from collections.abc import Callable, Iterator
from io import BufferedIOBase
from typing import Any, TypeVar

import numpy as np

from mindx.errors import InputError
from mindx.limits import MAX_RECORD_BYTES

HEAD_BYTES = 1 << 18
BLOCK_BYTES = 1 << 20  # Larger blocks fall out of the processor's cache.

T = TypeVar("T")


class Blocks:
    """There is always at least one, if empty.

    Their memory is used again, as asking the system for more would take as long as parsing.
    """

    def __init__(self, text: BufferedIOBase, lines_skipped: int, where: str) -> None:
        self._text, self._lines_skipped, self._where = text, lines_skipped, where
        self._spare: list[Any] = []

    def __iter__(self) -> Iterator[memoryview]:
        rest = bytearray(self._text.read(HEAD_BYTES))
        del rest[: sum(map(len, rest.splitlines(keepends=True)[: self._lines_skipped]))]
        while True:
            buffer = self._spare.pop() if self._spare else bytearray()
            if len(buffer) <= 2 * len(rest):
                buffer = bytearray(BLOCK_BYTES + 2 * len(rest))
            buffer[: len(rest)] = rest
            if not (fresh := self._text.readinto(memoryview(buffer)[len(rest) :])):
                break
            end = _end_of_rows(buffer, filled := len(rest) + fresh)
            rest = buffer[end:filled]
            if not end and filled > MAX_RECORD_BYTES:
                raise InputError(f"{self._where} has a row of over {MAX_RECORD_BYTES >> 20} MB.")
            yield memoryview(buffer)[:end]
        yield memoryview(rest)

    def use(self, work: Callable[[memoryview], T], block: memoryview) -> T:
        """What `work` returns must not refer to the block."""
        result = work(block)
        if len(block) >= BLOCK_BYTES // 2:
            self._spare.append(block.obj)
        return result


def _end_of_rows(data: bytearray, size: int) -> int:
    """After the last line end that is outside quotes, or the last of all if a quote is astray."""
    line_end = b"\n" if data.find(b"\n", 0, size) >= 0 else b"\r"
    last = end = data.rfind(line_end, 0, size) + 1
    quotes = int(np.count_nonzero(np.frombuffer(data, np.uint8, end) == ord('"')))
    while quotes % 2:
        earlier = data.rfind(line_end, 0, end - 1) + 1
        quotes, end = quotes - data.count(b'"', earlier, end), earlier
    return end or last
