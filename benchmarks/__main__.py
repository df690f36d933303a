"""Measures mindx beside its peers. Writes one JSON file a group, and table.md from all of them."""

import json
import os
from argparse import ArgumentParser
from dataclasses import asdict, replace
from importlib import import_module
from pathlib import Path
from typing import Any

import torch

from benchmarks.harness import Bench, Row
from benchmarks.table import markdown
from benchmarks.validity.rates import format_rates

# Each is MODULE.FUNCTION, which yields rows.
GROUPS = (
    *("fits.lstm", "fits.transformer", "fits.cnn", "fits.transforms", "products.products"),
    *("tokens.planted", "tokens.abstracts", "training.training", "realx.training"),
    *("explaining.explaining", "ranking.ranking", "extraction.events", "extraction.notes"),
    *("scaling.scaling", "interfaces.interfaces", "interfaces.start_up", "recipes.recipes"),
    *("rules.cost", "gpu.gates", "gpu.study"),
)
# Each is a module that yields error rates. "validity" names them all.
VALIDITY_GROUPS = tuple(
    f"validity.{name}" for name in ("rules", "bounds", "intervals", "checks", "realx")
)


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", help=f"by default all: {', '.join(GROUPS)}, validity")
    parser.add_argument("--shared", type=Path, default=Path("../shared/data"), help="the data sets")
    parser.add_argument("--out", type=Path, default=Path("build/bench"))
    parser.add_argument("--threads", type=int, default=2, help="for each side of a Python row")
    parser.add_argument("--patient", action="store_true", help="never cut a slow peer off")
    given = parser.parse_args()
    given.out.mkdir(parents=True, exist_ok=True)
    bench = Bench(given.shared.resolve(), given.out.resolve(), given.threads, given.patient)
    machine = {"processor": dict(torch.cpu.get_capabilities()), "torch": torch.__version__}
    machine |= {"gpu": torch.cuda.get_device_name()} if torch.cuda.is_available() else {}
    for group in given.groups or (*GROUPS, "validity"):
        if group.startswith("validity"):
            for name in VALIDITY_GROUPS if group == "validity" else [group]:
                table = format_rates(import_module(f"benchmarks.{name}").measure_rates())
                (bench.out / f"{name}.md").write_text(table, "utf-8")
                print(table, flush=True)
            continue
        module, function = group.split(".")
        measure = getattr(import_module(f"benchmarks.{module}"), function)
        rows = [_plain(row, bench.threads) for row in measure(bench)]
        content = machine | {"rows": rows}
        (bench.out / f"{group}.json").write_text(json.dumps(content, indent=1), "utf-8")
        print(markdown(rows), flush=True)
    files = (own for group in GROUPS if (own := bench.out / f"{group}.json").exists())
    rows = [row for file in files for row in json.loads(file.read_bytes())["rows"]]
    (bench.out / "table.md").write_text(markdown(rows), "utf-8")


def _plain(row: Row, threads: int) -> dict[str, Any]:
    runs = {"ours": row.ours, "peer": row.peer}
    ratio = row.peer and row.ours and row.peer.seconds / row.ours.seconds
    sides = {name: own and asdict(replace(own, found=None)) for name, own in runs.items()}
    cores = threads if row.interface == "Python" else os.cpu_count()
    return row._asdict() | sides | {"ratio": ratio, "cores": cores}


if __name__ == "__main__":
    main()
