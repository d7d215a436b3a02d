# shellcheck shell=bash disable=SC2154
# qrmd runs on the host under its systemd unit, and `qrmd uninstall` restores the node.

uninstall_qrmd
only shared

step "The unit starts, with the chart's rights and no others"
rights() { helm template qrmd "$top/deploy/chart" --namespace kube-system --show-only templates/rbac.yaml; }
rights | submit
kubeconfig "https://$api_service" "token: $(kubectl -n kube-system create token qrmd)" >"$share/qrmd.kubeconfig"
cp "$top/deploy/qrmd.service" "$share"
cat >"$share/qrmd.yaml" <<END
mode: nri
kubernetes: {kubeconfig: /share/qrmd.kubeconfig, nodeName: localhost}
dra.domains: [12]
END
on_node "install-qrmd $image_tag && systemctl start qrmd"
await ready on_node wget -qO- http://127.0.0.1:9464/readyz

step "A pin outlives a restart"
run pinned
pin=$(place pinned)
expect 2 count "${pin% *}"
await "*reclaimed_millicpu*cpu.qrmd.io*" published
on_node systemctl restart qrmd
await ready on_node wget -qO- http://127.0.0.1:9464/readyz
expect "$pin" place pinned

step "The node is restored by the uninstall command, but not while qrmd runs"
expect "*another qrmd*" on_node '! qrmd uninstall --config /etc/qrmd/qrmd.yaml'
on_node 'systemctl stop qrmd && qrmd uninstall --config /etc/qrmd/qrmd.yaml' >/dev/null
expect_restored shared pinned
rights | kubectl delete -f - >/dev/null
