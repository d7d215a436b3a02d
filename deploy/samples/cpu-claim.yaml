# Claims two CPUs in one of the domains in dra.domains.
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata:
  name: cpu-claim
spec:
  spec:
    devices:
      requests:
        - name: cpus
          exactly:
            deviceClassName: cpu.qrmd.io
            capacity: {requests: {cpu: 2}}
---
apiVersion: v1
kind: Pod
metadata:
  name: cpu-claim
spec:
  resourceClaims:
    - name: cpus
      resourceClaimTemplateName: cpu-claim
  containers:
    - name: main
      image: busybox
      command:
        - sh
        - -c
        - |
          echo "L3 $QRMD_L3_DOMAINS, CPUs $QRMD_CPUS"
          grep _allowed_list /proc/self/status; trap exit TERM; sleep inf & wait
      resources:
        claims: [{name: cpus}]
        requests: {cpu: 2, memory: 32Mi}
