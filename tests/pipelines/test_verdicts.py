"""An audit's verdict is never stale, dropped or mistaken for a crash."""

import json

import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from torch import nn

import mindx as library
from mindx.steps import digests
from mindx.steps.execute import recipe_of
from mindx.steps.spec import Step
from mindx.steps.weights import load_weights
from mindx_pipelines.dag import build_dag
from mindx_pipelines.study_file import study_from
from tests.pipelines.command import SMOKE, mindx, states, summary

AUDIT = "audit", "model.py:make", "--output", "logit", *SMOKE, "--set", "path.budgets=[]"
NO_MLFLOW = {"MLFLOW_TRACKING_URI": "none://"}

COHORT_MODEL = """
import json, pathlib
import numpy as np

def read(name):
    return json.loads(pathlib.Path(DIRECTORY, name).read_text())

def prepare(cohort):
    x = np.random.default_rng(0).normal(size=(len(cohort), 3))
    x[:, 2] *= read("scale.json")
    return x, ["age", "pulse", "race"]

def make():
    read("unused.json")

    def predict(batch):
        import weights
        return batch @ batch.new_tensor(weights.VALUES)

    return predict
"""


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def run_audit(*arguments, status):
    process = mindx(*AUDIT, *arguments, status=status, **NO_MLFLOW)
    return {name for name, state in states(process).items() if state == "done"}


def test_audit_follows_every_file_that_the_code_reads(project, made_up_tables):
    cohort = library.extract("mimic3", made_up_tables)
    cohort = cohort.select(np.arange(600) % len(cohort), "repeated")
    vars(cohort).update(patients=np.arange(600), split=np.resize(["train", "val", "test"], 600))
    cohort.save("cohort")
    (project / "model.py").write_text(f"DIRECTORY = {str(project)!r}{COHORT_MODEL}")
    (project / "weights.py").write_text("VALUES = [2, -1, 1]")
    (project / "scale.json").write_text("0.001")
    (project / "unused.json").write_text("0")
    arguments = "--data", "cohort", "--allow-chance", "--must-ignore", "race"
    run_audit(*arguments, status=0)

    (project / "unused.json").write_text("1")
    assert "invariance" in run_audit(*arguments, status=0)
    assert len(list(project.glob("mindx-store/outputs/prepare/*"))) == 1

    (project / "scale.json").write_text("1")
    run_audit(*arguments, status=1)

    (project / "weights.py").write_text("VALUES = [2, -1]")
    run_audit(*arguments, status=3)
    assert summary(project / "mindx-store")["failures"]
    assert "has not finished" in (project / "mindx-store/report.html").read_text()
    assert len(list(project.glob("mindx-store/runs/*/report.html"))) == 3


def test_audit_keeps_two_models_modules_apart_and_reads_labels(project):
    for name, weight in (("old", 0), ("new", 2)):
        (project / name).mkdir()
        (project / name / "weights.py").write_text(f"SHIFT = {weight}")
        (project / name / "model.py").write_text(
            "def predict(batch):\n    import weights\n"
            "    return 2 * batch[:, :3] + weights.SHIFT * batch[:, 3:]\n"
            "def make():\n    return predict\n"
        )
    x = np.random.default_rng(0).normal(size=(1500, 4))
    np.savez("rows.npz", x=x, y=x[:, :3] + x[:, 3:] > 0)
    models = "--set", "model.factory=new/model.py:make", "--old-model", "old/model.py:make"
    run_audit(*models, "--data", "rows.npz", "--task", "multilabel", status=0)
    result = summary(project / "mindx-store")
    assert result["accuracy"]["auroc"]["value"] == pytest.approx(1)
    assert "started relying on x3," in " ".join(result["findings"])


def test_invalid_arguments_retract_an_earlier_pass(project):
    (store := project / "mindx-store").mkdir()
    passed = {"format_version": 1, "findings": ["Rule holds"], "failures": []}
    (store / "summary.json").write_text(json.dumps(passed))
    run_audit("--data", "rows.npz", "--dry-run", status=2)
    assert summary(store) == passed
    run_audit("--data", "rows.npz", status=2)
    assert summary(store)["failures"]


def test_rule_survives_only_and_refuses_skip(project):
    (project / "model.py").write_text("")

    def list_steps(override):
        settings = {"kind": "audit", "name": "audit", "inputs": {"output": "logit"}}
        settings |= {"model": {"factory": "model.py:make"}, "rules": {"must_use": ["age"]}}
        return [step.name for step in build_dag(study_from(settings, project, [override], "x"))]

    assert "rules" in list_steps("only=[path]")
    with pytest.raises(library.InputError, match="--skip cannot drop"):
        list_steps("skip=[rules]")


def test_cache_key_has_library_versions(monkeypatch):
    step = Step(name="train", kind="train")
    before = digests.digest_of(recipe_of(step, {}))
    monkeypatch.setitem(digests.get_library_versions(), "torch", "0.0.1")
    assert digests.digest_of(recipe_of(step, {})) != before


@pytest.mark.parametrize("suffix", [".pt", ".safetensors"])
@pytest.mark.parametrize("stored_prefix", ["", "module._orig_mod.", "model.", "model._orig_mod."])
@pytest.mark.parametrize("is_wrapped", [False, True])
def test_load_weights_ignores_wrapper_prefixes(tmp_path, suffix, stored_prefix, is_wrapped):
    layer, file = nn.Linear(2, 1, bias=False), tmp_path / f"best{suffix}"
    model = nn.ModuleDict({"model": layer}) if is_wrapped else layer
    save = torch.save if suffix == ".pt" else save_file
    save({f"{stored_prefix}weight": torch.tensor([[3.0, 4]])}, file)
    model.load_state_dict(load_weights(file, model))
    assert layer.weight.tolist() == [[3, 4]]
