# One pod of each kind. `qrmd demo` admits them in this order, and prints their descriptions.
apiVersion: v1
kind: Pod
metadata:
  name: web
  annotations:
    kubernetes.io/description: shares a pool of CPUs with other ordinary pods
spec:
  containers:
    - name: server
      image: busybox
      resources:
        requests:
          cpu: 2
          memory: 2Gi
    - name: proxy
      image: busybox
      resources:
        requests:
          cpu: 250m
          memory: 128Mi
---
apiVersion: v1
kind: Pod
metadata:
  name: database
  annotations:
    kubernetes.io/description: has CPUs of its own, with its memory on their NUMA node
    katalyst.kubewharf.io/qos_level: dedicated_cores
    katalyst.kubewharf.io/memory_enhancement: '{"numa_binding": "true"}'
spec:
  containers:
    - name: main
      image: busybox
      resources:
        limits:
          cpu: 6
          memory: 16Gi
---
apiVersion: v1
kind: Pod
metadata:
  name: router
  annotations:
    kubernetes.io/description: has a whole NUMA node to itself
    katalyst.kubewharf.io/qos_level: dedicated_cores
    katalyst.kubewharf.io/memory_enhancement: '{"numa_binding": "true", "numa_exclusive": "true"}'
spec:
  containers:
    - name: main
      image: busybox
      resources:
        limits:
          cpu: 16
          memory: 8Gi
---
apiVersion: v1
kind: Pod
metadata:
  name: cache
  annotations:
    kubernetes.io/description: shares the CPUs of one NUMA node, and keeps its memory there
    katalyst.kubewharf.io/qos_level: shared_cores
    katalyst.kubewharf.io/memory_enhancement: '{"numa_binding": "true"}'
spec:
  containers:
    - name: main
      image: busybox
      resources:
        requests:
          cpu: 1500m
          memory: 8Gi
---
apiVersion: v1
kind: Pod
metadata:
  name: encoder
  annotations:
    kubernetes.io/description: is pinned like any Guaranteed pod that asks for whole CPUs
spec:
  containers:
    - name: main
      image: busybox
      resources:
        limits:
          cpu: 4
          memory: 4Gi
---
apiVersion: v1
kind: Pod
metadata:
  name: trading
  annotations:
    kubernetes.io/description: has a whole L3 cache to itself
    qrmd.io/l3-domains: "1"
spec:
  containers:
    - name: main
      image: busybox
      resources:
        limits:
          cpu: 8
          memory: 4Gi
---
apiVersion: v1
kind: Pod
metadata:
  name: batch
  annotations:
    kubernetes.io/description: runs on what the others leave idle
    katalyst.kubewharf.io/qos_level: reclaimed_cores
spec:
  containers:
    - name: main
      image: busybox
      resources:
        limits:
          resource.katalyst.kubewharf.io/reclaimed_millicpu: 4000
          resource.katalyst.kubewharf.io/reclaimed_memory: 2Gi
---
apiVersion: v1
kind: Pod
metadata:
  name: render
  annotations:
    kubernetes.io/description: runs on what is idle on one NUMA node, with its memory there
    katalyst.kubewharf.io/qos_level: reclaimed_cores
    katalyst.kubewharf.io/memory_enhancement: '{"numa_binding": "true"}'
spec:
  containers:
    - name: main
      image: busybox
      resources:
        limits:
          resource.katalyst.kubewharf.io/reclaimed_millicpu: 3000
          resource.katalyst.kubewharf.io/reclaimed_memory: 4Gi
---
apiVersion: v1
kind: Pod
metadata:
  name: giant
  annotations:
    kubernetes.io/description: asks for more than is left
    katalyst.kubewharf.io/qos_level: dedicated_cores
    katalyst.kubewharf.io/memory_enhancement: '{"numa_binding": "true", "numa_exclusive": "true"}'
spec:
  containers:
    - name: main
      image: busybox
      resources:
        limits:
          cpu: 32
          memory: 8Gi
