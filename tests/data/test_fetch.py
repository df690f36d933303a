"""Downloads, from a server on loopback."""

import hashlib

import pytest

import mindx
from mindx.data.fetch import DATASETS, fetch
from mindx.errors import StepFailedError, UnreachableError
from tests.mock_server import serving
from tests.pipelines import command

FILES = {"LICENSE.txt": b"terms", "hosp/a b.csv.gz": b"rows"}


@pytest.fixture
def home():
    listing = "".join(f"{hashlib.sha256(own).hexdigest()} {name}\n" for name, own in FILES.items())
    held = FILES | {"SHA256SUMS.txt": listing.encode()}

    def answer(request):
        name = request.path.removeprefix("/home/")
        return (200, held[name]) if name in held else (404, b"")

    with serving(answer) as port:
        yield f"http://127.0.0.1:{port}/home", held


def contents(folder):
    return {
        p.relative_to(folder).as_posix(): p.read_bytes() for p in folder.rglob("*") if p.is_file()
    }


def test_the_command_fetches_the_listed_files(home, tmp_path):
    done = command.mindx("fetch", "mimic4-demo", "--out", tmp_path, "--mirror", home[0])
    assert contents(tmp_path) == FILES
    assert "Open Database License" in done.stdout


def test_a_wrong_file_never_appears_and_the_next_try_goes_on(home, tmp_path):
    url, held = home
    held["hosp/a b.csv.gz"] = b"row"
    with pytest.raises(StepFailedError, match="does not match its checksum"):
        fetch("mit-bih", tmp_path, mirror=url)
    assert contents(tmp_path) == {"LICENSE.txt": b"terms"}
    held |= FILES | {"LICENSE.txt": b"not asked for again"}
    fetch("mit-bih", tmp_path, mirror=url)
    assert contents(tmp_path) == FILES


def test_the_users_own_file_is_not_replaced(home, tmp_path):
    (tmp_path / "LICENSE.txt").write_text("mine")
    with pytest.raises(mindx.InputError, match="Move it away"):
        fetch("mit-bih", tmp_path, mirror=home[0])
    assert contents(tmp_path) == {"LICENSE.txt": b"mine"}


@pytest.mark.parametrize("listing", ["0" * 64 + " ../out", "0" * 64 + " /out", "<html>", ""])
def test_a_list_that_is_not_one_is_refused(home, tmp_path, listing):
    home[1]["SHA256SUMS.txt"] = listing.encode()
    with pytest.raises(StepFailedError, match="not a list of checksums"):
        fetch("mimic3-demo", tmp_path / "data", mirror=home[0])
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["mnist", "physionet2012"])
def test_pinned_checksums_do_not_trust_the_server(home, tmp_path, name):
    url, held = home
    with pytest.raises(UnreachableError, match="answered 404"):
        fetch(name, tmp_path, mirror=url)
    held |= dict.fromkeys(DATASETS[name].checksums, b"other")
    with pytest.raises(StepFailedError, match="checksum"):
        fetch(name, tmp_path, mirror=url)
    with pytest.raises(UnreachableError, match="cannot be reached"):
        fetch(name, tmp_path, mirror=f"http://127.0.0.1:{command.free_port()}")
    assert not contents(tmp_path)
