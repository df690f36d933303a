images:
  # From `mindx image build`. The CPU image also runs the MLflow server.
  cpu: mindx:0.1.0-cpu
  gpu: mindx:0.1.0-cuda
  postgresql: postgres:17.10-bookworm
  seaweedfs: chrislusf/seaweedfs:4.18
  pullPolicy: IfNotPresent
  # Names of Secrets.
  pullSecrets: []

# A Secret to use instead of the generated one, with the keys of templates/secret.yaml.
# Tools that only render the chart, such as Argo CD, need it: they would generate new passwords.
existingSecret: ""

mlflow:
  # Where a browser reaches MLflow. This default is the end of a port-forward.
  url: http://localhost:5000
  # NetworkPolicy peers that may reach it besides the steps, such as an ingress controller.
  allowFrom: []
  # For workload identity.
  serviceAccountAnnotations: {}
  resources:
    requests: {cpu: 250m, memory: 1Gi}
    limits: {memory: 2Gi}

postgresql:
  # true runs one pod without backups, for trying mindx out. false uses `external`.
  enabled: true
  size: 5Gi
  storageClass: ""
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 1Gi}
  external:
    host: ""
    port: 5432
    database: mlflow
    user: mlflow
    sslMode: require
    # A Secret with the key `password`.
    secret: ""

seaweedfs:
  # true runs one pod without backups, for trying mindx out. false uses `external`.
  enabled: true
  size: 50Gi
  storageClass: ""
  resources:
    requests: {cpu: 100m, memory: 512Mi}
    limits: {memory: 2Gi}
  external:
    # s3:// prefixes. The store holds patients' rows; MLflow needs no access to it.
    store: ""
    artifacts: ""
    # Empty for AWS.
    endpoint: ""
    region: us-east-1
    # Secrets with the keys `access-key` and `secret-key`. Empty for workload identity.
    storeSecret: ""
    artifactsSecret: ""

steps:
  # For workload identity.
  serviceAccountAnnotations: {}

# RBAC subjects who may submit, follow and cancel runs, such as {kind: Group, name: research}.
submitters: []

networkPolicies: true

# Laid over the cluster file that the chart writes. docs/cluster.md has the settings.
cluster: {}
