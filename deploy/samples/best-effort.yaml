# A plain BestEffort pod has not opted in to being reclaimed, so it is never held back or evicted.
apiVersion: v1
kind: Pod
metadata:
  name: best-effort
spec:
  containers:
    - name: main
      image: busybox
      command: [sh, -c, "grep _allowed_list /proc/self/status; trap exit TERM; sleep inf & wait"]
