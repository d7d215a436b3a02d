{{- $host := trimAll "[]" .Values.http.host }}
{{- $kubelet := clean .Values.kubeletDir }}
{{- $own := dict
  "mode" .Values.mode
  "stateDir" "/var/lib/qrmd"
  "http.address" (print (ternary (print "[" $host "]") $host (contains ":" $host)) ":" .Values.http.port)
  "cgroup.root" "/host/cgroup"
  "kubelet.dir" $kubelet
  "qrm.pluginDir" (print $kubelet "/plugins_registry")
  "nri.socket" .Values.nriSocket
  "dra.cdiDir" .Values.cdiDir }}
{{- /* qrmd refuses a key that comes twice, in any of its spellings. */}}
{{- range $section, $value := .Values.config }}
{{- $keys := list $section }}
{{- if kindIs "map" $value }}{{ range keys $value }}{{ $keys = append $keys (print $section "." .) }}{{ end }}{{ end }}
{{- range $key := $keys }}{{ range keys $own }}
{{- if eq (lower .) (regexReplaceAll "[-_]" (lower $key) "") }}
{{- fail (print "config may not set " $key ", which follows from the chart's own values") }}
{{- end }}
{{- end }}{{ end }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "qrmd.metadata" . | nindent 2 }}
data:
  qrmd.yaml: |
    {{- with .Values.config }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
    # These follow from the chart's own values.
    {{- toYaml $own | nindent 4 }}
