{{- if and .Values.deviceClasses (eq .Values.mode "nri") (.Capabilities.APIVersions.Has "resource.k8s.io/v1") }}
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata:
  name: cpu.qrmd.io
  {{- include "qrmd.labels" . | nindent 2 }}
spec:
  selectors:
    - cel: {expression: 'device.driver == "cpu.qrmd.io" && device.attributes["cpu.qrmd.io"].divisible'}
---
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata:
  name: l3.qrmd.io
  {{- include "qrmd.labels" . | nindent 2 }}
spec:
  selectors:
    - cel: {expression: 'device.driver == "cpu.qrmd.io" && device.attributes["cpu.qrmd.io"].wholeL3'}
{{- end }}
