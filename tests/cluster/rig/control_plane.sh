# shellcheck shell=bash disable=SC2154
# etcd, the API server, the scheduler and the controllers, on this machine's loopback.

# The node and its pods reach the API server here: the first address of the service range.
api_service=10.0.2.97
feature_gates=--feature-gates=DRAConsumableCapacity=true

free_port() {
  local port
  until port=$((20000 + RANDOM % 12000)) && ! grep -qs "$port" "$cluster/ports" &&
    ! grep -qs "$(printf ':%04X ' "$port")" /proc/net/tcp /proc/net/tcp6; do :; done
  echo "$port" | tee -a "$cluster/ports"
}

# certify NAME SUBJECT FLAG... makes NAME.pem, with a key and its certificate.
certify() {
  openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj "$2" "${@:3}" \
    -keyout - -out - 2>>"$logs/openssl.log" >"$cluster/$1.pem"
}

credentials() { printf "client-%s-data: $(base64 -w0 "$cluster/$1.pem"), " certificate key; }

# kubeconfig SERVER CREDENTIALS prints one.
kubeconfig() {
  cat <<END
current-context: e2e
contexts: [{name: e2e, context: {cluster: e2e, user: e2e}}]
clusters: [{name: e2e, cluster: {server: "$1", certificate-authority-data: $(base64 -w0 "$share/ca.crt")}}]
users: [{name: e2e, user: {$2}}]
END
}

start_control_plane() {
  local etcd peers signed=(-CA "$cluster/ca.pem" -addext basicConstraints=CA:FALSE)
  etcd=http://127.0.0.1:$(free_port) peers=http://127.0.0.1:$(free_port) api_port=$(free_port)
  certify ca /CN=e2e
  openssl x509 -in "$cluster/ca.pem" -out "$share/ca.crt"
  certify admin /O=system:masters/CN=admin "${signed[@]}"
  certify node /O=system:nodes/CN=system:node:localhost "${signed[@]}"
  certify server /CN=server "${signed[@]}" -addext "subjectAltName=IP:127.0.0.1,IP:$api_service"
  (umask 077 && kubeconfig "https://127.0.0.1:$api_port" "$(credentials admin)" >"$KUBECONFIG")
  kubeconfig "https://$api_service" "$(credentials node)" >"$share/kubelet.kubeconfig"

  start_vital etcd etcd --data-dir="$cluster/etcd" --unsafe-no-fsync \
    --{listen,advertise}-client-urls="$etcd" --{listen,initial-advertise}-peer-urls="$peers" \
    --initial-cluster="default=$peers"
  start_vital kube-apiserver kube-apiserver "$feature_gates" --etcd-servers="$etcd" \
    --{bind,advertise}-address=127.0.0.1 --secure-port="$api_port" \
    --endpoint-reconciler-type=none --service-cluster-ip-range=10.0.2.96/29 \
    --authorization-mode=Node,RBAC --disable-admission-plugins=TaintNodesByCondition \
    --client-ca-file="$share/ca.crt" --tls-{cert,private-key}-file="$cluster/server.pem" \
    --kubelet-client-{certificate,key}="$cluster/admin.pem" \
    --kubelet-preferred-address-types=Hostname --service-account-issuer=e2e \
    --service-account-{key,signing-key}-file="$cluster/server.pem"
}

start_controllers() {
  local flags=("$feature_gates" --kubeconfig="$KUBECONFIG" --leader-elect=false --secure-port=0)
  eventually kubectl get --raw /readyz
  start_vital kube-scheduler kube-scheduler "${flags[@]}"
  start_vital kube-controller-manager kube-controller-manager "${flags[@]}" --root-ca-file="$share/ca.crt" \
    --controllers={daemonset,garbage-collector,job,resourceclaim,serviceaccount}-controller \
    --controllers=root-ca-certificate-publisher-controller
}
