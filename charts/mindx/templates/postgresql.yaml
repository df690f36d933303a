{{- if .Values.postgresql.enabled }}
{{ include "mindx.service" (list . "postgresql" 5432) }}
---
{{ include "mindx.claim" (list . "postgresql") }}
---
{{ include "mindx.deployment" (list . "postgresql" 999) }}
      containers:
        - name: postgresql
          {{- include "mindx.container" (list . "postgresql") | nindent 10 }}
          args: [postgres, -c, listen_addresses=0.0.0.0, -c, port=5432, -c, unix_socket_directories=/var/run/postgresql]
          env:
            - {name: PGDATA, value: /var/lib/postgresql/data/pgdata}
            - {name: POSTGRES_USER, value: mlflow}
            - {name: POSTGRES_DB, value: mlflow}
            {{- include "mindx.secretEnv" (list "POSTGRES_PASSWORD" (include "mindx.secret" .) "postgresql-password") | nindent 12 }}
          readinessProbe:
            exec:
              command: [pg_isready, --host=127.0.0.1, --port=5432, --username=mlflow]
          resources: {{ toJson .Values.postgresql.resources }}
          volumeMounts:
            - {name: data, mountPath: /var/lib/postgresql/data}
            - {name: sockets, mountPath: /var/run/postgresql}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: data
          persistentVolumeClaim:
            claimName: {{ include "mindx.name" (list . "postgresql") }}
        - {name: sockets, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
{{- end }}
