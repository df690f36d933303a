"""Runs a pod's containers as processes, with only what their manifests give them.

Three things are changed, since all of them share one machine: a mount becomes a private folder,
a port becomes a free one, and a service or a listening address becomes loopback.
"""

import os
import random
import re
import shutil
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache
from graphlib import TopologicalSorter
from pathlib import Path
from tempfile import mkdtemp
from urllib.request import urlopen

from tests.cluster.processes import PROGRAMS, ROOT, running

IMAGE = ROOT / ".image"
_PORTS = ("5000", "5432", "8080", "8333", "8888", "9333")


class Node:
    def __init__(self, kube, namespace, folder):
        self.kube, self.namespace, self.folder = kube, namespace, folder
        self.ports = dict(zip(_PORTS, _port_pairs(), strict=False))
        self.secret = cache(lambda name: kube.secret(namespace, name))
        services = kube.get(namespace, "services")["items"]
        self._addresses = {"0.0.0.0": "127.0.0.1"} | {
            f"{service['metadata']['name']}.{namespace}.svc:{port['port']}": (
                f"127.0.0.1:{port['targetPort']}"
            )
            for service in services
            for port in service["spec"]["ports"]
        }

    def run_steps(self, pods):
        """Each step's output, from two at a time."""
        graph = TopologicalSorter({name: step.needs for name, step in pods.items()})
        graph.prepare()
        outputs = {}
        with ThreadPoolExecutor(2) as pool:
            while ready := graph.get_ready():
                results = pool.map(lambda name: self.run_step(pods[name]), ready)
                for name, done in zip(ready, results, strict=True):
                    assert done.returncode == 0, f"{name}: {done.stdout}"
                    outputs[name] = done.stdout
                graph.done(*ready)
        return outputs

    def run_step(self, step):
        container, options = self.prepare(step.pod["spec"], step.main)
        return _run(container["command"] + container["args"], options)

    @contextmanager
    def deployment(self, name):
        spec = self.kube.get(self.namespace, "deployment", name)["spec"]["template"]["spec"]
        for first in spec.get("initContainers", []):
            container, options = self.prepare(spec, first)
            assert not (done := _run(container["command"], options)).returncode, done.stdout
        container, options = self.prepare(spec, *spec["containers"])
        if container["image"].startswith("postgres:"):
            _initialise_postgres(options)
        probe = container["readinessProbe"]

        def is_ready():
            if "exec" in probe:
                return not _run(probe["exec"]["command"], options).returncode
            port, path = self.ports[str(probe["httpGet"]["port"])], probe["httpGet"]["path"]
            with suppress(OSError), urlopen(f"http://127.0.0.1:{port}{path}"):
                return True

        command = container.get("command", []) + container["args"]
        with running(command, self.folder / f"{name}.log", is_ready, **options):
            if hook := container.get("lifecycle", {}).get("postStart"):
                assert not _run(hook["exec"]["command"], options).returncode
            yield

    def prepare(self, spec, container):
        """The container as it must be on this machine, and the options of its process."""
        root = Path(mkdtemp(dir=self.folder))
        mounted = {mount["mountPath"]: mount["name"] for mount in container["volumeMounts"]}
        paths = "|".join({"/tmp", *mounted})

        def moved(content):
            if isinstance(content, dict):
                return {key: moved(value) for key, value in content.items()}
            if not isinstance(content, str):
                return list(map(moved, content)) if isinstance(content, list) else content
            for old, new in self._addresses.items():
                content = content.replace(old, new)
            content = re.sub(rf"(?<=[=:])({'|'.join(_PORTS)})\b", self._port, content)
            return re.sub(rf"(?:^|(?<==))(?=({paths})(/|$))", str(root), content)

        (root / "tmp").mkdir()
        for volume in spec["volumes"]:
            for path in (path for path, name in mounted.items() if name == volume["name"]):
                Path(moved(path)).mkdir(parents=True, exist_ok=True)
                for name, text in self._files(volume).items():
                    Path(moved(path), name).write_text(moved(text))

        is_ours = container["image"].startswith("mindx:")
        environment = moved(_image_environment() if is_ours else {}) | {
            "PATH": f"{IMAGE / 'bin' if is_ours else PROGRAMS}:/usr/bin:/bin",
            "TMPDIR": moved("/tmp"),
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        container = moved(container)
        for given in container.get("env", []):
            source = given.get("valueFrom", {}).get("secretKeyRef")
            value = self.secret(source["name"])[source["key"]] if source else given["value"]
            environment[given["name"]] = value
        return container, {"env": environment, "cwd": container.get("workingDir", moved("/tmp"))}

    def _port(self, found):
        return self.ports[found[0]]

    def _files(self, volume):
        if "configMap" in volume:
            return self.kube.get(self.namespace, "configmap", volume["configMap"]["name"])["data"]
        if source := volume.get("secret"):
            held = self.secret(source["secretName"])
            return {item["path"]: held[item["key"]] for item in source["items"]}
        return {}


def copy_library_into_image():
    (packages,) = IMAGE.glob("lib/python*/site-packages")
    shutil.rmtree(packages / "mindx", ignore_errors=True)
    shutil.copytree(ROOT / "components" / "mindx", packages / "mindx")


def _image_environment():
    lines = re.findall("^ENV (.*)", (ROOT / "docker" / "Dockerfile").read_text(), re.MULTILINE)
    return dict(pair.split("=") for pair in " ".join(lines).split())


def _run(command, options, given=None):
    streams = {"input": given, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return subprocess.run(command, text=True, timeout=300, **streams, **options)


def _initialise_postgres(options):
    """What the entry point of the official image does on its first start."""
    env, root = options["env"], Path(options["cwd"]).parent
    (password := root / "password").write_text(env["POSTGRES_PASSWORD"])
    if os.geteuid() == 0:  # PostgreSQL refuses root.
        options["user"] = "nobody"
        for path in (root, *root.rglob("*")):
            shutil.chown(path, "nobody")
    login = f"--username={env['POSTGRES_USER']}", f"--pwfile={password}", "--auth=scram-sha-256"
    create = f"CREATE DATABASE {env['POSTGRES_DB']}"
    for command in (["initdb", "--encoding=UTF8", *login], ["postgres", "--single", "postgres"]):
        assert not (done := _run(command, options, create)).returncode, done.stdout


def _port_pairs():
    """Free ports outside the ephemeral range. SeaweedFS also takes each one + 10000."""
    for port in random.sample(range(12_000, 22_000), 100):
        with suppress(OSError):
            for own in (port, port + 10_000):
                socket.create_server(("127.0.0.1", own)).close()
            yield str(port)
