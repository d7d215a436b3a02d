# For `promtool test rules`. Node a is healthy, or has a passing hiccup; node b has every fault.
rule_files: [../../deploy/monitoring/alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="qrmd",instance="a"}', values: 1x36 0x3}
      - {series: 'up{job="other",instance="a"}', values: 0x40}
      - {series: 'qrmd_refusals_total{instance="a",reason="storage"}', values: 0x40}
      - {series: 'qrmd_refusals_total{instance="a",reason="cpu"}', values: 0x33 1x6}
      - {series: 'qrmd_rpc_duration_seconds_bucket{instance="a",door="qrm-cpu",method="Allocate",le="0.1"}', values: 0+1x40}
      - {series: 'qrmd_rpc_duration_seconds_bucket{instance="a",door="qrm-cpu",method="Allocate",le="1"}', values: 0+1x40}
      - {series: 'qrmd_rpc_duration_seconds_bucket{instance="a",door="qrm-cpu",method="Allocate",le="+Inf"}', values: 0+1x40}
      - {series: 'qrmd_degraded{instance="a",component="config"}', values: _x38 1x2}
      - {series: 'qrmd_degraded{instance="a",component="kubernetes"}', values: _x30 1x10}
      - {series: 'qrmd_grants_dropped_at_start{instance="a"}', values: 0x40}
      - {series: 'qrmd_actor_restarts_total{instance="a",actor="cpu"}', values: 1x40}
      - {series: 'qrmd_cgroup_drift_total{instance="a",setting="cpu.max"}', values: 0x37 5x2}
      - {series: 'qrmd_stalled_seconds_total{instance="a",namespace="shop",pod="web",stall="cpu-wait",numa_node="0"}', values: 0+1x40}
      - {series: 'qrmd_evictions_total{instance="a",reason="numa-memory",outcome="evicted"}', values: 0+1x40}

      - {series: 'up{job="kube-system/qrmd",instance="b"}', values: 1x30 0x10}
      - {series: 'qrmd_refusals_total{instance="b",reason="storage"}', values: 0x38 1x1}
      - {series: 'qrmd_refusals_total{instance="b",reason="cpu"}', values: 0+1x40}
      - {series: 'qrmd_rpc_duration_seconds_bucket{instance="b",door="qrm-cpu",method="Allocate",le="0.1"}', values: 0x40}
      - {series: 'qrmd_rpc_duration_seconds_bucket{instance="b",door="qrm-cpu",method="Allocate",le="1"}', values: 0+1x40}
      - {series: 'qrmd_rpc_duration_seconds_bucket{instance="b",door="qrm-cpu",method="Allocate",le="+Inf"}', values: 0+1x40}
      - {series: 'qrmd_degraded{instance="b",component="config"}', values: 1x40}
      - {series: 'qrmd_degraded{instance="b",component="ebpf"}', values: 1x40}
      - {series: 'qrmd_grants_dropped_at_start{instance="b"}', values: 0x9 2x90}
      - {series: 'qrmd_actor_restarts_total{instance="b",actor="cpu"}', values: 0x35 1x4}
      - {series: 'qrmd_cgroup_drift_total{instance="b",setting="cpu.max"}', values: 0+1x40}
      - {series: 'qrmd_stalled_seconds_total{instance="b",namespace="shop",pod="db",stall="cpu-wait",numa_node="0"}', values: 0+3x40}
      - {series: 'qrmd_stalled_seconds_total{instance="b",namespace="shop",pod="db",stall="cpu-wait",numa_node="1"}', values: 0+3x40}
      - {series: 'qrmd_evictions_total{instance="b",reason="numa-memory",outcome="blocked"}', values: 0+1x40}

    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 40m
        exp_samples:
          - {value: 1, labels: '{instance="b",alertname="QrmdDown"}'}
          - {value: 1, labels: '{instance="b",alertname="QrmdLedgerUnwritable"}'}
          - {value: 1, labels: '{instance="b",alertname="QrmdRefusingPods"}'}
          - {value: 1, labels: '{instance="b",alertname="QrmdSlowAdmission"}'}
          - {value: 1, labels: '{instance="b",alertname="QrmdConfigRefused"}'}
          - {value: 1, labels: '{instance="b",alertname="QrmdDegraded"}'}
          - {value: 1, labels: '{instance="b",alertname="QrmdGrantsDropped"}'}
          - {value: 1, labels: '{instance="b",alertname="QrmdActorFailed"}'}
          - {value: 1, labels: '{instance="b",alertname="QrmdCgroupsContested"}'}
          - {value: 1, labels: '{instance="b",alertname="QrmdProtectedPodStalled"}'}
          - {value: 1, labels: '{instance="b",alertname="QrmdEvictionsFailing"}'}

    alert_rule_test:
      - alertname: QrmdProtectedPodStalled
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning, instance: b, namespace: shop, pod: db, stall: cpu-wait}
            exp_annotations:
              summary: Pod shop/db loses 10% of a CPU's time to cpu-wait stalls.
      # The gauge stands until the next start, but the alert does not.
      - alertname: QrmdGrantsDropped
        eval_time: 80m
        exp_alerts: []
