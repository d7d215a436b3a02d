{{- /*
A pod that stops asks whether its DaemonSet is being deleted, and if so restores its node. Helm would
take the pods' rights away in the same moment, so a hook deletes the DaemonSet first, and waits.
*/}}
{{- $hook := dict "helm.sh/hook" "pre-delete" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
{{- $uninstaller := print .Release.Name "-uninstall" }}
{{- range $account, $verbs := dict .Release.Name (list "get") $uninstaller (list "get" "delete") }}
{{- $metadata := dict "name" $account "namespace" $.Release.Namespace }}
{{- if eq $account $uninstaller }}
{{- $_ := set $metadata "annotations" (merge (dict "helm.sh/hook-weight" "-1") $hook) }}
---
apiVersion: v1
kind: ServiceAccount
metadata: {{ toJson $metadata }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{ toJson $metadata }}
rules:
  - apiGroups: [apps]
    resources: [daemonsets]
    resourceNames: [{{ $.Release.Name | quote }}]
    verbs: {{ toJson $verbs }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{ toJson $metadata }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ quote $account }}}
subjects:
  - {kind: ServiceAccount, name: {{ quote $account }}}
{{- end }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ quote $uninstaller }}
  namespace: {{ .Release.Namespace | quote }}
  annotations: {{ toJson $hook }}
spec:
  backoffLimit: 2
  template:
    spec:
      {{- include "qrmd.placement" . | nindent 6 }}
      serviceAccountName: {{ quote $uninstaller }}
      restartPolicy: Never
      containers:
        - name: uninstall
          {{- include "qrmd.image" . | nindent 10 }}
          args: [uninstall, "--delete-daemon-set={{ .Release.Namespace }}/{{ .Release.Name }}"]
          securityContext:
            {{- include "qrmd.confinement" . | nindent 12 }}
            runAsNonRoot: true
            runAsUser: 65534
            capabilities: {drop: [ALL]}
