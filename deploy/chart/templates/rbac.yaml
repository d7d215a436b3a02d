{{- $rules := .Files.Get "rules.yaml" | fromYaml }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "qrmd.metadata" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ .Release.Name | quote }}
  {{- include "qrmd.labels" . | nindent 2 }}
rules:
  {{- concat $rules.always (get $rules .Values.mode | default list) | toYaml | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ .Release.Name | quote }}
  {{- include "qrmd.labels" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ .Release.Name | quote }}}
subjects:
  - {kind: ServiceAccount, name: {{ .Release.Name | quote }}, namespace: {{ .Release.Namespace | quote }}}
