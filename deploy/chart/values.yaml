# docs/install.md explains these.

# nri for a stock kubelet, or qrm for Katalyst's kubelet or ORM.
mode: nri

# qrmd's configuration file, as in docs/configuration.md. Running pods take up a change.
config: {}

image:
  repository: localhost/qrmd
  tag: "" # The chart's appVersion.
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Paths on the node.
kubeletDir: /var/lib/kubelet
stateDir: /var/lib/qrmd
nriSocket: /var/run/nri/nri.sock
cdiDir: /var/run/cdi
# The folder of the kubelet's or Katalyst's checkpoints, whose grants the first start takes over.
migrateFrom: ""
# Further folders to share with the node, such as advisor.dir and eviction.katalystDir.
hostFolders: []

# Where /metrics, /healthz and /readyz are served. An IPv6-only cluster needs the host "::".
http:
  host: 0.0.0.0
  port: 9464

podMonitor:
  enabled: false
  interval: 30s
  labels: {}

# Made in nri mode, where the cluster serves resource.k8s.io/v1.
deviceClasses: true

hostNetwork: false
# Lets an advisor move pages between NUMA nodes. It adds the capability SYS_PTRACE.
hostPID: false
resources:
  requests: {cpu: 50m, memory: 64Mi}
priorityClassName: system-node-critical
nodeSelector:
  kubernetes.io/os: linux
tolerations:
  - operator: Exists
affinity: {}
podAnnotations: {}
podLabels: {}
maxUnavailable: 10%
