"""`mindx audit`, as a user runs it."""

import os
import re
import shutil
from contextlib import chdir

import numpy as np
import pytest
import torch

import mindx as library
from mindx_pipelines.dag import build_dag
from mindx_pipelines.model_files import uploads_of
from mindx_pipelines.study_file import load_study
from tests.pipelines.command import SMOKE, mindx, states, summary
from tests.pipelines.user_model import AUDIT, save_weights, write_project


@pytest.fixture(scope="module")
def audited(tmp_path_factory):
    """A folder in which the leaky model has failed its rules."""
    folder = write_project(tmp_path_factory.mktemp("audit"))
    rules = "--must-ignore", "ms.lactate", "<bed>", "--must-use", "age"
    with chdir(folder):
        done = mindx(*AUDIT, "--weights", "leaky.pt", *rules, "--old-weights", "clean.pt", status=1)
    return folder, " ".join(done.stdout.split())


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(write_project(tmp_path))
    return tmp_path


def test_a_broken_rule_exits_1_with_its_evidence_and_a_report(audited):
    folder, shown = audited
    assert "Rule failed: the model must ignore ms.lactate, but it is used. Mean change" in shown
    assert "Rule holds: <bed> is ignored." in shown
    assert "started relying on ms.lactate, and stopped relying on nothing" in shown
    found, page = summary(folder / "mindx-store"), (folder / "mindx-store/report.html").read_text()
    assert found["findings"][0].startswith("The model's AUROC on 450 randomly sampled rows is 0.9")
    assert "may have trained the model" in found["findings"][0]
    assert not re.search("held.out|test (rows|patients)", shown + page, re.IGNORECASE)
    assert found["invariance"]["invariant_set"] == ["<bed>"]
    assert {own["level"] for own in found["invariance"]["subgroup_changes"]} == {"f", "m"}
    assert "&lt;bed&gt;" in page
    assert "<bed>" not in page
    (stored,) = folder.glob("mindx-store/outputs/rules/*")
    one_patients_change = library.load_result(stored).rules[0].swapped.largest
    assert str(one_patients_change)[:8] not in str(found) + page


def test_the_clean_twin_passes_and_only_a_changed_model_is_audited_again(project):
    def redone(*more, status=0):
        done = mindx(*AUDIT, "--must-ignore", "ms.lactate", *more, status=status)
        assert "Warning" not in done.stdout
        return {name for name, state in states(done).items() if state == "done"}

    # This factory reads its weights by itself, so mindx is not told when they change.
    shutil.copy("clean.pt", "current.pt")
    with (project / "model.py").open("a") as file:
        file.write("make = lambda new=make: loaded(new(), 'current.pt')\n")
    assert "rules" in redone()
    assert redone() == {"start", "prepare", "identify", "rules"}
    shutil.copy("leaky.pt", "current.pt")
    assert {"rules", "gates-1"} < redone(status=1)


@pytest.mark.long
def test_a_model_at_chance_stops_the_audit_unless_overridden(project):
    save_weights("noise.pt", [0, 0, 0, 1])
    done = mindx(*AUDIT, "--weights", "noise.pt", status=2)
    assert "no better than chance" in done.stderr
    assert "invariance" not in states(done)
    done = mindx(*AUDIT, "--weights", "noise.pt", "--allow-chance")
    assert "no better than chance" in summary(project / "mindx-store")["findings"][0]


@pytest.mark.long
def test_a_cohort_goes_through_the_users_prepare(project, made_up_tables):
    library.extract("mimic3", made_up_tables).save("cohort")
    (project / "site").mkdir()
    (project / "site" / "installed.py").write_text(
        "import numpy\n"
        "def prepare(cohort): return numpy.nan_to_num(cohort.values[:, :, 7:10], nan=85), 'abc'\n"
        "def make(): return lambda x: x[..., 1].mean(dim=1) / 10 - 9\n"
    )
    command = "audit", "installed:make", "--data", "cohort", "--output", "logit", "--allow-chance"
    settings = "--set", "path.budgets=[]", "--set", "mind.budget=0.7"  # For 80 patients' bounds.
    mindx(*command, *SMOKE, *settings, PYTHONPATH=str(project / "site"))
    found = summary(project / "mindx-store")
    assert found["findings"][0].startswith("The data is made up")
    assert "own prepare(cohort)" in found["findings"][1]
    assert set(found["invariance"]["invariant_set"]) == {"a", "c"}
    assert "sex" in {own["column"] for own in found["invariance"]["subgroup_changes"]}


