{{- if not .Values.existingSecret }}
{{- $stored := (lookup "v1" "Secret" .Release.Namespace (include "mindx.secret" .)).data | default dict }}
{{- $data := dict }}
{{- range list "admin-password" "steps-password" "viewer-password" "session-key" "postgresql-password" "store-access-key" "store-secret-key" "artifacts-access-key" "artifacts-secret-key" }}
{{- $_ := set $data . (get $stored . | b64dec | default (randAlphaNum 32)) }}
{{- end }}
{{- /* Each S3 key opens one bucket, so MLflow cannot read patients' rows. */}}
{{- $identities := list }}
{{- range list "store" "artifacts" }}
{{- $key := dict "accessKey" (get $data (printf "%s-access-key" .)) "secretKey" (get $data (printf "%s-secret-key" .)) }}
{{- $actions := list (printf "Read:mindx-%s" .) (printf "Write:mindx-%s" .) (printf "List:mindx-%s" .) }}
{{- $identities = append $identities (dict "name" . "credentials" (list $key) "actions" $actions) }}
{{- end }}
{{- $_ := set $data "seaweedfs.json" (dict "identities" $identities | toJson) }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "mindx.metadata" (list . "credentials") | nindent 2 }}
  annotations:
    # The data that outlives the release needs its passwords.
    helm.sh/resource-policy: keep
data:
  {{- range $key, $value := $data }}
  {{ $key }}: {{ b64enc $value }}
  {{- end }}
{{- end }}
