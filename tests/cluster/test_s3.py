"""The store and raw data on the chart's SeaweedFS."""

import secrets
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir
from pathlib import Path
from tempfile import mkdtemp

import boto3
import pytest

import mindx as library
from mindx import InputError
from mindx.steps.raw import open_raw
from mindx.steps.store import FolderStore, open_store
from tests.mock_server import forwarding
from tests.pipelines.command import SMALL, compiled, following, free_port, mindx, read_until, states
from tests.pipelines.pods import step_pods
from tests.pipelines.user_model import AUDIT, write_project
from tests.steps.test_store import writes

BUCKET = "mindx-store"


@pytest.fixture
def log_in(node, monkeypatch):
    def with_key(name):
        keys = node.secret("mindx-credentials")
        monkeypatch.setenv("AWS_ENDPOINT_URL_S3", f"http://127.0.0.1:{node.ports['8333']}")
        monkeypatch.setenv("AWS_ACCESS_KEY_ID", keys[f"{name}-access-key"])
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", keys[f"{name}-secret-key"])

    return with_key


@pytest.fixture
def bucket(log_in):
    log_in("store")
    return boto3.Session().resource("s3").Bucket(BUCKET)


@pytest.fixture
def uri(bucket):
    return f"s3://{BUCKET}/{secrets.token_hex(4)}/a store"


def objects(bucket, uri):
    found = bucket.objects.filter(Prefix=uri.removeprefix(f"s3://{BUCKET}/"))
    return {entry.key.rpartition("/")[2]: entry for entry in found}


def build(uri, make):
    """As a new pod would, with nothing cached."""
    store = open_store(uri)
    output, reused = store.build("kind", {}, make)
    return (store.fetch(output) / "inner" / "a.txt").read_text(), reused


def upload(bucket, folder, uri, pattern="*"):
    for path in folder.glob(pattern):
        bucket.upload_file(path, f"{uri}/{path.name}".removeprefix(f"s3://{BUCKET}/"))


def test_a_recipe_is_built_once(uri):
    assert build(uri, writes("first")) == ("first", False)
    assert build(uri, writes("second")) == ("first", True)