def test_an_audit_can_add_transformations_and_checks(project):
    (project / "series.py").write_text(
        "import torch, mindx\n"
        "def make():\n"
        "    model = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(24, 1, bias=False))\n"
        "    model[1].weight.data = torch.outer(torch.eye(6)[5], torch.arange(4.0)).view(1, 24)\n"
        "    return model\n"
        "def basis(): return mindx.Basis(torch.eye(6)[:, 4:], ['before', 'last'])\n"
    )
    np.savez("series.npz", x=np.random.default_rng(0).normal(size=(500, 6, 4)))
    command = "audit", "series.py:make", "--data", "series.npz", "--output", "value", *SMOKE
    own = "--set", "own_transform.factory=series.py:basis", "--skip", "path"
    mindx(*command, *own, "--also", "periods,sanity,attributions")
    found = summary(project / "mindx-store")
    for name, part in (("own", "last"), ("periods", "period 4")):
        used = {name for name, score in found["transformed"][name]["scores"].items() if score > 0.1}
        assert used == {f"x{feature}: {part}" for feature in (1, 2, 3)}
    assert found["transformed"]["own"]["reconstruction"]["error"] == pytest.approx(4 / 6, abs=0.05)
    assert found["attributions"]["agreement"]["saliency"]["rho"] == pytest.approx(1)
    assert list(found["sanity"]["correlations"]["MIND"]) == ["1"]
    assert "path" not in found


def test_the_printed_study_has_the_code_and_weights_in_its_keys(project):
    def steps():
        return {step.name: step.settings for step in build_dag(load_study("study.yaml"))}

    rules = "--must-use", "age", "lactate"
    (project / "study.yaml").write_text(
        mindx(*AUDIT, "--weights", "clean.pt", *rules, "--print").stdout
    )
    code, weights = uploads_of(load_study("study.yaml"))
    assert (set(code.files), set(weights.files)) == ({"model.py", "parts/layers.py"}, {"clean.pt"})
    before = steps()
    assert before["rules"]["rules"]["must_use"] == ["age", "lactate"]
    for file, step in (
        ("parts/layers.py", "upload-model-code"),
        ("clean.pt", "upload-model-weights"),
    ):
        with (project / file).open("ab") as changed:
            changed.write(b"\n")
        assert {name for name, own in steps().items() if own != before[name]} == {step}
        before = steps()


class Trap:
    def __reduce__(self):
        return os.mkdir, ("sprung",)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--weights", "absent.pt"], "no file"),
        (["--weights", "whole.pt"], "holds more than weights"),
        (["--weights", "narrow.pt"], "size mismatch"),
        (["--set", "model.factory=model.py:mak"], "no attribute 'mak'"),
        (["--set", "model.factory=absent:make"], "no module absent"),
        (["--data", "typo.npz"], "Did you mean 'patients'"),
        (["--data", "objects.npz"], "astype(str)"),
        (["--weights", "clean.pt", "--must-use", "agee"], "Did you mean 'age'"),
    ],
)
def test_a_fault_is_named_in_one_line(project, arguments, cause):
    torch.save(Trap(), "whole.pt")
    save_weights("narrow.pt", [1])
    np.savez("typo.npz", x=[[1]], patient=[1])
    np.savez("objects.npz", x=[[1]], split=np.array(["train"], dtype=object))
    no_mlflow = {"MLFLOW_TRACKING_URI": "none://"}
    (line,) = mindx(*AUDIT, *arguments, status=2, **no_mlflow).stderr.splitlines()
    assert cause in line
    assert not (project / "sprung").exists()
