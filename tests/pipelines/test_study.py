from graphlib import TopologicalSorter

import pytest

import mindx
from mindx_pipelines.builtin import built_in_studies
from mindx_pipelines.dag import build_dag
from mindx_pipelines.study_file import commented_yaml, load_study


@pytest.fixture
def study_file(tmp_path):
    def write(text):
        (tmp_path / "mine.yaml").write_text(text, newline="")
        return str(tmp_path / "mine.yaml")

    return write


@pytest.mark.parametrize("name", built_in_studies())
def test_a_printed_study_reads_back_the_same(name, study_file):
    study = load_study(name)
    assert load_study(study_file("\n".join(commented_yaml(study)))) == study


def test_the_mortality_study_is_the_papers():
    study = load_study("mortality")
    assert (study.lstm.layers, study.lstm.width) == (2, 200)
    assert (study.mind.seeds, study.mind.best) == (24, 5)


def test_set_beats_smoke_which_beats_the_file(study_file):
    path = study_file("\ufeffmind:\r\n  seeds: 9\r\n  best: 9\r\n  budget: 2e-1\r\n")
    mind = load_study(path, ["mind.best=3", "size=smoke"]).mind
    assert (mind.best, mind.seeds, mind.budget) == (3, 4, 0.2)


def test_data_is_relative_to_the_file(study_file, tmp_path):
    assert load_study(study_file("data: raw")).data == str(tmp_path / "raw")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("mind:\n  seds: 3", "Did you mean 'mind.seeds'"),
        ("lstm:\n  epochs: 3", "Did you mean 'training.epochs'"),
        ("mind:\n  seeds: many", 'mind.seeds is "many"'),
        ("mind:\n  seeds: 100000", "less than or equal to 1000"),
        ("transformer: {width: 8}", "5 heads do not divide"),
        ("kind: realx\ncases: {source: switch}\nrealx: {keep: 0.3}", "its own keep"),
        ("mind: 3", "should be a section"),
        ("training: {schedule: paper, epochs: 3}", "stops by itself"),
        ("size: full\nsize: smoke", "line 2: 'size' is set twice"),
        ("a: &a [1]\nb: *a", "aliases"),
        ("a: " + "[" * 5000, "levels deep"),
        ("#" * 100_000, "too large"),
        ("- 1", "holds no settings"),
        ("mind:\n\tseeds: 3", "line 2"),
    ],
    ids=lambda value: value[:30],
)
def test_a_fault_in_a_study_file_is_named(study_file, text, message):
    with pytest.raises(mindx.InputError, match=message):
        load_study(study_file(text))


@pytest.mark.parametrize(("seeds", "shards"), [(24, 2), (24, 5), (3, 8)])
def test_shards_hold_every_seed_once_and_all_are_pooled(seeds, shards):
    steps = build_dag(load_study("demo", [f"mind.seeds={seeds}", f"mind.shards={shards}"]))
    by_name = {step.name: step for step in steps}
    assert set(TopologicalSorter({s.name: s.needs for s in steps}).static_order()) == set(by_name)
    for model in ("lstm", "lstm-pgd"):
        pooled = [by_name[name] for name in by_name[f"pool-gates-{model}"].needs]
        numbers = [n for step in pooled if step.kind == "gates" for n in step.settings["seeds"]]
        assert sorted(numbers) == list(range(seeds))


@pytest.mark.parametrize(
    ("only", "skip", "reported"),
    [
        ("lstm, cnn, periods, sanity", "", "pool-periods-lstm sanity"),
        ("attributions", "lstm, transformer", "pool-gates-cnn attributions-cnn"),
        ("cnn", "gates", "sanity evaluate-cnn"),
        ("pgd, transformer", "accuracy", "pool-gates-transformer-pgd"),
    ],
)
def test_only_and_skip_keep_what_is_named_and_what_that_needs(only, skip, reported):
    *steps, report = build_dag(load_study("demo", [f"only=[{only}]", f"skip=[{skip}]"]))
    assert report.needs == {"extract", *reported.split()}
    assert {step.name for step in steps} == report.needs.union(*(step.needs for step in steps))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (["skip=[lsmt]"], "Did you mean 'lstm'"),
        (["only=[cnn, trends]"], "No step of this study is all of cnn, trends"),
        (["replicates=50", "mind.shards=24"], "limit is 5,000"),
    ],
)
def test_a_dag_that_cannot_be_built_is_refused(changes, message):
    with pytest.raises(mindx.InputError, match=message):
        build_dag(load_study("mortality", changes))
