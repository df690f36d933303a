# A cluster file that uses every setting.
namespace: research
store: s3://bucket/store
mlflow_url: https://mlflow.example
argo: {url: "https://argo.example", service_account: default}
pools:
  cpu: {image: "mindx:cpu", cpu: 3, memory: 5Gi, node_selector: {pool: general}}
  gpu:
    image: "mindx:cuda"
    cpu: 6
    memory: 20Gi
    shared_memory: 2Gi
    accelerator: nvidia.com/gpu
    node_selector: {pool: gpu}
    tolerations: [{key: dedicated, operator: Equal, value: gpu, effect: NoSchedule}]
retries: 2
timeout_minutes: 90
max_parallel: 3
pull_secrets: [registry]
env: {AWS_DEFAULT_REGION: eu-west-1}
secret_env:
  AWS_ACCESS_KEY_ID: {secret: s3, key: id}
  AWS_SECRET_ACCESS_KEY: {secret: s3, key: secret}
volumes:
  - {claim: mimic, path: /data}
  - {claim: scratch, path: /scratch, read_only: false}
