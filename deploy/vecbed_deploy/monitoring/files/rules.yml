groups:
  - name: vecbed-recording
    rules:
      - record: run:vecbed_tasks:rate30s
        expr: sum by (run) (rate(vecbed_tasks_total[30s]))
      # Offloading only: in a market, an arrival that is not sold has not failed.
      - record: run:vecbed_failures_per_task:ratio_rate30s
        expr: >-
          sum by (run) (rate(vecbed_tasks_total{route!="", outcome!="success"}[30s]))
          / run:vecbed_tasks:rate30s
      - record: run:vecbed_qoe_per_task:ratio_rate30s
        expr: sum by (run) (rate(vecbed_qoe_total[30s])) / run:vecbed_tasks:rate30s
      - record: run:vecbed_lateness_seconds:p99_rate30s
        expr: histogram_quantile(0.99, sum by (run, le) (rate(vecbed_lateness_seconds_bucket[30s])))

  - name: vecbed-alerts
    rules:
      - alert: VecbedRunUnfaithful
        expr: vecbed_faithful == 0
        for: 10s
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.run }} is unfaithful: its figures measure the host."
      - alert: VecbedServiceDown
        expr: vecbed_service_up == 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.service }} of {{ $labels.run }} is not answering."
      - alert: VecbedLinkSaturated
        expr: avg_over_time(vecbed_link_utilisation_ratio{of="busiest"}[15s]) > 0.95 and on (run) vecbed_finished == 0
        for: 15s
        labels: {severity: warning}
        annotations:
          summary: "A {{ $labels.link }} link of {{ $labels.run }} is full, {{ $labels.direction }}wards."
      - alert: VecbedFailureRateHigh
        expr: run:vecbed_failures_per_task:ratio_rate30s > 0.05
        for: 15s
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the tasks of {{ $labels.run }} are failing."
