{{- define "qrmd.selector" -}}
app.kubernetes.io/name: qrmd
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "qrmd.labels" -}}
labels:
  {{- include "qrmd.selector" . | nindent 2 }}
  app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
  app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "qrmd.metadata" -}}
name: {{ .Release.Name | quote }}
namespace: {{ .Release.Namespace | quote }}
{{ include "qrmd.labels" . }}
{{- end }}

{{- define "qrmd.image" -}}
image: "{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
imagePullPolicy: {{ .Values.image.pullPolicy }}
{{- end }}

{{/* Where the daemon's pods run, the image can be had and the API server reached. */}}
{{- define "qrmd.placement" -}}
{{ pick .Values "affinity" "hostNetwork" "imagePullSecrets" "nodeSelector" "priorityClassName" "tolerations" | toYaml }}
enableServiceLinks: false
{{- end }}

{{- define "qrmd.confinement" -}}
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
seccompProfile: {type: RuntimeDefault}
{{- end }}

{{/* The node's folders that the daemon sees at their own paths, and whether it may write to each. */}}
{{- define "qrmd.folders" -}}
{{- $kubelet := clean .Values.kubeletDir }}
{{- $written := concat (list (print $kubelet "/plugins_registry")) (.Values.hostFolders | default list) }}
{{- if eq .Values.mode "nri" }}
{{- $written = concat $written (list (dir .Values.nriSocket) .Values.cdiDir (print $kubelet "/plugins/cpu.qrmd.io")) }}
{{- end }}
{{- $folders := dict $kubelet false }}
{{- with .Values.migrateFrom }}{{ $_ := set $folders (clean .) false }}{{ end }}
{{- range $written }}{{ $_ := set $folders (clean .) true }}{{ end }}
{{- toYaml $folders }}
{{- end }}
