"""The Real-X studies through the command line."""

import numpy as np
import pytest

from tests.pipelines.command import SMOKE, mindx, summary

NO_MLFLOW = {"MLFLOW_TRACKING_URI": "none://"}


def test_every_step_runs_and_single_cases_stay_out_of_mlflow_unless_shared(tmp_path):
    def run(*more):
        more += "--set", "realx.roar=[0.3]", "--set", "realx.authors=true"
        done = mindx("run", "switch", *SMOKE, *more, "--out", tmp_path)
        shared = {path.name for path in (tmp_path / "mlflow/artifacts").rglob("*.html")}
        return done.stdout.split()[-1], shared

    views, shared = run("--set", "share_patient_views=false")
    assert shared == {"report.html"}
    (page,) = tmp_path.glob("runs/*/views-s1/patients.html")
    assert (str(page), page.with_name("ranking-sheet.html").exists()) == (views, True)
    found = summary(tmp_path)["sets"]["S1"]
    (judged,) = found["judgements"]
    assert list(judged["methods"]) == ["Real-X", "BASE-X", "INVASE", "L2X", "All units", "None"]
    assert [len(found[name]) for name in ("encodings", "roars", "authors")] == [4, 2, 2]
    assert len({own["judged"]["kept"] for own in judged["matched"].values()}) == 1
    assert run("--only", "views")[1] == {"report.html", "patients.html"}


@pytest.mark.long
def test_a_users_arrays_with_a_value_are_explained(tmp_path):
    x = np.random.default_rng(0).normal(size=(400, 4))
    np.savez(
        tmp_path / "rows.npz", x=x, y=55 + 9 * x[:, 2], truth=np.tile(np.arange(4) == 2, (400, 1))
    )
    (tmp_path / "mine.yaml").write_text("kind: realx\ndata: rows.npz\ncases: {source: prepared}")
    sizes = "--set", "realx={steps: 600, keep: 0.3}", "--only", "scores"
    mindx("run", tmp_path / "mine.yaml", *SMOKE, *sizes, "--out", tmp_path / "out", **NO_MLFLOW)
    found = summary(tmp_path / "out")["sets"][""]["judgements"][0]["methods"]["Real-X"]
    assert min(found["overlap"]["tpr"], found["judged"]["r2"]) > 0.9


@pytest.mark.long
@pytest.mark.parametrize(
    ("study", "folder"),
    [("mnist", "mnist"), ("ecg", "mit-bih-subset"), ("cardiomegaly", "nih-cxr14-subset")],
)
def test_each_study_runs_on_its_real_data(real_data, tmp_path, study, folder):
    mindx("run", study, *SMOKE, "--data", real_data(folder), "--out", tmp_path, **NO_MLFLOW)
    page = (tmp_path / "report.html").read_text()
    assert "eAUROC" in page
    assert ("Fixed central mask" in page) == (study == "cardiomegaly")


@pytest.mark.long
def test_real_x_finds_the_switch_on_every_set_and_seed(tmp_path):
    mindx("run", "switch", "--only", "scores", "--set", "realx.rivals=[]", "--out", tmp_path)
    for found in summary(tmp_path)["sets"].values():
        entries = [own["methods"]["Real-X"] for own in found["judgements"]]
        assert len(entries) == 5
        assert np.mean([own["overlap"]["fdr"] for own in entries]) <= 0.15
        for entry, own in zip(entries, found["judgements"], strict=True):
            assert entry["overlap"]["always"] >= 0.99
            assert entry["overlap"]["tpr"] >= 0.95
            assert entry["judged"]["auroc"] >= own["best_auroc"] - 0.02
