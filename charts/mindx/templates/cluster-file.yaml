{{- define "mindx.clusterFile" }}
{{- $store := include "mindx.s3" (list . "store") | fromYaml }}
namespace: {{ quote .Release.Namespace }}
store: {{ quote $store.uri }}
mlflow_url: {{ quote .Values.mlflow.url }}
argo:
  service_account: {{ include "mindx.name" (list . "steps") }}
pools:
  cpu: {image: {{ quote .Values.images.cpu }}}
  gpu: {image: {{ quote .Values.images.gpu }}}
pull_policy: {{ .Values.images.pullPolicy }}
pull_secrets: {{ toJson .Values.images.pullSecrets }}
env:
  MLFLOW_TRACKING_URI: http://{{ include "mindx.host" (list . "mlflow") }}:5000
  MLFLOW_TRACKING_USERNAME: steps
  {{- toYaml $store.env | nindent 2 }}
secret_env:
  MLFLOW_TRACKING_PASSWORD: {secret: {{ include "mindx.secret" . }}, key: steps-password}
  {{- with $store.secret_env }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "mindx.metadata" (list . "cluster") | nindent 2 }}
data:
  cluster.yaml: |
    {{- mustMergeOverwrite (include "mindx.clusterFile" . | fromYaml) .Values.cluster | toYaml | nindent 4 }}
