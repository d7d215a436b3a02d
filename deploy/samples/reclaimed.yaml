# Runs on what others leave idle on one NUMA node. It is scheduled on the capacity that qrmd
# advertises, held back when a protected pod waits for it, and evicted when that is not enough.
apiVersion: v1
kind: Pod
metadata:
  name: reclaimed
  annotations:
    katalyst.kubewharf.io/qos_level: reclaimed_cores
    katalyst.kubewharf.io/memory_enhancement: '{"numa_binding": "true"}'
spec:
  containers:
    - name: main
      image: busybox
      command: [sh, -c, "grep _allowed_list /proc/self/status; trap exit TERM; sleep inf & wait"]
      resources:
        limits:
          resource.katalyst.kubewharf.io/reclaimed_millicpu: 2000
          resource.katalyst.kubewharf.io/reclaimed_memory: 32Mi
