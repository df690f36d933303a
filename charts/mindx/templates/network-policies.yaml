{{- if .Values.networkPolicies }}
{{- $steps := dict "podSelector" (dict "matchExpressions" (list (dict "key" "mindx/step" "operator" "Exists"))) }}
{{- $mlflow := dict "podSelector" (dict "matchLabels" (include "mindx.selector" (list . "mlflow") | fromYaml)) }}
{{- $servers := dict "mlflow" (dict "port" 5000 "from" (prepend .Values.mlflow.allowFrom $steps)) }}
{{- if .Values.postgresql.enabled }}
{{- $_ := set $servers "postgresql" (dict "port" 5432 "from" (list $mlflow)) }}
{{- end }}
{{- if .Values.seaweedfs.enabled }}
{{- $_ := set $servers "seaweedfs" (dict "port" 8333 "from" (list $mlflow $steps)) }}
{{- end }}
{{- range $component, $open := $servers }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "mindx.metadata" (list $ $component) | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "mindx.selector" (list $ $component) | nindent 6 }}
  # The database and the object store may open no connection at all.
  policyTypes: [Ingress{{ if ne $component "mlflow" }}, Egress{{ end }}]
  ingress:
    - from: {{ toJson $open.from }}
      ports: [{port: {{ $open.port }}}]
---
{{- end }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "mindx.metadata" (list . "steps") | nindent 2 }}
spec:
  podSelector: {{ toJson $steps.podSelector }}
  policyTypes: [Ingress]
{{- end }}
