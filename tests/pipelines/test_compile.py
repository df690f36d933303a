"""Compiled files: what an API server does not check, and that both engines ask for the same."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from graphlib import TopologicalSorter
from itertools import combinations

import pytest
import yaml

from mindx import InputError
from mindx.steps.spec import Step
from mindx_pipelines import engines as translators
from mindx_pipelines.builtin import built_in_studies
from mindx_pipelines.cluster.plan import make_plan
from mindx_pipelines.cluster.settings import load_cluster
from mindx_pipelines.dag import build_dag
from mindx_pipelines.engines.kfp import in_lanes
from mindx_pipelines.study_file import load_study
from tests.pipelines.command import CLUSTER_FILE, mindx
from tests.pipelines.pods import step_pods

engines = pytest.mark.parametrize("engine", ["argo", "kfp"])


def compile_plan(plan):
    # Kubeflow's SDK inspects the whole call stack for each setting, and pytest's is deep.
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(translators.compile_plan, plan).result()


def plan(engine, study="mortality", *overrides, data="/data/raw", store=None):
    cluster = load_cluster(CLUSTER_FILE, engine=engine, store=store)
    return make_plan(load_study(study, overrides, data), cluster)


def pods(engine, *arguments):
    return step_pods(engine, compile_plan(plan(engine, *arguments)))


def ancestors(needs):
    found = {}
    for name in TopologicalSorter(needs).static_order():
        found[name] = set(needs[name]).union(*(found[other] for other in needs[name]))
    return found


@engines
@pytest.mark.parametrize("study", built_in_studies())
def test_the_graph_is_the_dags_with_no_cycle_and_nothing_unknown(engine, study):
    steps = build_dag(load_study(study, data="/data/raw"))
    made = pods(engine, study)
    before = ancestors({name: own.needs for name, own in made.items()})
    assert set(made) == {step.name for step in steps}
    for step in steps:
        written = Step.model_validate_json(made[step.name].main["args"][-1])
        assert (written.settings, written.inputs) == (step.settings, step.inputs)
        assert step.needs <= before[step.name]


@engines
def test_each_step_gets_its_pool(engine):
    for name, step in pods(engine).items():
        spec, main = step.pod["spec"], step.main
        on_gpu = name.split("-")[0] not in (
            "start",
            "extract",
            "baseline",
            "sanity",
            "views",
            "report",
        )
        cpu, memory = ("6", "20Gi") if on_gpu else ("3", "5Gi")
        assert spec["nodeSelector"] == {"pool": "gpu" if on_gpu else "general"}
        assert [t["key"] for t in spec.get("tolerations", [])] == ["dedicated"] * on_gpu
        assert main["image"] == ("mindx:cuda" if on_gpu else "mindx:cpu")
        assert main["resources"] == {
            "requests": {"cpu": cpu, "memory": memory},
            "limits": {"memory": memory} | ({"nvidia.com/gpu": "1"} if on_gpu else {}),
        }
        assert main["args"][-3:-1] == ["--threads", cpu]
        assert json.loads(main["args"][-1]).get("device") == ("cuda" if on_gpu else None)
        shared = {"medium": "Memory", "sizeLimit": "2Gi" if on_gpu else "1Gi"}
        assert shared in [volume.get("emptyDir") for volume in spec["volumes"]]
        assert {"/data", "/scratch"} < {mount["mountPath"] for mount in main["volumeMounts"]}
        assert spec["activeDeadlineSeconds"] == 5400
        assert spec["imagePullSecrets"] == [{"name": "registry"}]
        assert [given.get("value") or given["valueFrom"] for given in main["env"]] == [
            "eu-west-1",
            {"secretKeyRef": {"name": "s3", "key": "id"}},
            {"secretKeyRef": {"name": "s3", "key": "secret"}},
        ]


def test_retries_and_the_cap_reach_argo_and_kubeflows_cache_is_off():
    spec = yaml.safe_load(compile_plan(plan("argo")))["spec"]
    assert spec["parallelism"] == 3
    assert {template["retryStrategy"]["limit"] for template in spec["templates"][1:]} == {2}
    pipeline, _ = yaml.safe_load_all(compile_plan(plan("kfp")))
    for task in pipeline["root"]["dag"]["tasks"].values():
        assert task["retryPolicy"]["maxRetryCount"] == 2
        assert not task["cachingOptions"].get("enableCache")


@pytest.mark.parametrize("lanes", [1, 2, 3, 4])
def test_on_kubeflow_as_many_steps_as_the_cap_can_run_at_once_and_no_more(lanes):
    before = ancestors(
        in_lanes(build_dag(load_study("demo", ["only=[lstm, gates, accuracy]"])), lanes)
    )

    def can_overlap(names):
        return not any(before[name] & set(names) for name in names)

    assert any(map(can_overlap, combinations(before, lanes)))
    assert not any(map(can_overlap, combinations(before, lanes + 1)))


def test_a_study_must_leave_room_in_argos_megabyte():
    replicated = plan("argo", "mortality", "replicates=3")
    assert len(json.dumps(yaml.safe_load(compile_plan(replicated)))) < 500_000
    with pytest.raises(InputError, match="1 MB"):
        compile_plan(plan("argo", "mortality", "replicates=12"))


def test_text_in_a_setting_is_no_placeholder():
    step = Step(name="a", kind="a", settings={"text": "{{workflow.name}} $(HOME) $$ {{{x}}}"})
    text = step.arguments(store="s", run="r", data=None, threads=1)[-1]
    assert "{{" not in text
    assert "$" not in text
    assert Step.model_validate_json(text) == step
    with pytest.raises(InputError, match="would expand"):
        plan("argo", data="/data/$(AWS_SECRET_ACCESS_KEY)")


@pytest.mark.parametrize(
    ("data", "store", "fault"),
    [
        ("/data/raw", "/scratch/store", None),
        ("s3://bucket/raw", None, None),
        (None, None, "no data"),
        ("raw", None, "cannot reach the data"),
        ("/database", None, "cannot reach the data"),
        ("/data/../home", None, "cannot reach the data"),
        ("/data/raw", "/data/store", "a writable volume"),
    ],
)
def test_a_path_that_pods_lack_is_a_fault(data, store, fault):
    faults = list(plan("argo", data=data, store=store).faults())
    assert [fault in text for text in faults] == [True] * bool(fault)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("env: {AWS_SECRET_ACCESS_KEY: hunter2}", "belongs in secret_env"),
        ("env: {MLFLOW_TRACKING_URI: 'http://me:hunter2@mlflow'}", "belongs in secret_env"),
        ("secret_env: {MLFLOW_TRACKING_PASSWORD: hunter2}", "should be a section"),
        ("mlflow_url: me:hunter2@mlflow", "mlflow_url"),
        ("pools: {gpu: {memory: 8GB}}", "pools.gpu.memory"),
        ("pools: {gpu: {nodeSelector: {a: b}}}", "Did you mean 'pools.gpu.node_selector'"),
    ],
)
def test_a_fault_in_a_cluster_file_is_named_and_no_credential_is_repeated(tmp_path, text, message):
    (tmp_path / "cluster.yaml").write_text(text)
    with pytest.raises(InputError, match=message) as raised:
        load_cluster(tmp_path / "cluster.yaml")
    assert "hunter2" not in str(raised.value)


@engines
def test_compiling_needs_no_data_no_store_and_no_cluster_file(engine, tmp_path):
    out = tmp_path / "out.yaml"
    done = mindx("compile", "mortality", "--engine", engine, "--out", out, HOME=str(tmp_path))
    assert "no store" in done.stderr
    assert "no data" in done.stderr
    assert "train-lstm-pgd" in out.read_text()


def test_an_image_of_another_version_refuses_the_step():
    command = [sys.executable, "-m", "mindx.steps", "--client", "9.9.9", "--new-option"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 2
    assert done.stderr.splitlines()[-1].startswith(
        "Error: This step was written by mindx 9.9.9, but mindx 0."
    )
