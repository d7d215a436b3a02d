# shellcheck shell=bash disable=SC2154
# No pin is lost with qrmd, containerd or the kubelet, and a pod that comes meanwhile is adopted.

install_tuned_qrmd
only shared pinned
pin=$(place pinned) started=$(identity pinned shared)
rest=$(all_but "${pin% *}")

all_is_well() {
  running "$1"
  await "$rest" cpus "$1"
  await ready qrmd_page /readyz
  await "$rest" cpus shared
  await "$pin" place pinned
}

# crash SERVICE POD kills the service, schedules the pod, and starts the service again.
crash() {
  step "$1 is killed, and a pod is scheduled"
  on_node "systemctl kill --kill-whom=main --signal=KILL $1"
  await failed on_node "systemctl show --value --property=ActiveState $1"
  create "$2"
  await localhost field "$2" .spec.nodeName
  expect "$pin" place pinned
  on_node "systemctl start $1"
}

step "systemd writes again what it remembers of each cgroup"
await "max 100000" quota pinned
on_node systemctl daemon-reload
expect "$pin" place pinned
await "max 100000" quota pinned
await "max 100000" pod_file pinned cpu.max

step "qrmd stalls until containerd drops it, and a pod starts on all CPUs"
daemon=$(on_node pidof qrmd)
on_node "kill -STOP $daemon"
run shared-1
expect 0-15 cpus shared-1
on_node "kill -CONT $daemon || true" # Its liveness probe may have ended it.
all_is_well shared-1
delete shared-1

step "qrmd is killed, and a pod starts on all CPUs"
daemon=$(on_node pidof qrmd)
on_node "kill -STOP $daemon" # So that the kubelet cannot stop it gently.
kubectl label node localhost away= >/dev/null
await "?*" qrmd_pod .metadata.deletionTimestamp
on_node "kill -KILL $daemon"
await "" qrmd_pod .metadata.name
run shared-1
expect 0-15 cpus shared-1
expect "$pin" place pinned
kubectl label node localhost away- >/dev/null
all_is_well shared-1

crash kubelet shared-2
all_is_well shared-2
expect "$started" identity pinned shared

# An emulated containerd 1.7 may take a live sandbox for a leaked one, and the kubelet then starts
# that pod again. So this waits for a sandbox and a container in each of the six.
crash containerd shared-3
running shared-3
await 12 on_node 'ctr -n k8s.io tasks list | grep -c RUNNING'
all_is_well shared-3
