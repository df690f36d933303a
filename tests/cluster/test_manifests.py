"""Compiled files and their pods, before a real API server."""

import pytest

from mindx_pipelines.builtin import built_in_studies
from tests.pipelines.command import CLUSTER_FILE, compiled
from tests.pipelines.pods import step_pods

EVERY_SETTING = "--cluster", CLUSTER_FILE, "--data", "/data/raw"


@pytest.fixture(scope="module")
def namespace(kube):
    return kube.restricted_namespace("research")


@pytest.fixture(scope="module")
def workflows():
    return [
        compiled(study, "argo", *EVERY_SETTING, *kind)
        for study in built_in_studies()
        for kind in ([], ["--template"])
    ]


@pytest.mark.parametrize("version", ["3.7.18", "4.1.2"])
def test_argos_crds_accept_every_study(kube, real_data, namespace, workflows, version):
    kube.load_argo(real_data("schemas"), version)
    assert not kube.objection(namespace, *workflows)
    for misspelt in (text.replace("nodeSelector", "nodeSelecter") for text in workflows[:2]):
        assert "nodeSelecter" in kube.objection(namespace, misspelt)


@pytest.mark.parametrize("engine", ["argo", "kfp"])
def test_every_pod_of_a_step_passes_the_restricted_level(kube, namespace, engine):
    steps = step_pods(engine, compiled("mortality", engine, *EVERY_SETTING))
    assert not kube.objection(namespace, *(step.pod for step in steps.values()))
    del steps["start"].main["securityContext"]
    assert "violates PodSecurity" in kube.objection(namespace, steps["start"].pod)
