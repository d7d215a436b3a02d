# shellcheck shell=bash disable=SC2154
# qrmd stands back from a kubelet that pins containers itself, and then takes its pins over.

uninstall_qrmd
only shared
fresh=(--set "stateDir=/var/lib/qrmd-$RANDOM")
cp "$share/kubelet.yaml" "$cluster/kubelet.yaml"

step "The kubelet's static policy pins a pod"
printf '%s\n' "cpuManagerPolicy: static" "reservedSystemCPUs: 0-5" >>"$share/kubelet.yaml"
on_node 'systemctl stop kubelet && rm /var/lib/kubelet/cpu_manager_state && systemctl start kubelet'
run pinned
pin=$(cpus pinned) started=$(identity pinned shared)
expect 2 count "$pin"

step "qrmd stands back, and says why"
install_qrmd "${fresh[@]}"
await "*standing back*static*" qrmd_page /readyz
expect "$pin" cpus pinned

step "With the kubelet's policy off, qrmd takes over from its files"
cp "$cluster/kubelet.yaml" "$share/kubelet.yaml"
on_node 'systemctl stop kubelet && mkdir -p /var/lib/kubelet-static &&
  mv /var/lib/kubelet/cpu_manager_state /var/lib/kubelet-static && systemctl start kubelet'
install_qrmd "${fresh[@]}" --set migrateFrom=/var/lib/kubelet-static
await ready qrmd_page /readyz
expect "*took over 1 pod*" kubectl -n kube-system logs daemonset/qrmd
expect "$pin" cpus pinned
expect "$started" identity pinned shared

step "The pin is qrmd's now: shared pods get those CPUs back when the pod ends"
expect "$(all_but "$pin")" cpus shared
delete pinned
await 0-15 cpus shared
