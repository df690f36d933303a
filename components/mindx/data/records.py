"""Many small tables, one a stay, parsed as one."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from mindx.data.columns import Columns
from mindx.data.tables import Header, file_errors, find_header, parse_rows


def parse_records(
    records: Iterable[tuple[int, bytes]], required: Sequence[str], where: str
) -> Iterator[Columns]:
    """Their rows, with each one's number in the column `record`. One part for each header."""
    bodies: dict[tuple[str, ...], list[bytes]] = defaultdict(list)
    known: dict[str, Header] = {}
    for number, content in records:
        with file_errors(where):
            lines = content.decode("utf-8-sig").splitlines() or [""]
        header = known.get(lines[0]) or find_header(lines, required, where)
        if header.line == 0:
            known[lines[0]] = header
        rows = [line for line in lines[header.line + 1 :] if line.strip(f" \t{header.separator}")]
        body = f"\n{number}{header.separator}".join(["", *rows])
        bodies[header.separator, *header.spelt].append(body.encode())
    for (separator, *spelt), texts in bodies.items():
        header = Header(0, separator, ["record", *spelt])
        yield parse_rows(b"".join([*texts, b"\n"]), header, ("record", *required), where)
