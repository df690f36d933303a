"""Rows of measurements as a Markdown table."""

from typing import Any

from mindx.words import figure

_HEADER = (
    "Work",
    "Through",
    "Cores",
    "Data",
    "mindx",
    "Peer",
    "Its cost",
    "Ratio",
    "Target",
    "Quality: mindx / peer",
)


def markdown(rows: list[dict[str, Any]]) -> str:
    lines = [_HEADER, ["---"] * len(_HEADER), *map(_cells, rows)]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def _cells(row: dict[str, Any]) -> list[str]:
    ours, peer, ratio, target = (row[name] for name in ("ours", "peer", "ratio", "at_least"))
    verdict = ""
    if target and ratio:
        verdict = f"{figure(target)}x: {'met' if ratio >= target else '**missed**'}"
    return [
        *(str(row[name]) for name in ("work", "interface", "cores", "data")),
        _cost(ours) or "not measured",
        row["peer_name"],
        _cost(peer),
        f"{'> ' * peer['is_cut_off']}{figure(ratio)}x" if ratio else "",
        verdict,
        " / ".join(own["quality"] for own in (ours, peer) if own and own["quality"]),
    ]


def _cost(run: dict[str, Any] | None) -> str:
    if not run:
        return ""
    memory = f", {run['peak_mb']:,.0f} MB" if run["peak_mb"] else ""
    memory += f" and {run['gpu_mb']:,.0f} MB on the GPU" if run["gpu_mb"] else ""
    return f"{'> ' * run['is_cut_off']}{figure(run['seconds'])} s{memory}"
