{{- $name := include "mindx.name" (list . "mlflow") }}
{{- $secret := include "mindx.secret" . }}
{{- $artifacts := include "mindx.s3" (list . "artifacts") | fromYaml }}
{{- $url := urlParse .Values.mlflow.url }}
{{- /* The password is in PGPASSWORD, and so in no argument, ConfigMap or log. */}}
{{- $database := printf "postgresql+psycopg2://mlflow@%s:5432/mlflow" (include "mindx.host" (list . "postgresql")) }}
{{- $password := include "mindx.secretEnv" (list "PGPASSWORD" $secret "postgresql-password") }}
{{- if not .Values.postgresql.enabled }}
{{- with .Values.postgresql.external }}
{{- $database = printf "postgresql+psycopg2://%s@%s:%d/%s?sslmode=%s" .user (required "postgresql.external.host is required" .host) (int .port) .database .sslMode }}
{{- $password = include "mindx.secretEnv" (list "PGPASSWORD" (required "postgresql.external.secret is required" .secret) "password") }}
{{- end }}
{{- end }}
{{ include "mindx.service" (list . "mlflow" 5000) }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "mindx.metadata" (list . "mlflow") | nindent 2 }}
  annotations: {{ toJson .Values.mlflow.serviceAccountAnnotations }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "mindx.metadata" (list . "mlflow") | nindent 2 }}
data:
  add_users.py: {{ .Files.Get "files/add_users.py" | quote }}
  auth.ini: |
    [mlflow]
    default_permission = READ
    database_uri = {{ $database }}
    admin_username = admin
    # Hashing the password anew would take most of each request's time.
    auth_cache_ttl_seconds = 60
---
{{ include "mindx.deployment" (list . "mlflow" 10001) }}
      serviceAccountName: {{ $name }}
      initContainers:
        - name: add-users
          {{- include "mindx.container" (list . "cpu") | nindent 10 }}
          command: [python, /config/add_users.py]
          env:
            - {name: MLFLOW_AUTH_CONFIG_PATH, value: /config/auth.ini}
            {{- $password | nindent 12 }}
            {{- include "mindx.secretEnv" (list "STEPS_PASSWORD" $secret "steps-password") | nindent 12 }}
            {{- include "mindx.secretEnv" (list "VIEWER_PASSWORD" $secret "viewer-password") | nindent 12 }}
          resources: {{ toJson .Values.mlflow.resources }}
          volumeMounts:
            - {name: config, mountPath: /config, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      containers:
        - name: mlflow
          {{- include "mindx.container" (list . "cpu") | nindent 10 }}
          command: [mlflow, server]
          args:
            - --host=0.0.0.0
            - --port=5000
            - --workers=1
            - --app-name=basic-auth
            - {{ printf "--backend-store-uri=%s" $database | quote }}
            - {{ printf "--artifacts-destination=%s" $artifacts.uri | quote }}
            - {{ printf "--allowed-hosts=%s:*,%s,localhost:*,127.0.0.1:*" (include "mindx.host" (list . "mlflow")) $url.host | quote }}
            - {{ printf "--cors-allowed-origins=%s://%s" $url.scheme $url.host | quote }}
          env:
            - {name: MLFLOW_AUTH_CONFIG_PATH, value: /config/auth.ini}
            - {name: MLFLOW_SERVER_ENABLE_JOB_EXECUTION, value: "false"}
            - {name: MLFLOW_ENABLE_AI_GATEWAY, value: "false"}
            # MLflow's Assistant runs shell commands for local callers, as a port-forward is.
            # It has no off switch, but this confines it to a Docker that the pod lacks.
            - {name: MLFLOW_ENABLE_ASSISTANT_SANDBOX, value: "true"}
            {{- $password | nindent 12 }}
            {{- include "mindx.secretEnv" (list "MLFLOW_AUTH_ADMIN_PASSWORD" $secret "admin-password") | nindent 12 }}
            {{- include "mindx.secretEnv" (list "MLFLOW_FLASK_SERVER_SECRET_KEY" $secret "session-key") | nindent 12 }}
            {{- range $variable, $value := $artifacts.env }}
            - {name: {{ $variable }}, value: {{ quote $value }}}
            {{- end }}
            {{- range $variable, $source := $artifacts.secret_env }}
            {{- include "mindx.secretEnv" (list $variable $source.secret $source.key) | nindent 12 }}
            {{- end }}
          readinessProbe:
            httpGet: {path: /health, port: 5000}
            timeoutSeconds: 5
          resources: {{ toJson .Values.mlflow.resources }}
          volumeMounts:
            - {name: config, mountPath: /config, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: config, configMap: {name: {{ $name }}}}
        - {name: tmp, emptyDir: {}}
