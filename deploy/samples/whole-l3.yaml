# Claims a whole L3 domain, of those in dra.domains. Request as many CPUs as it has.
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata:
  name: whole-l3
spec:
  spec:
    devices:
      requests:
        - name: cpus
          exactly:
            deviceClassName: l3.qrmd.io
---
apiVersion: v1
kind: Pod
metadata:
  name: whole-l3
spec:
  resourceClaims:
    - name: cpus
      resourceClaimTemplateName: whole-l3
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
        requests: {cpu: 4, memory: 32Mi}
