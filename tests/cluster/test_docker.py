"""The Docker SDK against a stand-in for the daemon, whose containers are processes."""

import io
import json
import os
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from tests.mock_server import serving
from tests.pipelines.command import SMALL, free_port, mindx, states
from tests.pipelines.user_model import AUDIT, write_project

TINY = *SMALL, "--set", "mind.shards=1"


class Daemon:
    def __init__(self):
        self.created, self.outputs, self.removed, self.requests = [], {}, set(), []
        self.stream = {"stream": "Step 1\n"}

    def __call__(self, request):
        self.requests.append(request)
        match request.method, request.path.removeprefix("/v1.44").split("/")[1:]:
            case "GET", ["version"]:
                return 200, {"ApiVersion": "1.44"}
            case "GET", ["images", name, "json"]:
                found = name.startswith("mindx:")
                return (200, {"Id": name}) if found else (404, {"message": "No such image"})
            case "POST", ["build"] | ["images", *_, "push"]:
                return 200, self.stream
            case "POST", ["containers", "create"]:
                self.created.append(given := json.loads(request.body))
                return 201, {"Id": str(self.created.index(given))}
            case "GET", ["containers", number, "json"]:
                return 200, {"Id": number, "Config": {"Tty": True}}
            case "POST", ["containers", _, "start" | "stop"]:
                return 204, b""
            case "POST", ["containers", number, "wait"]:
                command = [sys.executable, *self.created[int(number)]["Cmd"][1:]]
                done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
                self.outputs[number] = done.stdout
                return 200, {"StatusCode": done.returncode}
            case "GET", ["containers", number, "logs"]:
                return 200, self.outputs[number]
            case "DELETE", ["containers", number]:
                self.removed.add(number)
                return 204, b""
        raise NotImplementedError(request.path)


@pytest.fixture
def daemon(monkeypatch, tmp_path):
    with serving(daemon := Daemon()) as port:
        monkeypatch.setenv("DOCKER_HOST", f"tcp://127.0.0.1:{port}")
        monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
        yield daemon


def test_a_study_runs_in_containers_that_have_no_network(daemon, made_up_tables, tmp_path):
    place = "--data", made_up_tables, "--out", tmp_path / "store"
    done = mindx("run", "mortality", *TINY, *place, "--engine", "docker")
    assert list(states(done).values()) == ["done"] * len(daemon.created)
    assert len(daemon.removed) == len(daemon.created) == 6
    for container in daemon.created:
        host = container["HostConfig"]
        assert (host["NetworkMode"], container["User"]) == ("none", f"{os.getuid()}:{os.getgid()}")
        mounts = {mount["Target"]: mount["ReadOnly"] for mount in host["Mounts"]}
        assert mounts == {str(made_up_tables): True, str(tmp_path / "store"): False}


def test_a_containers_refusal_reaches_the_user(daemon, tmp_path):
    place = "--data", tmp_path, "--out", tmp_path / "store"
    done = mindx("run", "mortality", *place, "--engine", "docker", status=2)
    assert "has no PATIENTS table" in done.stderr
    done = mindx("run", "mortality", *place, "--engine", "docker", "--image", "other", status=2)
    assert "mindx image build" in done.stderr


def test_a_build_sends_what_the_dockerfile_copies_and_the_users_packages(daemon, tmp_path):
    (tmp_path / "mine.txt").write_text("captum\n")
    mindx("image", "build", "--cuda", "--tag", "mine:1", "--requirements", tmp_path / "mine.txt")
    request = daemon.requests[-1]
    assert (request.query["t"], request.query["buildargs"]) == ("mine:1", '{"VARIANT": "cuda"}')
    with tarfile.open(fileobj=io.BytesIO(request.body)) as context:
        dockerfile = context.extractfile(request.query["dockerfile"]).read().decode()
        copied = {line.split()[1] for line in dockerfile.splitlines() if line.startswith("COPY ")}
        assert copied - set(context.getnames()) == {"--from=dependencies"}
        assert context.extractfile("docker/extra.txt").read() == b"captum\n"
    assert dockerfile == (Path(__file__).parents[2] / "docker" / "Dockerfile").read_text()


def test_a_push_names_one_tag_and_a_failure_in_its_stream_is_a_failure(daemon):
    daemon.stream = {"errorDetail": {"message": "denied"}}
    assert "denied" in mindx("image", "push", "registry.example:5000/mindx", status=3).stderr
    assert daemon.requests[-1].query["tag"] == "latest"


def test_without_docker_there_is_one_line():
    done = mindx("image", "build", status=3, DOCKER_HOST=f"tcp://127.0.0.1:{free_port()}")
    assert done.stderr == "Error: Docker cannot be reached. Start it, or set DOCKER_HOST.\n"


def test_docker_engine_exits_with_1_for_a_broken_rule_and_3_for_a_crash(
    daemon, tmp_path, monkeypatch
):
    monkeypatch.chdir(write_project(tmp_path))
    options = "--weights", "leaky.pt", "--must-ignore", "ms.lactate", "--only", "rules", "--print"
    (tmp_path / "audit.yaml").write_text(mindx(*AUDIT, *options).stdout)
    command = "run", "audit.yaml", "--engine", "docker", "--set", "mind.shards=1"
    assert "Rule failed" in mindx(*command, status=1).stdout
    with (tmp_path / "model.py").open("a") as file:
        file.write("import sys\nsys.exit(0)\n")
    assert "SystemExit" in mindx(*command, status=3).stderr
