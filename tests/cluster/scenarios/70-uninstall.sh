# shellcheck shell=bash disable=SC2154
# `helm uninstall` leaves the node and its pods as if qrmd had never been there.

install_tuned_qrmd
only shared pinned reclaimed
await "max 100000" quota pinned
await 1 pod_file reclaimed cpu.idle
await "*reclaimed_millicpu*cpu.qrmd.io*" published
started=$(identity shared pinned reclaimed)

step "Cpusets, quotas and the idle class are restored, and nothing stays published"
uninstall_qrmd
expect_restored shared pinned reclaimed
expect 0 pod_file reclaimed cpu.idle
expect "" kubectl get daemonsets,jobs,pods,configmaps,serviceaccounts,roles,clusterroles,deviceclasses \
  --all-namespaces --selector app.kubernetes.io/name=qrmd --output name

step "Neither systemd nor containerd remembers a pin"
on_node systemctl daemon-reload
resize pinned 3
expect "0-15 0-1" place pinned
expect "0-15 0-1" place shared
expect "$started" identity shared pinned reclaimed
delete pinned reclaimed
