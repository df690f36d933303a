images: {cpu: "mindx:kind", gpu: "mindx:kind"}
cluster:
  kfp: {url: "http://127.0.0.1:8080"}
  max_parallel: 2
  timeout_minutes: 15
  pools:
    cpu: {cpu: 1, memory: 2Gi, node_selector: {pool: cpu}}
    # The worker has the label and the taint of a GPU node, but no GPU.
    gpu: {cpu: 1, memory: 2Gi, node_selector: {pool: gpu}, accelerator: ""}
