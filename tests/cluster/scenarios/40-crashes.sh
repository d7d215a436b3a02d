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
  expect "$rest" cpus shared
  expect "$pin" place pinned
  expect "$started" identity pinned shared
}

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

number=1
for victim in containerd kubelet; do
  step "$victim is killed, and a pod is scheduled"
  late=shared-$((++number))
  on_node "systemctl kill --kill-whom=main --signal=KILL $victim"
  await failed on_node "systemctl show --value --property=ActiveState $victim"
  create "$late"
  await localhost field "$late" .spec.nodeName
  expect "$pin" place pinned
  on_node "systemctl start $victim"
  all_is_well "$late"
done
