import gzip
import shutil
import subprocess
import sys

import pytest

import mindx as library
from tests.pipelines.command import SMOKE, mindx


def rewrite(path, change):
    path.write_bytes(gzip.compress(change(gzip.decompress(path.read_bytes())), 1))


FAULTS = {
    "has no LABEVENTS table": lambda raw: (raw / "LABEVENTS.csv.gz").unlink(),
    "ICUSTAYS.csv.gz has no column INTIME": lambda raw: rewrite(
        raw / "ICUSTAYS.csv.gz", lambda text: text.replace(b"INTIME", b"ARRIVAL")
    ),
    "CHARTEVENTS.csv.gz is truncated": lambda raw: (raw / "CHARTEVENTS.csv.gz").write_bytes(
        (raw / "CHARTEVENTS.csv.gz").read_bytes()[:-100_000]
    ),
    "The cohort is empty": lambda raw: rewrite(
        raw / "ICUSTAYS.csv.gz", lambda text: text.splitlines(keepends=True)[0]
    ),
}


def refusal(*arguments):
    (line,) = mindx(*arguments, status=2).stderr.splitlines()
    return line


@pytest.mark.parametrize(
    "cause", [pytest.param(own, marks=[pytest.mark.long] * ("trunc" not in own)) for own in FAULTS]
)
def test_bad_data_gives_one_line_and_no_output(made_up_tables, tmp_path, cause):
    raw, store = shutil.copytree(made_up_tables, tmp_path / "raw"), tmp_path / "store"
    FAULTS[cause](raw)
    assert cause in refusal("extract", "mimic3", raw, "--out", tmp_path / "cohort")
    assert list(tmp_path.iterdir()) == [raw]
    assert cause in refusal("run", "mortality", *SMOKE, "--data", raw, "--out", store)
    assert not [*store.glob("outputs/*/*"), *store.glob("drafts/*"), *store.glob("*.*")]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["demo", "--set", "mind.seds=3"], "Did you mean 'mind.seeds'?"),
        (["mortalty"], "Did you mean 'mortality'?"),
        (["mortality"], "--data"),
        (["mortality", "--data", "nowhere"], "nowhere is missing"),
    ],
)
def test_bad_usage_is_refused_before_any_work(tmp_path, arguments, cause):
    assert cause in refusal("run", *arguments, "--out", tmp_path / "store")
    assert not list(tmp_path.iterdir())


def test_extract_writes_a_cohort_and_spares_other_files(made_up_tables, tmp_path):
    done = mindx("extract", "mimic3", made_up_tables, "--out", tmp_path / "cohort")
    assert repr(library.load_cohort(tmp_path / "cohort")) in done.stdout
    assert "other files" in refusal("extract", "mimic3", made_up_tables, "--out", tmp_path)


def test_every_listed_study_can_be_printed():
    names = [line.split()[0] for line in mindx("studies").stdout.splitlines()]
    assert {"demo", "mortality", "physionet2012"} <= set(names)
    for name in names:
        assert f"\nname: {name}\n" in mindx("init", name).stdout


@pytest.mark.parametrize(
    ("module", "absent"),
    [
        ("mindx.mind.fit", {"mlflow", "kfp", "boto3", "mindx.steps", "mindx_pipelines"}),
        ("mindx_pipelines.cli", {"torch", "mlflow", "pandas", "pydantic"}),
        ("mindx_pipelines.runs", {"torch", "mlflow"}),
    ],
)
def test_a_layer_loads_only_what_it_needs(module, absent):
    program = f"import sys, {module}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not absent & set(loaded)