def test_an_upload_that_is_cut_short_does_not_count(bucket, uri, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("mindx.s3.Prefix.put_new", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            build(uri, writes("cut short"))
    assert set(objects(bucket, uri)) == {"a.txt"}
    assert build(uri, writes("whole")) == ("whole", False)


@pytest.mark.parametrize("name", ["a.txt", "manifest.json"])
@pytest.mark.parametrize("damage", [lambda own: own.put(Body=b"{"), lambda own: own.delete()])
def test_a_damaged_output_is_built_again(bucket, uri, name, damage):
    build(uri, writes("right"))
    damage(objects(bucket, uri)[name])
    assert build(uri, writes("right")) == ("right", False)
    assert build(uri, writes("other")) == ("right", True)


def test_builds_of_one_recipe_at_once_all_get_the_same_output(uri):
    together = threading.Barrier(4)

    def racing(number):
        return build(uri, lambda draft: (writes(str(number))(draft), together.wait()))[0]

    with ThreadPoolExecutor(4) as pool:
        (text,) = set(pool.map(racing, range(4)))
    assert build(uri, writes("later")) == (text, True)


def test_raw_data_has_one_fingerprint_anywhere(bucket, uri, made_up_tables, tmp_path, monkeypatch):
    store = FolderStore(tmp_path)
    upload(bucket, made_up_tables, uri)
    on_disk = open_raw(str(made_up_tables), "mimic3", store).fingerprint
    assert open_raw(uri, "mimic3", store).fingerprint == on_disk
    with monkeypatch.context() as patch:
        patch.delattr("mindx.s3.Prefix.download")
        assert open_raw(uri, "mimic3", store).fingerprint == on_disk
    objects(bucket, uri)["MADE_UP.txt"].put(Body=b"changed")
    assert open_raw(uri, "mimic3", store).fingerprint != on_disk


def test_extract_reads_a_prefix_or_a_zip_file(bucket, uri, made_up_tables, tmp_path):
    shutil.make_archive(tmp_path / "raw", "zip", made_up_tables)
    for folder in (made_up_tables, tmp_path):
        upload(bucket, folder, uri)
    expected = library.extract("mimic3", made_up_tables)
    for raw in (uri, f"{uri}/raw.zip"):
        assert repr(expected) in mindx("extract", "mimic3", raw, "--out", tmp_path / "out").stdout


def test_a_local_run_can_read_and_write_s3(bucket, uri, made_up_tables):
    upload(bucket, made_up_tables, f"{uri}/raw")
    command = "run", "mortality", *SMALL, "--data", f"{uri}/raw", "--out", uri
    assert "The data is made up" in mindx(*command).stdout
    assert states(mindx(*command))["report"] == "reused"
    assert "report.html" in objects(bucket, f"{uri}/report")


def test_mlflows_key_cannot_read_the_store(uri, log_in):
    open_store(uri).write("rows", b"private")
    log_in("artifacts")
    with pytest.raises(InputError, match="AccessDenied"):
        open_store(uri).read("rows")


@pytest.mark.parametrize(
    ("change", "status", "cause"),
    [
        ({"AWS_SECRET_ACCESS_KEY": "hunter2"}, 2, "Check the credentials"),
        ({"AWS_ENDPOINT_URL_S3": f"http://127.0.0.1:{free_port()}"}, 3, "cannot be reached"),
    ],
)
def test_a_refusal_or_an_outage_gives_one_line(uri, change, status, cause):
    (line,) = mindx("run", "demo", "--out", uri, status=status, **change).stderr.splitlines()
    assert cause in line
    assert "hunter2" not in line


def test_an_audit_runs_on_the_cluster_from_uploaded_files(node, release, bucket, uri, tmp_path):
    study, place = tmp_path / "audit.yaml", ("--cluster", release.file, "--store", uri)
    with chdir(write_project(laptop := Path(mkdtemp(dir=tmp_path)))):
        small = "--set", "mind.shards=1", "--set", "path.budgets=[]"
        rule = "--weights", "leaky.pt", "--must-ignore", "ms.lactate"
        study.write_text(mindx(*AUDIT, *rule, *small, "--print").stdout)
    upload(bucket, laptop, f"{uri}/data", "*.npz")
    pods = step_pods("argo", compiled(study, "argo", *place, "--data", f"{uri}/data/rows.npz"))
    assert "mindx upload" in node.run_step(pods["upload-model-code"]).stdout

    # With no key either, nothing could be sent even if the check failed.
    unset = dict.fromkeys(("AWS_ENDPOINT_URL_S3", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"), "")
    assert "port-forward" in mindx("upload", study, *place, status=2, **unset).stderr
    mindx("upload", study, *place)
    shutil.rmtree(laptop)
    report = pods.pop("report")
    node.run_steps(pods)
    done = node.run_step(report)
    assert done.returncode == 1
    assert "must ignore ms.lactate, but it is used" in done.stdout


def test_an_output_of_over_a_thousand_files_is_listed_whole(uri):
    def make(draft):
        for number in range(1100):
            (draft / f"{number}.txt").write_text(str(number))

    output, _ = open_store(uri).build("many", {}, make)
    assert (later := open_store(uri)).build("many", {}, make) == (output, True)
    assert len(list(later.fetch(output).iterdir())) == 1100


def test_an_outage_in_the_middle_of_a_run_loses_nothing(node, uri):
    port = free_port()
    study, through = ("run", "demo", *SMALL, "--out", uri), f"http://127.0.0.1:{port}"
    with forwarding(port, node.ports["8333"]) as is_up, pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_ENDPOINT_URL_S3", through)
        with following(*study) as run:
            read_until(run, "extract +done")
            is_up.clear()
            assert "cannot be reached" in read_until(run, "Error: ")
            assert run.wait() == 3
        is_up.set()
        after = states(mindx(*study))
    assert (after["extract"], after["report"]) == ("reused", "done")
