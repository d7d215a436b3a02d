# qrmd reads this file again whenever it is saved.
# Every key is in /usr/share/doc/qrmd/docs/configuration.md.

# Who asks for containers' CPUs: qrm for a QRM kubelet, or nri for the runtime under any kubelet.
#mode: nri

# Give these the kubelet's own reservations.
#cpu.reserved: 0-1
#memory.reserved: 4Gi

# Without an API server there are no Events, evictions or reports of lent capacity.
#kubernetes.kubeconfig: /etc/qrmd/kubeconfig
