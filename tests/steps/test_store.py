import json
import os
import shutil
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest

import mindx
from mindx.steps.raw import open_raw
from mindx.steps.store import FolderStore


@pytest.fixture
def store(tmp_path):
    return FolderStore(tmp_path / "store")


def writes(text):
    def make(draft):
        (draft / "inner").mkdir()
        (draft / "inner" / "a.txt").write_text(text)

    return make


def fingerprint(folder, store):
    return open_raw(str(folder), "mimic3", store).fingerprint


def test_a_recipe_is_built_once_whatever_the_order_of_its_keys(store):
    first, reused = store.build("kind", {"a": 1, "b": 2}, writes("first"))
    assert not reused
    assert store.build("kind", {"b": 2, "a": 1}, writes("second")) == (first, True)
    assert (store.fetch(first) / "inner" / "a.txt").read_text() == "first"


def test_kind_settings_and_code_each_change_the_key(store, monkeypatch):
    outputs = [
        store.build(kind, {"a": a}, writes("same"))[0] for kind, a in ("k1", "k2", "j1", ("k", 1))
    ]
    monkeypatch.setattr("mindx.steps.store.base.code_version", lambda: "edited")
    outputs.append(store.build("k", {"a": 1}, writes("same"))[0])
    assert len({output.path for output in outputs}) == 5
    assert len({output.digest for output in outputs}) == 1


def test_a_failed_build_leaves_nothing(store):
    def make(draft):
        writes("half")(draft)
        raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        store.build("kind", {}, make)
    assert not list(store.root.rglob("a.txt"))
    assert not store.build("kind", {}, writes("whole"))[1]


@pytest.mark.parametrize(
    "damage",
    [
        lambda folder: (folder / "inner" / "a.txt").write_text("rigth"),
        lambda folder: (folder / "inner" / "a.txt").unlink(),
        lambda folder: (folder / "manifest.json").unlink(),
        lambda folder: (folder / "manifest.json").write_text("{"),
    ],
)
def test_a_damaged_output_is_built_again(store, damage):
    output, _ = store.build("kind", {}, writes("right"))
    damage(store.fetch(output))
    assert store.build("kind", {}, writes("right")) == (output, False)
    assert (store.fetch(output) / "inner" / "a.txt").read_text() == "right"


def test_builds_of_one_recipe_at_once_do_the_work_once(store):
    with ThreadPoolExecutor(4) as pool:
        built = list(pool.map(lambda n: store.build("kind", {}, writes(str(n))), range(4)))
    assert sorted(reused for _, reused in built) == [False, True, True, True]
    assert len({output for output, _ in built}) == 1


def test_a_fingerprint_follows_content_and_not_place_or_time(store, made_up_tables, tmp_path):
    copy = shutil.copytree(made_up_tables, tmp_path / "copy")
    assert fingerprint(copy, store) == fingerprint(made_up_tables, store)

    marker = copy / "MADE_UP.txt"
    before = marker.stat()
    marker.write_text(marker.read_text().upper())
    os.utime(marker, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert fingerprint(copy, store) != fingerprint(made_up_tables, store)


def test_an_unchanged_file_is_not_read_again(store, made_up_tables, monkeypatch):
    first = fingerprint(made_up_tables, store)
    monkeypatch.delattr("hashlib.file_digest")
    assert fingerprint(made_up_tables, store) == first


def test_only_the_owner_can_read_outputs_even_in_an_open_folder(tmp_path):
    tmp_path.chmod(0o755)
    FolderStore(tmp_path).build("kind", {}, writes("private"))
    assert {stat.S_IMODE(area.stat().st_mode) for area in tmp_path.iterdir()} == {0o700}


def test_a_pointer_of_a_later_format_is_refused(store):
    store.point("run", "step", store.build("kind", {}, writes("a"))[0])
    path = store.root / "runs" / "run" / "step.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format_version": 99}))
    with pytest.raises(mindx.InputError, match="format version 99"):
        store.output_of("run", "step")
