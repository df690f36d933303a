"""A real kube-apiserver on etcd. Nothing schedules or starts its pods."""

import gzip
import json
import os
import secrets
import subprocess
from base64 import b64decode
from contextlib import contextmanager

from tests.cluster.processes import PROGRAMS, ROOT, running
from tests.pipelines.command import free_port, wait_until

CHART = ROOT / "charts" / "mindx"
GROUPS = {"admin": "system:masters", "researcher": "research", "stranger": "others"}


class Kube:
    def __init__(self, folder):
        self.folder, self.port = folder, free_port()
        self.tokens = {user: secrets.token_hex() for user in GROUPS}

    def kubeconfig(self, user="admin", port=None):
        server = {
            "server": f"https://127.0.0.1:{port or self.port}",
            "certificate-authority": str(self.folder / "apiserver.crt"),
        }
        config = {
            "clusters": [{"name": "test", "cluster": server}],
            "users": [{"name": user, "user": {"token": self.tokens.get(user, "expired")}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": user}}],
            "current-context": "test",
        }
        path = self.folder / f"{user}-{port}.json"
        path.write_text(json.dumps(config))
        return str(path)

    def run(self, program, *arguments, given=None, check=True):
        """The program's output. Unchecked, the whole result."""
        done = subprocess.run(
            [PROGRAMS / program, *map(str, arguments)],
            input=given if isinstance(given, str) else json.dumps(given),
            capture_output=True,
            text=True,
            env=os.environ | {"KUBECONFIG": self.kubeconfig(), "HOME": str(self.folder)},
        )
        assert not (check and done.returncode), done.stderr
        return done.stdout if check else done

    def get(self, namespace, *what):
        return json.loads(self.run("kubectl", "get", "-n", namespace, "-o", "json", *what))

    def secret(self, namespace, name):
        data = self.get(namespace, "secret", name)["data"]
        return {key: b64decode(value).decode() for key, value in data.items()}

    def create(self, namespace, manifest):
        self.run("kubectl", "create", "-n", namespace, "-f", "-", given=manifest)

    def objection(self, namespace, *manifests):
        """What the server has against these under strict validation. Empty if nothing."""
        strict = "--dry-run=server", "--validate=strict", "-f", "-"
        text = "\n---\n".join(m if isinstance(m, str) else json.dumps(m) for m in manifests)
        done = self.run("kubectl", "create", "-n", namespace, *strict, given=text, check=False)
        assert done.stderr or not done.returncode
        return done.stderr

    def patch(self, namespace, kind, name, change):
        patch = "--type=merge", "--patch", json.dumps(change)
        self.run("kubectl", "patch", "-n", namespace, kind, name, *patch)

    def restricted_namespace(self, name=None):
        name = name or f"test-{secrets.token_hex(3)}"
        labels = {
            f"pod-security.kubernetes.io/{mode}": "restricted" for mode in ("enforce", "warn")
        }
        metadata = {"name": name, "labels": labels}
        self.create(name, {"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})
        self.run("kubectl", "create", "-n", name, "serviceaccount", "default")
        return name

    def helm(self, verb, namespace, values, **options):
        release = "mindx", CHART, "-n", namespace, "--values", "-"
        return self.run("helm", verb, *release, given=values, **options)

    def load_argo(self, schemas, version):
        for path in schemas.glob(f"argo-v{version}-*.crd.yaml.gz"):
            crd = gzip.decompress(path.read_bytes()).decode()
            self.run("kubectl", "apply", "--server-side", "-f", "-", given=crd)
        listing = "kubectl", "get", "workflows,workflowtemplates"
        wait_until(lambda: not self.run(*listing, check=False).returncode)


@contextmanager
def api_server(folder):
    kube = Kube(folder)
    clients, peers = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
    (folder / "tokens.csv").write_text(
        "".join(f"{token},{user},{user},{GROUPS[user]}\n" for user, token in kube.tokens.items())
    )
    subprocess.run([PROGRAMS / "openssl", "genrsa", "-out", folder / "sa.key"], check=True)
    etcd = f"""
        --data-dir=etcd --listen-client-urls={clients} --advertise-client-urls={clients}
        --listen-peer-urls={peers} --initial-advertise-peer-urls={peers}
        --initial-cluster=default={peers}"""
    server = f"""
        --etcd-servers={clients} --bind-address=127.0.0.1 --advertise-address=127.0.0.1
        --endpoint-reconciler-type=none --secure-port={kube.port} --cert-dir=.
        --token-auth-file=tokens.csv --authorization-mode=RBAC
        --service-account-key-file=sa.key --service-account-signing-key-file=sa.key
        --service-account-issuer=https://127.0.0.1 --service-cluster-ip-range=10.96.0.0/24"""

    def is_ready():
        asked = kube.run("kubectl", "get", "--raw", "/readyz", check=False)
        return asked.stdout == "ok"

    def start(program, flags, is_ready):
        command = [PROGRAMS / program, *flags.split()]
        return running(command, folder / f"{program}.log", is_ready, cwd=folder)

    with start("etcd", etcd, lambda: True), start("kube-apiserver", server, is_ready):
        yield kube
