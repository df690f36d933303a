{{- $steps := include "mindx.name" (list . "steps") }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "mindx.metadata" (list . "steps") | nindent 2 }}
  annotations: {{ toJson .Values.steps.serviceAccountAnnotations }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "mindx.metadata" (list . "steps") | nindent 2 }}
rules:
  # Argo's sidecar reports with these. mindx itself never calls Kubernetes from a step.
  - {apiGroups: [argoproj.io], resources: [workflowtaskresults], verbs: [create, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "mindx.metadata" (list . "steps") | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $steps }}}
subjects:
  - {kind: ServiceAccount, name: {{ $steps }}, namespace: {{ quote .Release.Namespace }}}
{{- if .Values.submitters }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "mindx.metadata" (list . "submitters") | nindent 2 }}
rules:
  - {apiGroups: [argoproj.io], resources: [workflows], verbs: [create, get, patch]}
  - {apiGroups: [""], resources: [pods], verbs: [list]}
  - {apiGroups: [""], resources: [pods/log], verbs: [get]}
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [{{ include "mindx.name" (list . "cluster") }}]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "mindx.metadata" (list . "submitters") | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ include "mindx.name" (list . "submitters") }}
subjects: {{ toJson .Values.submitters }}
{{- end }}
