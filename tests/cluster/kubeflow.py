"""A stand-in for Kubeflow's API server. Every request and answer is held to its swagger file."""

import json
import re
import uuid

from google.protobuf.json_format import ParseDict
from jsonschema import Draft4Validator
from kfp.pipeline_spec import pipeline_spec_pb2

TOKEN = "valid-token"


class Kubeflow:
    def __init__(self, swagger):
        self._swagger = json.loads(swagger.read_text())
        for definition in self._swagger["definitions"].values():
            if "properties" in definition:
                definition.setdefault("additionalProperties", False)
        self.experiments, self.runs, self.override = [], {}, None

    def __call__(self, request):
        (operation,) = (
            methods[request.method.lower()]
            for path, methods in self._swagger["paths"].items()
            if re.fullmatch(re.sub(r"\{\w+\}", r"[\\w-]+", path), request.path)
        )
        parameters = operation.get("parameters", [])
        assert set(request.query) <= {p["name"] for p in parameters if p["in"] == "query"}
        body = json.loads(request.body or "{}")
        for parameter in (p for p in parameters if p["in"] == "body"):
            self._check(body, parameter["schema"])
        if self.override:
            return self.override
        if request.headers["Authorization"] != f"Bearer {TOKEN}":
            return 401, {"code": 16, "message": "Request header error"}
        answer = self._answer(request, body)
        if answer is None:
            return 404, {"code": 5, "message": "not found"}
        self._check(answer, operation["responses"]["200"]["schema"])
        return 200, answer

    def report(self, run, state, **tasks):
        found = self.runs[run]
        found["state_history"].append({"state": state})
        details = [{"display_name": name, "state": own} for name, own in tasks.items()]
        drivers = [{"display_name": f"{name}-driver", "state": "SUCCEEDED"} for name in tasks]
        found |= {"state": state, "run_details": {"task_details": drivers + details}}

    def _answer(self, request, body):
        match request.method, re.split("[/:]", request.path)[3:]:
            case "GET", ["healthz"]:
                return {"multi_user": True}
            case "GET", ["experiments"]:
                (wanted,) = json.loads(request.query["filter"])["predicates"]
                key = request.query["namespace"], wanted["string_value"]
                own = [e for e in self.experiments if (e["namespace"], e["display_name"]) == key]
                return {"experiments": own} if own else {}
            case "POST", ["experiments"]:
                self.experiments.append(body | {"experiment_id": str(uuid.uuid4())})
                return self.experiments[-1]
            case "POST", ["runs"]:
                # Like the real one, this refuses unknown fields and parameters.
                specs = body["pipeline_spec"]
                pipeline = ParseDict(specs["pipeline_spec"], pipeline_spec_pb2.PipelineSpec())
                ParseDict(specs["platform_spec"], pipeline_spec_pb2.PlatformSpec())
                declared = pipeline.root.input_definitions.parameters
                assert set(body["runtime_config"]["parameters"]) == set(declared)
                run = str(uuid.uuid4())
                self.runs[run] = body | {"run_id": run, "state": "PENDING", "state_history": []}
                return self.runs[run]
            case "GET", ["runs", run]:
                return self.runs.get(run)
            case "POST", ["runs", run, "terminate"]:
                self.report(run, "CANCELING")
                return {}
        raise NotImplementedError(request.path)

    def _check(self, content, schema):
        Draft4Validator(schema | {"definitions": self._swagger["definitions"]}).validate(content)
