apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "qrmd.metadata" . | nindent 2 }}
data:
  qrmd.yaml: |
    {{- with .Values.config }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
    # These follow from the chart's own values, and `config` may not set them again.
    mode: {{ .Values.mode }}
    stateDir: /var/lib/qrmd
    http.address: "{{ .Values.http.host }}:{{ .Values.http.port }}"
    cgroup.root: /host/cgroup
    kubelet.dir: {{ clean .Values.kubeletDir | quote }}
    qrm.pluginDir: {{ print (clean .Values.kubeletDir) "/plugins_registry" | quote }}
    nri.socket: {{ quote .Values.nriSocket }}
    dra.cdiDir: {{ quote .Values.cdiDir }}
