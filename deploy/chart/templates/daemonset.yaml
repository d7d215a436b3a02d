{{- $folders := include "qrmd.folders" . | fromYaml }}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  {{- include "qrmd.metadata" . | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "qrmd.selector" . | nindent 6 }}
  updateStrategy:
    # One daemon holds a node's ledger at a time.
    rollingUpdate: {maxSurge: 0, maxUnavailable: {{ .Values.maxUnavailable | toJson }}}
  template:
    metadata:
      labels:
        {{- merge (include "qrmd.selector" . | fromYaml) (.Values.podLabels | default dict) | toYaml | nindent 8 }}
      annotations: {{ .Values.podAnnotations | toJson }}
    spec:
      {{- include "qrmd.placement" . | nindent 6 }}
      serviceAccountName: {{ .Release.Name | quote }}
      # At an uninstall, the runtime updates the containers one by one.
      terminationGracePeriodSeconds: 90
      hostPID: {{ .Values.hostPID }}
      containers:
        - name: qrmd
          {{- include "qrmd.image" . | nindent 10 }}
          args:
            - run
            - --config=/etc/qrmd/qrmd.yaml
            - --daemon-set={{ .Release.Namespace }}/{{ .Release.Name }}
            {{- with .Values.migrateFrom }}
            - {{ print "--migrate-from=" . | quote }}
            {{- end }}
          env:
            - name: NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
          ports:
            - {name: metrics, containerPort: {{ .Values.http.port }}}
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 20
            timeoutSeconds: 10
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            timeoutSeconds: 5
          resources: {{ .Values.resources | toJson }}
          securityContext:
            {{- include "qrmd.confinement" . | nindent 12 }}
            runAsUser: 0
            seLinuxOptions: {type: spc_t}
            capabilities:
              drop: [ALL]
              add: [BPF, PERFMON, SYS_NICE, SYS_RESOURCE{{ if .Values.hostPID }}, SYS_PTRACE{{ end }}]
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: config, mountPath: /etc/qrmd, readOnly: true}
            # At the default path, where `qrmd status` looks.
            - {name: state, mountPath: /var/lib/qrmd}
            - {name: cgroups, mountPath: /host/cgroup}
            {{- range $folder, $written := $folders }}
            - name: node-{{ sha256sum $folder | trunc 8 }}
              mountPath: {{ quote $folder }}
              {{- if not $written }}
              readOnly: true
              # Or the volumes of other pods would stay mounted here after those pods are gone.
              mountPropagation: HostToContainer
              {{- end }}
            {{- end }}
      volumes:
        - {name: config, configMap: {name: {{ .Release.Name | quote }}}}
        - {name: state, hostPath: {path: {{ quote .Values.stateDir }}, type: DirectoryOrCreate}}
        - {name: cgroups, hostPath: {path: /sys/fs/cgroup, type: Directory}}
        {{- range $folder, $written := $folders }}
        - name: node-{{ sha256sum $folder | trunc 8 }}
          hostPath: {path: {{ quote $folder }}, type: {{ ternary "DirectoryOrCreate" "Directory" $written }}}
        {{- end }}
