{{/* Each of these takes (list $ COMPONENT). */}}
{{- define "mindx.name" -}}
{{ (first .).Release.Name }}-{{ last . }}
{{- end }}

{{- define "mindx.selector" -}}
app.kubernetes.io/name: mindx
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "mindx.metadata" -}}
name: {{ include "mindx.name" . }}
namespace: {{ (first .).Release.Namespace | quote }}
labels:
  {{- include "mindx.selector" . | nindent 2 }}
  app.kubernetes.io/version: {{ (first .).Chart.AppVersion | quote }}
{{- end }}

{{- define "mindx.host" -}}
{{ include "mindx.name" . }}.{{ (first .).Release.Namespace }}.svc
{{- end }}

{{/* Takes (list $ COMPONENT PORT). */}}
{{- define "mindx.service" -}}
{{- $component := initial . -}}
apiVersion: v1
kind: Service
metadata:
  {{- include "mindx.metadata" $component | nindent 2 }}
spec:
  selector:
    {{- include "mindx.selector" $component | nindent 4 }}
  ports:
    - port: {{ last . }}
{{- end }}

{{/* Takes (list $ COMPONENT). The claim outlives the release. */}}
{{- define "mindx.claim" -}}
{{- $values := get (first .).Values (last .) -}}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "mindx.metadata" . | nindent 2 }}
  annotations:
    helm.sh/resource-policy: keep
spec:
  accessModes: [ReadWriteOnce]
  {{- with $values.storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests:
      storage: {{ $values.size }}
{{- end }}

{{/* Takes (list $ COMPONENT USER_ID), and leaves the pod's spec open. */}}
{{- define "mindx.deployment" -}}
{{- $component := initial . -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "mindx.metadata" $component | nindent 2 }}
spec:
  strategy:
    type: Recreate
  selector:
    matchLabels:
      {{- include "mindx.selector" $component | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "mindx.selector" $component | nindent 8 }}
      annotations:
        # Pods read their configuration once, so a change in it must restart them.
        checksum/values: {{ list (first .).Values.postgresql.external (first .).Chart.Version | toJson | sha256sum | quote }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      {{- with (first .).Values.images.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      securityContext:
        runAsNonRoot: true
        runAsUser: {{ last . }}
        runAsGroup: {{ last . }}
        fsGroup: {{ last . }}
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
{{- end }}

{{/* Takes (list $ IMAGE). */}}
{{- define "mindx.container" -}}
image: {{ get (first .).Values.images (last .) | quote }}
imagePullPolicy: {{ (first .).Values.images.pullPolicy }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
{{- end }}

{{- define "mindx.secret" -}}
{{ .Values.existingSecret | default (include "mindx.name" (list . "credentials")) }}
{{- end }}

{{/* Takes (list VARIABLE SECRET KEY). */}}
{{- define "mindx.secretEnv" -}}
- name: {{ index . 0 }}
  valueFrom:
    secretKeyRef: {name: {{ index . 1 | quote }}, key: {{ index . 2 }}}
{{- end }}

{{/* Takes (list $ "store") or (list $ "artifacts"): its uri, and the env and secret_env to reach it. */}}
{{- define "mindx.s3" -}}
{{- $root := first . }}
{{- $use := last . }}
{{- $external := $root.Values.seaweedfs.external }}
{{- if $root.Values.seaweedfs.enabled }}
uri: s3://mindx-{{ $use }}
env:
  AWS_ENDPOINT_URL_S3: http://{{ include "mindx.host" (list $root "seaweedfs") }}:8333
  AWS_DEFAULT_REGION: us-east-1
secret_env:
  AWS_ACCESS_KEY_ID: {secret: {{ include "mindx.secret" $root }}, key: {{ $use }}-access-key}
  AWS_SECRET_ACCESS_KEY: {secret: {{ include "mindx.secret" $root }}, key: {{ $use }}-secret-key}
{{- else }}
uri: {{ get $external $use | required (printf "seaweedfs.external.%s is required" $use) | quote }}
env:
  AWS_DEFAULT_REGION: {{ quote $external.region }}
  {{- with $external.endpoint }}
  AWS_ENDPOINT_URL_S3: {{ quote . }}
  {{- end }}
secret_env:
  {{- with get $external (printf "%sSecret" $use) }}
  AWS_ACCESS_KEY_ID: {secret: {{ quote . }}, key: access-key}
  AWS_SECRET_ACCESS_KEY: {secret: {{ quote . }}, key: secret-key}
  {{- else }} {}
  {{- end }}
{{- end }}
{{- end }}
