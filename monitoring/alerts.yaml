# Prometheus rules for helm-operator and ansible-operator. For a PrometheusRule, put this under its spec.
groups:
  - name: opwright
    rules:
      - alert: OperatorLoops
        expr: sum by (job, controller, cause) (rate(opwright_passes_total{result="changed", cause=~"dependent|input|recheck|period"}[10m])) > 1 / 60
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.controller }} keeps changing objects, though no resource is edited (cause: {{ $labels.cause }})"
          description: "`opwright why KIND/NAME` names the field, and who else writes it."
      - alert: OperatorStalls
        expr: |
          sum by (job, controller) (workqueue_depth) > 0
          unless sum by (job, controller) (increase(controller_runtime_reconcile_total[15m])) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.controller }} has work waiting, and has finished no pass for 15 minutes"
          description: Look for a run or a request that hangs in the operator's log.
      - alert: OperatorQueueDelay
        expr: histogram_quantile(0.9, sum by (job, controller, le) (rate(workqueue_queue_duration_seconds_bucket[10m]))) > 60
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Passes of {{ $labels.controller }} wait more than a minute for their turn"
          description: Raise --max-concurrent-reconciles or the period, or add shards.
      - alert: OperatorFails
        expr: sum by (job, controller) (increase(opwright_passes_total{result="failed"}[20m])) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Passes of {{ $labels.controller }} keep failing"
          description: "`kubectl get` shows which resources are not ready, and `opwright why` the reason."
