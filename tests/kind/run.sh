#!/usr/bin/env bash
# The demo on a kind cluster, through Argo or, with ENGINE=kfp, Kubeflow Pipelines.
set -euo pipefail
cd "$(dirname "$0")/../.."
ARGO_VERSION=v4.1.2 KFP_VERSION=2.17.0 ENGINE=${ENGINE:-argo}

stop() { echo "kind-test needs $1." >&2; exit 2; }
docker info >/dev/null 2>&1 || stop "a running Docker"
for tool in kind kubectl helm; do command -v $tool >/dev/null || stop $tool; done
make install

work=$(mktemp -d)
export KUBECONFIG=$work/kubeconfig MINDX_CLUSTER=$work/cluster.yaml
trap 'jobs -p | xargs kill 2>/dev/null || true; kind delete cluster --name mindx-test; rm -r "$work"' EXIT
kind create cluster --name mindx-test --config tests/kind/nodes.yaml --wait 5m
kubectl taint nodes --selector pool=gpu nvidia.com/gpu=present:NoSchedule
.venv/bin/mindx image build --tag mindx:kind
kind load docker-image mindx:kind --name mindx-test

if [ "$ENGINE" = kfp ]; then
  namespace=kubeflow manifests=github.com/kubeflow/pipelines/manifests/kustomize
  kubectl apply -k "$manifests/cluster-scoped-resources?ref=$KFP_VERSION"
  kubectl wait --for condition=established --timeout 60s crd/applications.app.k8s.io
  kubectl apply -k "$manifests/env/platform-agnostic?ref=$KFP_VERSION"
  kubectl wait -n kubeflow --for condition=available --timeout 15m deployment --all
  kubectl port-forward -n kubeflow service/ml-pipeline-ui 8080:80 >/dev/null &
else
  namespace=mindx releases=https://github.com/argoproj/argo-workflows/releases
  kubectl create namespace argo
  kubectl apply --server-side -n argo -f "$releases/download/$ARGO_VERSION/install.yaml"
  kubectl wait -n argo --for condition=available --timeout 5m deployment/workflow-controller
  kubectl create namespace mindx
  kubectl label namespace mindx pod-security.kubernetes.io/enforce=restricted
fi

helm install mindx charts/mindx -n $namespace --values tests/kind/values.yaml --wait --timeout 10m
kubectl get -n $namespace configmap mindx-cluster -o 'jsonpath={.data.cluster\.yaml}' >"$MINDX_CLUSTER"
kubectl port-forward -n $namespace service/mindx-mlflow 5000 >/dev/null &
.venv/bin/mindx submit demo --engine "$ENGINE" --set size=smoke --wait
.venv/bin/python tests/kind/check.py $namespace
