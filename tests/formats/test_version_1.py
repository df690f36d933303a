"""Every type that format version 1 stores loads with all of its content."""

import json
import tarfile
from dataclasses import asdict, is_dataclass
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.numpy import load_file

import mindx
from mindx.data.prepared import load_prepared
from mindx.steps.digests import checksums, digest_of
from mindx.steps.store import open_store
from mindx_pipelines.study_file import load_study

FIXTURES = Path(__file__).with_name("version_1")
RESULTS = FIXTURES / "results"
EXPECTED = load_file(FIXTURES / "expected.safetensors")


def read_json(path):
    content = json.loads(path.read_text())
    assert content.pop("format_version") >= 1
    return content


def assert_contains(actual, expected):
    """`actual` may have more keys than `expected`, at any depth."""
    if is_dataclass(actual):
        actual = asdict(actual)
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert_contains(actual[key], value)
    elif isinstance(expected, list):
        for actual_item, expected_item in zip(actual, expected, strict=True):
            assert_contains(actual_item, expected_item)
    else:
        assert actual == expected


def test_fixtures_cover_every_result_type():
    stored_types = {type(mindx.load_result(path)) for path in RESULTS.iterdir()}
    exported = [getattr(mindx, name) for name in mindx.__all__]
    result_types = {item for item in exported if hasattr(item, "findings")}
    assert stored_types == result_types


@pytest.mark.parametrize("name", sorted(path.name for path in RESULTS.iterdir()))
def test_load_result_keeps_every_stored_value(name, tmp_path):
    result = mindx.load_result(RESULTS / name)
    assert result.findings()
    assert len(result.table)
    result.save(tmp_path / name)
    for path in (RESULTS / name).iterdir():
        if path.suffix == ".json":
            assert_contains(read_json(tmp_path / name / path.name), read_json(path))
        else:
            np.testing.assert_equal(load_file(tmp_path / name / path.name), load_file(path))


def test_rules_keep_their_verdicts():
    rules = mindx.load_result(RESULTS / "rules")
    assert {rule.feature: rule.holds for rule in rules.rules} == {
        "bed": True,
        "sex": False,
        "age": True,
    }


def test_explainer_and_evaluator_reproduce_their_outputs():
    series = EXPECTED["series"]
    explainer = mindx.load_result(RESULTS / "explainer")
    np.testing.assert_allclose(explainer.scores(series), EXPECTED["explainer.scores"], atol=1e-4)
    np.testing.assert_allclose(explainer.predict(series), EXPECTED["explainer.predict"], atol=1e-4)
    evaluator = mindx.load_result(RESULTS / "evaluator")
    score = evaluator.score(series, np.arange(8) % 2, np.ones(series.shape, bool))
    assert score.log_likelihood == pytest.approx(EXPECTED["evaluator.log_likelihood"][0], abs=1e-4)


@pytest.mark.parametrize("architecture", ["lstm", "transformer", "cnn"])
def test_load_classifier_reproduces_its_logits(architecture):
    model = mindx.load_classifier(FIXTURES / "classifiers" / architecture)
    logits = model(torch.tensor(EXPECTED["series"])).detach()
    np.testing.assert_allclose(logits, EXPECTED[architecture], atol=1e-5)


def test_load_cohort_keeps_values_and_provenance():
    cohort = mindx.load_cohort(FIXTURES / "cohort")
    np.testing.assert_array_equal(cohort.values, EXPECTED["cohort.values"])
    description = read_json(FIXTURES / "cohort" / "cohort.json")
    assert cohort.variables == description["variables"]
    assert_contains(cohort.provenance, description["provenance"])
    assert set(cohort.subgroups) == {"sex", "age", "unit"}


def test_load_notes_keeps_texts_and_counts():
    notes = mindx.load_notes(FIXTURES / "notes")
    assert len(notes.texts) == len(notes.y) == len(notes.patients) == 3
    assert all(notes.texts)
    assert_contains(notes, read_json(FIXTURES / "notes" / "notes.json"))


def test_load_prepared_keeps_arrays():
    arrays = load_prepared(FIXTURES / "arrays")
    np.testing.assert_array_equal(arrays.x, EXPECTED["series"])
    assert "".join(arrays.subgroups["sex"]) == "fmfmfmfm"


def test_ranking_key_gives_the_stored_ranks():
    directory = FIXTURES / "ranking"
    actual = mindx.summarise_ranks(directory / "ranking-key.json", [directory / "ranks.csv"])
    expected = mindx.load_result(RESULTS / "ranks")
    assert actual.table["mean rank"].equals(expected.table["mean rank"])


def test_checkpoint_resumes_training():
    def count_checkpoints(content):
        written = []
        data = torch.tensor(EXPECTED["series"]).repeat(16, 1, 1), torch.arange(128) % 2
        checkpoint = mindx.Checkpoint(lambda: content, written.append, 0)
        checkpoint.offer = lambda identity, state: written.append(identity)
        model = mindx.load_classifier(FIXTURES / "classifiers" / "lstm")
        mindx.train(model, data, data, checkpoint=checkpoint)
        return len(written)

    stored = (FIXTURES / "checkpoint.bin").read_bytes()
    assert count_checkpoints(stored) == count_checkpoints(None) - 1


@pytest.mark.parametrize("name", ["audit", "demo", "notes", "switch"])
def test_load_study_reads_a_printed_study(name):
    assert load_study(str(FIXTURES / "studies" / f"{name}.yaml")).name == name


def test_store_resolves_every_output_of_a_run(tmp_path):
    with tarfile.open(FIXTURES / "store.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    store = open_store(str(tmp_path))
    (run,) = (path.name for path in (tmp_path / "runs").iterdir())
    assert "Rule holds: x2 is ignored." in store.read_json(f"runs/{run}/summary.json")["findings"]
    for step in ("prepare", "gates-1", "pool-gates", "invariance", "rules", "report"):
        output = store.output_of(run, step)
        files = checksums(store.fetch(output))
        del files["manifest.json"]
        assert digest_of(files) == output.digest
    assert mindx.load_result(store.fetch(store.output_of(run, "rules")))
