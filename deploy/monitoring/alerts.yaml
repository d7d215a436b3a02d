groups:
  - name: qrmd
    rules:
      - alert: QrmdDown
        expr: up{job=~".*qrmd.*"} == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: qrmd on {{ $labels.instance }} does not answer. Its pods keep their CPUs, but are not protected.

      - alert: QrmdLedgerUnwritable
        expr: increase(qrmd_refusals_total{reason="storage"}[10m]) > 0
        labels: {severity: critical}
        annotations:
          summary: qrmd on {{ $labels.instance }} cannot write its ledger. Check the state folder's disk.

      - alert: QrmdRefusingPods
        expr: sum without (reason) (increase(qrmd_refusals_total{reason!="storage"}[10m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: qrmd on {{ $labels.instance }} keeps refusing pods. Their Events say why.

      - alert: QrmdSlowAdmission
        expr: >-
          histogram_quantile(0.99,
            sum without (method) (rate(qrmd_rpc_duration_seconds_bucket[10m]))) > 0.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: qrmd on {{ $labels.instance }} is slow to answer at {{ $labels.door }}. Check the state folder's disk.

      - alert: QrmdConfigRefused
        expr: qrmd_degraded{component="config"} == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: qrmd on {{ $labels.instance }} refused its configuration file, and runs on the old settings. /readyz says why.

      - alert: QrmdDegraded
        expr: qrmd_degraded{component!="config"} == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: qrmd on {{ $labels.instance }} is doing without {{ $labels.component }}. /readyz says why.

      - alert: QrmdGrantsDropped
        expr: qrmd_grants_dropped_at_start > 0 unless qrmd_grants_dropped_at_start offset 1h > 0
        labels: {severity: warning}
        annotations:
          summary: qrmd on {{ $labels.instance }} could not keep {{ $value }} grants when it started. Its log names the pods.

      - alert: QrmdActorFailed
        expr: increase(qrmd_actor_restarts_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.actor }} actor of qrmd on {{ $labels.instance }} failed, and was restarted.

      - alert: QrmdCgroupsContested
        expr: increase(qrmd_cgroup_drift_total[5m]) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Something else on {{ $labels.instance }} keeps writing {{ $labels.setting }}.

      - alert: QrmdProtectedPodStalled
        expr: sum without (numa_node) (rate(qrmd_stalled_seconds_total[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Pod {{ $labels.namespace }}/{{ $labels.pod }} loses {{ $value | humanizePercentage }} of a CPU's time to {{ $labels.stall }} stalls.

      - alert: QrmdEvictionsFailing
        expr: sum without (outcome) (increase(qrmd_evictions_total{outcome=~"blocked|failed|unreachable|unavailable"}[10m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: qrmd on {{ $labels.instance }} cannot evict the pods that its rule {{ $labels.reason }} names.
