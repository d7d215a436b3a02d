# Shares the CPUs that no pod owns.
apiVersion: v1
kind: Pod
metadata:
  name: shared
spec:
  containers:
    - name: main
      image: busybox
      command: [sh, -c, "grep _allowed_list /proc/self/status; trap exit TERM; sleep inf & wait"]
      resources:
        requests: {cpu: 250m, memory: 32Mi}
        limits: {cpu: 1500m}
