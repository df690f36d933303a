"""What the Argo and Kubeflow engines share: the cluster file, placement, and following a run."""
