apiVersion: v2
name: mindx
description: MLflow, storage and permissions for mindx studies on Argo Workflows or Kubeflow Pipelines
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.28.0-0"
