# shellcheck shell=bash disable=SC2154
# A reclaimed pod lives on lent capacity, gives way to a protected pod, and is evicted in the end.

install_tuned_qrmd
only shared

step "It is scheduled on the capacity that qrmd advertises, bound to a NUMA node, and annotated"
run reclaimed
await "[01]" field reclaimed '.metadata.annotations.katalyst\.kubewharf\.io/numa_bind_result'
node=$(field reclaimed '.metadata.annotations.katalyst\.kubewharf\.io/numa_bind_result')
lent=$((node * 8))-$((node * 8 + 7))
await "$lent $node" place reclaimed
await 1 pod_file reclaimed cpu.idle

step "It loses the CPU on which a protected pod waits for it"
contested=$((node * 8 + 7)) # The highest, so a list that has it ends with it.
start victim kubectl exec shared -- taskset -c "$contested" sh -c 'until [ -e /done ]; do :; done'
expect "[0-9]*" timeout "$patience" kubectl exec reclaimed -- sh -c "
  while read -r cpus </sys/fs/cgroup/cpuset.cpus.effective && [ \"\${cpus%$contested}\" != \$cpus ]; do
    taskset -pc $contested \$\$ >/dev/null 2>&1
  done
  echo \$cpus"
inside shared touch /done
await '*qrmd_pressure_total{*offender_pod="reclaimed"*' qrmd_page /metrics

step "It gets that back when the harm ends"
await "$lent $node" place reclaimed
inside shared rm /done

step "It takes more memory than it asked for, and is evicted"
start glutton kubectl exec reclaimed -- sh -c 'dd if=/dev/zero bs=48M count=1 | sleep inf'
await "" kubectl get pod reclaimed --ignore-not-found
await "*Evicted by qrmd's rule rss-overuse*" kubectl events --for pod/reclaimed
