"""The pods that Argo and Kubeflow would make from a compiled file, and what each waits for.

No controller runs in these tests, so this follows their docs and source. An unknown template or
placeholder is a KeyError.
"""

import json
import re
from typing import NamedTuple

import yaml


class StepPod(NamedTuple):
    pod: dict
    needs: list[str]

    @property
    def main(self):
        return self.pod["spec"]["containers"][-1]


def step_pods(engine, text, run="run-1"):
    return {"argo": _from_argo, "kfp": _from_kfp}[engine](*yaml.safe_load_all(text), run=run)


def pod(name, labels, spec):
    metadata = {"name": name, "labels": labels}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


def _filled(content, values):
    def fill(found):
        return json.dumps(values[found[1]])[1:-1]

    return json.loads(re.sub(r"\{\{(.*?)\}\}", fill, json.dumps(content)))


def _picked(source, *names):
    return {name: source[name] for name in names if name in source}


def _from_argo(workflow, run):
    spec = workflow["spec"]
    values = {"workflow.name": run} | {
        f"workflow.parameters.{given['name']}": given["value"]
        for given in spec["arguments"]["parameters"]
    }
    templates = {template["name"]: template for template in _filled(spec["templates"], values)}
    patch = json.loads(spec["podSpecPatch"])
    init, wait = (
        [own | {"image": "argoexec"} for own in patch[kind]]
        for kind in ("initContainers", "containers")
    )
    pods = {}
    for task in templates[spec["entrypoint"]]["dag"]["tasks"]:
        template = templates[task["template"]]
        own = _picked(spec, "serviceAccountName", "imagePullSecrets", "securityContext")
        own |= _picked(template, "nodeSelector", "tolerations", "activeDeadlineSeconds", "volumes")
        main = template["container"] | {"name": "main"}
        own |= {"initContainers": init, "containers": [*wait, main]}
        labels = template["metadata"]["labels"] | {"workflows.argoproj.io/workflow": run}
        pods[task["name"]] = StepPod(
            pod(f"{run}-{task['name']}", labels, own), task.get("dependencies", [])
        )
    return pods


def _from_kfp(pipeline, platform, run):
    declared = pipeline["root"]["inputDefinitions"]["parameters"]
    settings = platform["platforms"]["kubernetes"]["deploymentSpec"]["executors"]
    pods = {}
    for name, task in pipeline["root"]["dag"]["tasks"].items():
        executor = pipeline["components"][task["componentRef"]["name"]]["executorLabel"]
        values = {
            f"$.inputs.parameters['{key}']": (
                declared[given["componentInputParameter"]]["defaultValue"]
                if "componentInputParameter" in given
                else _filled(given["runtimeValue"]["constant"], {"$.pipeline_job_uuid": run})
            )
            for key, given in task["inputs"]["parameters"].items()
        }
        container = _filled(pipeline["deploymentSpec"]["executors"][executor]["container"], values)
        own = settings[executor]
        labels = own["podMetadata"]["labels"] | {"pipeline/runid": run}
        pods[name] = StepPod(
            pod(f"{run}-{name}", labels, _kfp_spec(container, own)), task.get("dependentTasks", [])
        )
    return pods


def _kfp_spec(container, own):
    asked = container["resources"]
    limits = {"memory": asked["resourceMemoryLimit"]}
    if accelerator := asked.get("accelerator"):
        limits[accelerator["resourceType"]] = accelerator["resourceCount"]
    secrets = [
        {
            "name": item["envVar"],
            "valueFrom": {"secretKeyRef": {"name": secret["secretName"], "key": item["secretKey"]}},
        }
        for secret in own.get("secretAsEnv", [])
        for item in secret["keyToEnv"]
    ]
    sources = {
        m["mountPath"]: {"emptyDir": _picked(m, "medium", "sizeLimit")}
        for m in own["emptyDirMounts"]
    } | {
        m["mountPath"]: {"persistentVolumeClaim": {"claimName": m["constant"]}}
        for m in own.get("pvcMount", [])
    }
    user = own["securityContext"]
    main = _picked(container, "image", "command", "args") | {
        "name": "main",
        "imagePullPolicy": own["imagePullPolicy"],
        "env": container.get("env", []) + secrets,
        "resources": {
            "requests": {
                "cpu": asked["resourceCpuRequest"],
                "memory": asked["resourceMemoryRequest"],
            },
            "limits": limits,
        },
        "volumeMounts": [{"name": f"v{n}", "mountPath": path} for n, path in enumerate(sources)],
        "securityContext": {
            "runAsUser": int(user["runAsUser"]),
            "runAsNonRoot": user["runAsNonRoot"],
            # The server adds these three.
            "allowPrivilegeEscalation": False,
            "capabilities": {"drop": ["ALL"]},
            "seccompProfile": {"type": "RuntimeDefault"},
        },
    }
    spec = {
        "containers": [main],
        "volumes": [{"name": f"v{n}", **source} for n, source in enumerate(sources.values())],
        "activeDeadlineSeconds": int(own["activeDeadlineSeconds"]),
        "imagePullSecrets": [{"name": s["secretName"]} for s in own.get("imagePullSecret", [])],
    }
    selector = {"nodeSelector": own["nodeSelector"]["labels"]} if "nodeSelector" in own else {}
    return spec | selector | _picked(own, "tolerations")
