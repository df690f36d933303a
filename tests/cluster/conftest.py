import ssl
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import pytest

from tests.cluster.kube import api_server
from tests.cluster.node import Node, copy_library_into_image
from tests.mock_server import serving


@pytest.fixture(scope="session")
def kube(tmp_path_factory):
    with api_server(tmp_path_factory.mktemp("kube")) as server:
        yield server


@pytest.fixture(scope="session")
def release(kube, tmp_path_factory):
    """The chart, installed for a cluster whose GPU pool has no GPU, and its cluster file."""
    namespace = kube.restricted_namespace()
    pools = {"cpu": {"cpu": 1}, "gpu": {"cpu": 1, "accelerator": ""}}
    values = {"submitters": [{"kind": "Group", "name": "research"}], "cluster": {"pools": pools}}
    kube.helm("install", namespace, values)
    file = tmp_path_factory.mktemp("release") / "cluster.yaml"
    file.write_text(kube.get(namespace, "configmap", "mindx-cluster")["data"]["cluster.yaml"])
    return SimpleNamespace(namespace=namespace, file=file)


@pytest.fixture(scope="session")
def node(kube, release):
    """With the chart's three servers running."""
    copy_library_into_image()
    # pytest's own folders are closed to the user that PostgreSQL runs as.
    with TemporaryDirectory() as folder, ExitStack() as servers:
        Path(folder).chmod(0o711)
        node = Node(kube, release.namespace, Path(folder))
        for name in ("seaweedfs", "postgresql", "mlflow"):
            servers.enter_context(node.deployment(f"mindx-{name}"))
        yield node


@pytest.fixture(scope="session")
def leave_log(kube, release):
    """Makes a step's pod on a stand-in kubelet, through which the API server reads its log."""
    logs, tls = {}, ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(kube.folder / "apiserver.crt", kube.folder / "apiserver.key")

    def leave(step, text):
        kube.create(release.namespace, step.pod | {"spec": step.pod["spec"] | {"nodeName": "one"}})
        logs[f"/containerLogs/{release.namespace}/{step.pod['metadata']['name']}/main"] = text

    with serving(lambda request: (200, logs[request.path].encode()), tls) as port:
        status = {
            "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": port}},
        }
        worker = {"apiVersion": "v1", "kind": "Node", "metadata": {"name": "one"}}
        kube.create("default", worker | {"status": status})
        yield leave
