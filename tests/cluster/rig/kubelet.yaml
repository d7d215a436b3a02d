apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
cgroupDriver: systemd
authentication: {x509: {clientCAFile: /share/ca.crt}}
featureGates: {DRAConsumableCapacity: true}
resolvConf: ""
clusterDNS: [10.0.2.98] # Nothing asks it, but without one each pod gets a warning.
makeIPTablesUtilChains: false
# A changed ConfigMap reaches its pods sooner.
syncFrequency: 20s
