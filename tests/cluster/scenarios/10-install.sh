# shellcheck shell=bash disable=SC2154
# A default install disturbs no running pod, and Prometheus scrapes it.

pods=(shared pinned best-effort)
state_of_pods() {
  identity "${pods[@]}"
  for pod in "${pods[@]}"; do
    place "$pod"
    quota "$pod"
    pod_file "$pod" cpu.max
    pod_file "$pod" cpu.idle
  done
}

step "Pods of each Kubernetes class run without qrmd"
uninstall_qrmd
only "${pods[@]}"
expect "0-15 0-1" place pinned
before=$(state_of_pods)

step "qrmd installs from the chart, and lacks nothing although it is not privileged"
install_qrmd
await ready qrmd_page /readyz

step "Prometheus scrapes its metrics port, and sees that it knows all four pods"
forwarded=$(free_port) address=127.0.0.1:$(free_port)
echo "scrape_configs: [{job_name: qrmd, scrape_interval: 5s, static_configs: [{targets: ['127.0.0.1:$forwarded']}]}]" \
  >"$cluster/prometheus.yaml"
start port-forward kubectl -n kube-system port-forward daemonset/qrmd "$forwarded:metrics"
start prometheus prometheus --config.file="$cluster/prometheus.yaml" --web.listen-address="$address" \
  --storage.tsdb.path="$cluster/prometheus"
query() { curl -fsS --noproxy '*' "$address/api/v1/query" -d "query=$1" | jq -r '.data.result[].value[1]'; }
await 4 query 'sum(qrmd_pods)'

step "Nothing was pinned, throttled or restarted"
expect "$before" state_of_pods
expect "*best-effort*" kubectl -n kube-system exec daemonset/qrmd -- qrmd status
delete pinned best-effort
