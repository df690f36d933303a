"""The chart, on a real API server."""

import json

import pytest
import yaml

from mindx_pipelines.cluster.settings import Cluster, load_cluster
from tests.cluster.kube import CHART
from tests.pipelines.command import CLUSTER_FILE
from tests.pipelines.pods import pod

OWN_SERVERS = {
    "postgresql": {"enabled": False, "external": {"host": "db.example", "secret": "db"}},
    "seaweedfs": {
        "enabled": False,
        "external": {"store": "s3://a/store", "artifacts": "s3://b", "artifactsSecret": "s3"},
    },
    "existingSecret": "mine",
    "images": {"pullSecrets": ["registry"]},
    "steps": {"serviceAccountAnnotations": {"eks.amazonaws.com/role-arn": "arn:aws:iam::1:role/a"}},
}


def held(kube, namespace, kinds="deployments,services,persistentvolumeclaims"):
    return {
        (item["kind"], item["metadata"]["name"]): item
        for item in kube.get(namespace, kinds)["items"]
    }


def cluster_file(kube, namespace, folder):
    text = kube.get(namespace, "configmap", "mindx-cluster")["data"]["cluster.yaml"]
    (folder / "cluster.yaml").write_text(text)
    return load_cluster(folder / "cluster.yaml")


def rights(kube, namespace, *who):
    listed = kube.run("kubectl", "auth", "can-i", "--list", "-n", namespace, *who)
    return {" ".join(line.split()) for line in listed.splitlines()}


def test_passwords_and_data_survive_an_upgrade_and_an_uninstall(kube):
    namespace = kube.restricted_namespace()

    def lasting():
        claims = held(kube, namespace, "persistentvolumeclaims").values()
        return kube.secret(namespace, "mindx-credentials"), [c["metadata"]["uid"] for c in claims]

    kube.helm("install", namespace, {})
    passwords, claims = first = lasting()
    assert (len(set(passwords.values())), len(claims)) == (10, 2)
    kube.helm("upgrade", namespace, {"images": {"cpu": "mindx:next"}})
    assert "mindx:next" in json.dumps(held(kube, namespace)["Deployment", "mindx-mlflow"])
    assert lasting() == first
    kube.run("helm", "uninstall", "mindx", "-n", namespace)
    assert {kind for kind, _ in held(kube, namespace)} == {"PersistentVolumeClaim"}
    kube.helm("install", namespace, {})
    assert lasting() == first


def test_every_pod_passes_the_restricted_level(kube, release):
    templates = [d["spec"]["template"] for d in held(kube, release.namespace, "deploy").values()]
    pods = [pod(f"p{n}", t["metadata"]["labels"], t["spec"]) for n, t in enumerate(templates)]
    assert len(pods) == 3
    assert not kube.objection(release.namespace, *pods)


def test_nothing_is_exposed_and_passwords_are_only_in_the_secret(kube, release):
    found = held(kube, release.namespace, "services,ingresses,deployments,configmaps")
    assert {kind for kind, _ in found} == {"Service", "Deployment", "ConfigMap"}
    assert {found[key]["spec"]["type"] for key in found if key[0] == "Service"} == {"ClusterIP"}
    for value in kube.secret(release.namespace, "mindx-credentials").values():
        assert value not in json.dumps(list(found.values()))


def test_network_policies_let_in_only_what_each_server_serves(kube, release):
    def chosen(selector):
        if expressions := selector.get("matchExpressions"):
            assert expressions == [{"key": "mindx/step", "operator": "Exists"}]
            return "steps"
        labels = ",".join(map("=".join, selector["matchLabels"].items()))
        (server,) = kube.get(release.namespace, "deployments", "--selector", labels)["items"]
        return server["metadata"]["name"].removeprefix("mindx-")

    policies = [p["spec"] for p in kube.get(release.namespace, "networkpolicies")["items"]]
    assert {
        chosen(policy["podSelector"]): [
            (chosen(peer["podSelector"]), port["port"])
            for rule in policy.get("ingress", [])
            for peer in rule["from"]
            for port in rule["ports"]
        ]
        for policy in policies
    } == {
        "steps": [],
        "mlflow": [("steps", 5000)],
        "postgresql": [("mlflow", 5432)],
        "seaweedfs": [("mlflow", 8333), ("steps", 8333)],
    }


def test_a_step_may_report_to_argo_and_do_nothing_else(kube, release):
    def of(account, within):
        return rights(kube, within, f"--as=system:serviceaccount:{release.namespace}:{account}")

    own, steps = release.namespace, load_cluster(release.file).argo.service_account
    assert of(steps, own) - of("default", own) == {
        "workflowtaskresults.argoproj.io [] [] [create patch]"
    }
    assert of(steps, "default") == of("mindx-mlflow", own) == of("default", own)


def test_the_users_own_servers_replace_the_trial_ones(kube, tmp_path):
    namespace = kube.restricted_namespace()
    kube.helm("install", namespace, OWN_SERVERS)
    found = held(kube, namespace)
    assert set(found) == {("Deployment", "mindx-mlflow"), ("Service", "mindx-mlflow")}
    (mlflow,) = found["Deployment", "mindx-mlflow"]["spec"]["template"]["spec"]["containers"]
    assert {
        "--backend-store-uri=postgresql+psycopg2://mlflow@db.example:5432/mlflow?sslmode=require",
        "--artifacts-destination=s3://b",
    } < set(mlflow["args"])
    secrets = {e["valueFrom"]["secretKeyRef"]["name"] for e in mlflow["env"] if "valueFrom" in e}
    assert secrets == {"db", "s3", "mine"}
    cluster = cluster_file(kube, namespace, tmp_path)
    assert (cluster.store, cluster.pull_secrets) == ("s3://a/store", ["registry"])
    assert list(cluster.secret_env) == ["MLFLOW_TRACKING_PASSWORD"]


def test_every_setting_of_a_cluster_file_can_be_a_value(kube, tmp_path):
    schema = json.loads((CHART / "values.schema.json").read_text())
    assert set(schema["properties"]["cluster"]["properties"]) == set(Cluster.model_fields)
    namespace = kube.restricted_namespace()
    settings = yaml.safe_load(CLUSTER_FILE.read_text()) | {"retries": 0}
    kube.helm("install", namespace, {"cluster": settings})
    written = cluster_file(kube, namespace, tmp_path)
    assert written.pools == load_cluster(CLUSTER_FILE).pools
    assert (written.retries, written.env["AWS_DEFAULT_REGION"]) == (0, "eu-west-1")
    assert "MLFLOW_TRACKING_URI" in written.env


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"mlflow": {"ulr": "http://a"}}, "ulr"),
        ({"cluster": {"pools": {"gpu": {"memory": "8GB"}}}}, "8GB"),
        ({"postgresql": {"enabled": False}}, "postgresql.external.host is required"),
        ({"seaweedfs": {"enabled": False}}, "seaweedfs.external.artifacts is required"),
    ],
)
def test_wrong_values_are_refused(kube, values, cause):
    assert cause in kube.helm("template", "default", values, check=False).stderr
