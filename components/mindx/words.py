"""Small pieces of sentences."""

from collections.abc import Iterable

_NAMES_LISTED = 6


def listed(labels: Iterable[str]) -> str:
    """
    >>> listed("abc"), listed("abcdefghi")
    ('a, b and c', 'a, b, c, d, e, f and 3 more')
    """
    names = list(labels)
    if len(names) > _NAMES_LISTED + 1:
        names = [*names[:_NAMES_LISTED], f"{len(names) - _NAMES_LISTED:,} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def figure(number: float | None) -> str:
    """Three digits, and no exponent where a reader would not expect one.

    >>> [figure(number) for number in (0.000012345, 0.1, 1234.5, 1e-12, None)]
    ['0.0000123', '0.1', '1230', '0', 'unknown']
    """
    return "unknown" if number is None else f"{float(f'{number:.3g}'):.9f}".rstrip("0").rstrip(".")
