# shellcheck shell=bash disable=SC2154
# The words that scenarios are written in. A pod is named after its file in deploy/samples, and
# "shared-2" is another like "shared".

step() { say "  $*"; }

# Installs or upgrades the chart, with any further flags for Helm.
install_qrmd() {
  helm upgrade --install qrmd "$top/deploy/chart" --namespace kube-system --reset-values \
    --set-string "image.tag=$image_tag" "$@" >/dev/null
  qrmd_ready
}
install_tuned_qrmd() { install_qrmd --values "$here/rig/values.yaml" "$@"; }
uninstall_qrmd() { helm uninstall qrmd --namespace kube-system --ignore-not-found >/dev/null; }

qrmd_ready() {
  kubectl -n kube-system rollout status daemonset/qrmd --timeout="${patience}s" >/dev/null
}
qrmd_pod() { kubectl -n kube-system get pod -l app.kubernetes.io/name=qrmd -o "jsonpath={.items[*]$1}"; }
qrmd_page() { on_node "wget -qO- http://$(qrmd_pod .status.podIP):9464$1"; }

# A pod with no network or token of its own starts sooner.
manifest() {
  local sample=${1%-[0-9]}
  sed -e "s|image: busybox$|image: localhost/busybox:e2e|; s|ame: $sample$|ame: $1|" \
    -e 's|^  containers:$|  hostNetwork: true\n  automountServiceAccountToken: false\n&|' \
    "$top/deploy/samples/$sample.yaml"
}
submit() { kubectl apply --validate=false -f - >/dev/null; }

# Makes those of the pods that are not there yet.
create() {
  local name
  for name; do
    kubectl get pod "$name" &>/dev/null || manifest "$name" | submit
  done
}
running() { kubectl wait --for=condition=Ready --timeout="${patience}s" pod "$@" >/dev/null; }
run() { create "$@" && running "$@"; }
delete() { kubectl delete --timeout="${patience}s" --ignore-not-found pod "$@" >/dev/null; }

# These pods run, and no others. Starting one is slow, so a scenario takes over those it can use.
only() {
  local others
  others=$(printf ',metadata.name!=%s' "$@")
  delete --field-selector "${others#,}"
  run "$@"
}

# resize POD CPUS returns once the kubelet has done it.
resize() {
  kubectl patch pod "$1" --subresource resize --patch "$(jq -n \
    "{spec: {containers: [{name: \"main\", resources: {requests: {cpu: $2}, limits: {cpu: $2}}}]}}")" >/dev/null
  await "$2" field "$1" '.status.containerStatuses[0].resources.limits.cpu'
}

# field POD PATH prints a part of the pod's object.
field() { kubectl get pod "$1" -o "jsonpath={$2}"; }

# Changes if any of the pods' containers is started again.
identity() {
  kubectl get pod "$@" --no-headers -o custom-columns=:..containerID,:..restartCount | xargs
}

# The folder of the pod's container, as a pattern for the node's shell.
cgroup_of() {
  local id tier
  read -r tier id <<<"$(field "$1" '.status.qosClass} {.status.containerStatuses[0].containerID')"
  [[ $tier == Guaranteed ]] && tier= || tier='*/'
  echo "/sys/fs/cgroup/kubepods.slice/$tier*/cri-containerd-${id#*//}.scope"
}

# inside POD COMMAND runs it in the container's namespaces. Unlike `kubectl exec`, this takes an
# emulated machine no time.
inside() { on_node "nsenter -m -p -t \$(head -n1 $(cgroup_of "$1")/cgroup.procs) ${*:2}"; }

# These print a pod's CPUs and its memory nodes, as in "4-7 0": now, and as its program began.
place() { inside "$1" cat /proc/1/status | allowed; }
first_place() { kubectl logs "$1" | allowed; }
allowed() { awk '/_allowed_list/ { print $2 }' | xargs; }
cpus() { place "$1" | cut -d' ' -f1; }
quota() { inside "$1" cat /sys/fs/cgroup/cpu.max; }
# A file of the pod's own cgroup, which no container can see.
pod_file() { on_node "cat $(cgroup_of "$1")/../$2"; }

published() {
  kubectl get node localhost -o 'jsonpath={.status.capacity}{.status.allocatable}'
  kubectl get resourceslices -o name
}

# The pods, of which one is "pinned", are as the kubelet made them, and qrmd has left no trace.
expect_restored() {
  local pod
  for pod; do expect "0-15 0-1" place "$pod"; done
  expect "200000 100000" quota pinned
  expect "200000 100000" pod_file pinned cpu.max
  expect "!(*reclaimed*|*qrmd*)" published
}

# These take lists of CPUs such as "0-1,4".
each_cpu() { tr ', ' '\n' <<<"$*" | while IFS=- read -r first last; do seq "$first" "${last:-$first}"; done; }
count() { each_cpu "$1" | wc -l; }
l3s_of() { each_cpu "$1" | awk '{ print $1 - $1 % 4 }' | uniq | xargs; }
nodes_of() { each_cpu "$1" | awk '{ print int($1 / 8) }' | uniq | xargs; }
all_but() {
  seq 0 15 | grep -vxFf <(each_cpu "$@") | awk '
    NR == 1 || $1 != last + 1 { printf "%s%s", NR == 1 ? "" : end ",", $1; end = "" }
    NR > 1 && $1 == last + 1 { end = "-" $1 }
    { last = $1 }
    END { print end }'
}

print_cluster() {
  kubectl get pods,resourceclaims,resourceslices --all-namespaces -o wide || true
  kubectl events --all-namespaces | tail -n 30 || true
  kubectl -n kube-system logs daemonset/qrmd --tail=100 || true
}
