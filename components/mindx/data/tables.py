"""Streams named columns out of delimited text files.

Arrow's own messages quote the row at fault, so none of them is passed on.
"""

import csv
import re
import zlib
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import IO, Any
from zipfile import BadZipFile

import numpy as np
import pyarrow as pa
import pyarrow.csv
from isal import igzip, igzip_lib
from numpy.typing import NDArray

from mindx.data.blocks import HEAD_BYTES, Blocks
from mindx.data.columns import Columns, not_utf8
from mindx.data.raw import Entry, size_of
from mindx.errors import InputError
from mindx.progress import progress

SEPARATORS = ",;\t|"
MAX_LINES_ABOVE_HEADER = 20

_BLANK = f" {SEPARATORS}"
_MOST_THREADS = 8
# Enough to keep a thread busy while the caller works on what it was given.
_BLOCKS_AHEAD = 32


@dataclass(frozen=True)
class Header:
    """`spelt` is as in the file, and `names` as `column_name` gives them."""

    line: int
    separator: str
    spelt: list[str]

    @cached_property
    def names(self) -> list[str]:
        return list(map(column_name, self.spelt))


def column_name(spelt: str) -> str:
    """
    >>> column_name(" Subject ID ")
    'subject_id'
    """
    return re.sub(r"\s+", "_", spelt.strip().lower())


def find_header(lines: Sequence[str], required: Sequence[str], where: str) -> Header:
    """The line and separator that give the most of the `required` names."""
    best, best_count = None, 0
    for number, line in enumerate(lines[: MAX_LINES_ABOVE_HEADER + 1]):
        for separator in SEPARATORS:
            cells = csv.reader(
                [line[: csv.field_size_limit()]], delimiter=separator, skipinitialspace=True
            )
            header = Header(number, separator, [cell.strip() for cell in next(cells, [])])
            if (count := len(set(required).intersection(header.names))) > best_count:
                best, best_count = header, count
            if best and best_count == len(set(required)):
                return best
    missing = ", ".join(name.upper() for name in required if not best or name not in best.names)
    raise InputError(f"{where} has no {'column' if best else 'header with the columns'} {missing}.")


def read_header(file: Entry, required: Sequence[str]) -> Header:
    with _opened(file) as (text, _):
        head = text.read(HEAD_BYTES)
        lines = head.splitlines()[: MAX_LINES_ABOVE_HEADER + 1]
        whole = lines[:-1] if len(head) >= HEAD_BYTES and len(lines) > 1 else lines
        return find_header([line.decode("utf-8-sig") for line in whole], required, str(file))


def stream_table(
    file: Entry, header: Header, wanted: Sequence[str], only: tuple[str, NDArray[Any]] | None = None
) -> Iterator[tuple[int, Columns]]:
    """For each block in order, its number of rows and the `wanted` columns of those kept.

    `only` is a column and the small whole numbers to keep in it. Cells must still go through
    `Columns.checked`, which is left until few rows remain. Blocks are parsed on several threads;
    Arrow's own streaming reader uses one.
    """
    column, codes = only or ("", np.array([], dtype=int))
    is_kept = np.bincount(codes, minlength=codes.max(initial=0) + 2) > 0

    def parsed(block: memoryview) -> tuple[int, Columns]:
        if not only:
            return len(rows := _parse(block, header, wanted, str(file))), rows
        rows = _with_codes(block, header, wanted, str(file), column)
        return len(rows), rows.filter(is_kept.take(np.asarray(rows.table[column]), mode="clip"))

    threads, size = min(pa.cpu_count(), _MOST_THREADS), size_of(file)
    with (
        _opened(file) as (text, raw),
        ThreadPoolExecutor(threads) as pool,
        progress(f"read {file.name}") as done,
    ):
        waiting = deque[Future[tuple[int, Columns]]]()
        blocks = Blocks(text, header.line + 1, str(file))
        for block in blocks:
            waiting.append(pool.submit(blocks.use, parsed, block))
            if len(waiting) > _BLOCKS_AHEAD * threads:
                yield waiting.popleft().result()
            done(raw.tell() / size)
        yield from (future.result() for future in waiting)


def read_table(file: Entry, required: Sequence[str]) -> Columns:
    """A small file's `required` columns, without its empty rows."""
    parts = [rows for _, rows in stream_table(file, read_header(file, required), required)]
    return Columns.joined(parts).checked().without_empty_rows()


def parse_rows(
    text: bytes | memoryview, header: Header, wanted: Sequence[str], where: str
) -> Columns:
    """The `wanted` columns of whole rows, which have no header among them."""
    return _parse(text, header, wanted, where).checked()


def _with_codes(
    block: memoryview, header: Header, wanted: Sequence[str], where: str, column: str
) -> Columns:
    """With `column` as whole numbers, 0 where empty. Arrow reads plain ones fastest."""
    with suppress(InputError):
        rows = _parse(block, header, wanted, where, whole=column)
        if not rows.table[column].null_count:
            return rows
    rows = _parse(block, header, wanted, where)
    codes = np.nan_to_num(rows.checked().codes(column)).astype(np.int64)
    place = rows.table.column_names.index(column)
    return replace(rows, table=rows.table.set_column(place, column, [codes]))


def _parse(
    text: bytes | memoryview, header: Header, wanted: Sequence[str], where: str, whole: str = ""
) -> Columns:
    names = header.names
    if twice := [name for name in wanted if names.count(name) > 1]:
        raise InputError(f"{where} has two columns named {twice[0].upper()}.")
    with file_errors(where):
        table = pyarrow.csv.read_csv(
            pa.BufferReader(text if len(text) > 3 or bytes(text).strip() else b"\n"),
            # A thread of Arrow's that still holds the handler below hangs Python's exit.
            pyarrow.csv.ReadOptions(
                use_threads=False, block_size=len(text) + 2, column_names=names
            ),
            pyarrow.csv.ParseOptions(
                delimiter=header.separator,
                invalid_row_handler=lambda row: "error" if row.text.strip(_BLANK) else "skip",
            ),
            pyarrow.csv.ConvertOptions(
                include_columns=list(dict.fromkeys(wanted)),
                column_types={
                    name: pa.int64() if name == whole else pa.string() for name in wanted
                },
                check_utf8=False,
            ),
        )
    return Columns(table, where, header.separator)


@contextmanager
def file_errors(where: Entry | str) -> Iterator[None]:
    try:
        yield
    except PermissionError:
        raise InputError(f"{where} cannot be read: permission denied.") from None
    except (OSError, EOFError, zlib.error, igzip_lib.IsalError, BadZipFile):  # type: ignore[misc]
        raise InputError(f"{where} is truncated or damaged. Download or copy it again.") from None
    except UnicodeDecodeError:
        raise not_utf8(where) from None
    except pa.ArrowInvalid:
        raise InputError(
            f"{where} has a row with more or fewer cells than its header. Is the file cut short?"
        ) from None


@contextmanager
def _opened(file: Entry) -> Iterator[tuple[Any, IO[bytes]]]:
    """Its text, and the file under that."""
    with file_errors(file), file.open("rb") as raw:
        yield igzip.open(raw) if file.name.lower().endswith(".gz") else raw, raw
