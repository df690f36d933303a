{{- if .Values.seaweedfs.enabled }}
{{ include "mindx.service" (list . "seaweedfs" 8333) }}
---
{{ include "mindx.claim" (list . "seaweedfs") }}
---
{{ include "mindx.deployment" (list . "seaweedfs" 1000) }}
      containers:
        - name: seaweedfs
          {{- include "mindx.container" (list . "seaweedfs") | nindent 10 }}
          command: [weed, -logtostderr, server]
          args:
            - -dir=/data
            # The master, volume and filer ports ask for no password, so they stay on loopback.
            - -ip=127.0.0.1
            - -ip.bind=127.0.0.1
            - -master.port=9333
            - -master.peers=none
            - -master.telemetry=false
            - -master.volumeSizeLimitMB=1024
            - -volume.port=8080
            - -volume.max=1000
            - -filer.port=8888
            - -s3
            - -s3.ip.bind=0.0.0.0
            - -s3.port=8333
            - -s3.port.iceberg=0
            - -s3.iam=false
            - -s3.config=/credentials/seaweedfs.json
          workingDir: /data
          lifecycle:
            postStart:
              exec:
                command:
                  - sh
                  - -c
                  - |
                    until printf 's3.bucket.%s\n' 'create -name mindx-artifacts' 'create -name mindx-store' list |
                      weed shell -master=127.0.0.1:9333 -filer=127.0.0.1:8888 | grep -q 'mindx-store.*size'
                    do sleep 1; done
          readinessProbe:
            httpGet: {path: /status, port: 8333}
          resources: {{ toJson .Values.seaweedfs.resources }}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: credentials, mountPath: /credentials, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: data
          persistentVolumeClaim:
            claimName: {{ include "mindx.name" (list . "seaweedfs") }}
        - name: credentials
          secret:
            secretName: {{ include "mindx.secret" . }}
            items: [{key: seaweedfs.json, path: seaweedfs.json}]
        - {name: tmp, emptyDir: {}}
{{- end }}
