rule_files: [../deploy/vecbed_deploy/monitoring/files/rules.yml]
evaluation_interval: 5s
tests:
  - interval: 5s
    input_series:
      - {series: 'vecbed_faithful{run="bad"}', values: 1 1 0+0x20}
      - {series: 'vecbed_faithful{run="good"}', values: 1 0 1+0x20}
      - {series: 'vecbed_service_up{run="bad", service="rsus"}', values: 1 1 0 1+0x20}
      - {series: 'vecbed_finished{run="bad"}', values: 0+0x14 1+0x8}
      - {series: 'vecbed_link_utilisation_ratio{run="bad", link="wan", direction="up", of="busiest"}', values: 0.99+0x22}
      - {series: 'vecbed_link_utilisation_ratio{run="bad", link="man", direction="up", of="busiest"}', values: 0.9+0x22}
      - {series: 'vecbed_tasks_total{run="bad", route="edge", outcome="success"}', values: 0+450x22}
      - {series: 'vecbed_tasks_total{run="bad", route="edge", outcome="capacity"}', values: 0+50x22}
      - {series: 'vecbed_qoe_total{run="bad"}', values: 0+400x22}
      - {series: 'vecbed_tasks_total{run="good", route="edge", outcome="success"}', values: 0+490x22}
      - {series: 'vecbed_tasks_total{run="good", route="edge", outcome="capacity"}', values: 0+10x22}
      - {series: 'vecbed_tasks_total{run="market", outcome="refused_price"}', values: 0+500x22}
      - {series: 'vecbed_lateness_seconds_bucket{run="good", le="0.005"}', values: 0+99x22}
      - {series: 'vecbed_lateness_seconds_bucket{run="good", le="+Inf"}', values: 0+100x22}
    promql_expr_test:
      - expr: round(run:vecbed_qoe_per_task:ratio_rate30s * 100)
        eval_time: 1m
        exp_samples: [{labels: '{run="bad"}', value: 80}]
      - expr: round(run:vecbed_lateness_seconds:p99_rate30s * 1000)
        eval_time: 1m
        exp_samples: [{labels: '{run="good"}', value: 5}]
    alert_rule_test:
      - {alertname: VecbedRunUnfaithful, eval_time: 15s}
      - alertname: VecbedRunUnfaithful
        eval_time: 1m
        exp_alerts:
          - exp_labels: {run: bad, severity: critical}
            exp_annotations: {summary: "bad is unfaithful: its figures measure the host."}
      - alertname: VecbedServiceDown
        eval_time: 10s
        exp_alerts:
          - exp_labels: {run: bad, service: rsus, severity: critical}
            exp_annotations: {summary: rsus of bad is not answering.}
      - {alertname: VecbedServiceDown, eval_time: 15s}
      - alertname: VecbedLinkSaturated
        eval_time: 1m
        exp_alerts:
          - exp_labels: {run: bad, link: wan, direction: up, of: busiest, severity: warning}
            exp_annotations: {summary: "A wan link of bad is full, upwards."}
      - {alertname: VecbedLinkSaturated, eval_time: 90s}
      - alertname: VecbedFailureRateHigh
        eval_time: 1m
        exp_alerts:
          - exp_labels: {run: bad, severity: warning}
            exp_annotations: {summary: 10% of the tasks of bad are failing.}
