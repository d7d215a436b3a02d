# Finds qrmd's pod as the chart's PodMonitor would. Its network is in the guest, so the scrape goes
# through a forwarded port.
scrape_configs:
  - job_name: qrmd
    scrape_interval: 2s
    honor_labels: true
    kubernetes_sd_configs: [{role: pod, kubeconfig_file: kubeconfig}]
    relabel_configs:
      - action: keep
        source_labels: [__meta_kubernetes_pod_label_app_kubernetes_io_name, __meta_kubernetes_pod_container_port_name]
        regex: qrmd;metrics
      - {target_label: __address__, replacement: "127.0.0.1:FORWARDED"}
