# A Guaranteed pod with whole CPUs gets its own, with memory beside them and no CFS quota.
# Resize it with:
#   kubectl patch pod pinned --subresource resize -p \
#     '{"spec": {"containers": [{"name": "main", "resources": {"requests": {"cpu": 4}, "limits": {"cpu": 4}}}]}}'
apiVersion: v1
kind: Pod
metadata:
  name: pinned
spec:
  containers:
    - name: main
      image: busybox
      command: [sh, -c, "grep _allowed_list /proc/self/status; trap exit TERM; sleep inf & wait"]
      resources:
        limits: {cpu: 2, memory: 64Mi}
