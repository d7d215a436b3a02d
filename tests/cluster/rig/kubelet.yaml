apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
cgroupDriver: systemd
authentication: {x509: {clientCAFile: /share/ca.crt}}
featureGates: {DRAConsumableCapacity: true}
resolvConf: ""
makeIPTablesUtilChains: false
# A changed ConfigMap reaches its pods sooner.
syncFrequency: 20s
