# For `promtool test rules`. Host b and cgroup calm are well, and a check without exp_alerts expects silence.
rule_files: [../../conf/monitoring/alerts.yml]
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      - {series: 'memherd_up{instance="a"}', values: 1 0x20}
      - {series: 'memherd_up{instance="b"}', values: 1x20}
      - {series: 'memherd_reload_failed{instance="a"}', values: 1x20}
      - {series: 'memherd_reload_failed{instance="b"}', values: 0x20}
    alert_rule_test:
      - alertname: MemherdDown
        eval_time: 3m
      - alertname: MemherdDown
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations:
              summary: "memherd is not running on a"
      - alertname: MemherdReloadFailed
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations:
              summary: "memherd refused its configuration on a; run memherd check-config"
  - interval: 1m
    input_series:
      - {series: 'memherd_last_update_timestamp_seconds{instance="a"}', values: 0x20}
      - {series: 'memherd_last_update_timestamp_seconds{instance="b"}', values: 0+60x20}
      - {series: 'memherd_interval_seconds{instance="a"}', values: 5x20}
      - {series: 'memherd_interval_seconds{instance="b"}', values: 5x20}
    alert_rule_test:
      - alertname: MemherdStale
        eval_time: 5m
      - alertname: MemherdStale
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations:
              summary: "memherd has stopped publishing on a"
  - interval: 1m
    input_series:
      - {series: 'memherd_group_paused{instance="a",cgroup="x"}', values: 1x400}
      - {series: 'memherd_group_paused{instance="b",cgroup="x"}', values: 1x60 0x340}
      - {series: 'memherd_budget_limited{instance="a"}', values: 1x400}
      - {series: 'memherd_budget_limited{instance="b"}', values: 1x30 0x370}
    alert_rule_test:
      - alertname: MemherdPausedForLong
        eval_time: 390m
        exp_alerts:
          - exp_labels: {severity: info, instance: a}
            exp_annotations:
              summary: "a pause has held for six hours on a; did a hook fail to resume?"
      - alertname: MemherdShortOfCpu
        eval_time: 70m
        exp_alerts:
          - exp_labels: {severity: info, instance: a}
            exp_annotations:
              summary: "cpu_budget slows memherd down on a"
  - interval: 1m
    input_series:
      - {series: 'memherd_group_lost_ratio{instance="a",cgroup="x"}', values: 0.003x60}
      - {series: 'memherd_group_max_pressure_ratio{instance="a",cgroup="x"}', values: 0.001x60}
      - {series: 'memherd_group_reclaimed_bytes_total{instance="a",cgroup="x"}', values: 0+5x60}
      - {series: 'memherd_group_lost_ratio{instance="a",cgroup="calm"}', values: 0.001x60}
      - {series: 'memherd_group_max_pressure_ratio{instance="a",cgroup="calm"}', values: 0.001x60}
      - {series: 'memherd_group_reclaimed_bytes_total{instance="a",cgroup="calm"}', values: 0+5x60}
      - {series: 'memherd_group_lost_ratio{instance="a",cgroup="not-ours"}', values: 0.003x60}
      - {series: 'memherd_group_max_pressure_ratio{instance="a",cgroup="not-ours"}', values: 0.001x60}
      - {series: 'memherd_group_reclaimed_bytes_total{instance="a",cgroup="not-ours"}', values: 0x60}
    alert_rule_test:
      - alertname: MemherdGroupRefaults
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, cgroup: x}
            exp_annotations:
              summary: "x keeps refaulting on a; raise cold_after or keep"
  - interval: 1m
    input_series:
      - {series: 'memherd_group_locality_ratio{instance="a",cgroup="x"}', values: 0.5x80}
      - {series: 'memherd_group_holding{instance="a",cgroup="x",action="place"}', values: 1x80}
      - {series: 'memherd_group_locality_ratio{instance="a",cgroup="calm"}', values: 0.5x80}
      - {series: 'memherd_group_holding{instance="a",cgroup="calm",action="place"}', values: 0x80}
    alert_rule_test:
      - alertname: MemherdGroupRemote
        eval_time: 70m
        exp_alerts:
          - exp_labels: {severity: info, instance: a, cgroup: x}
            exp_annotations:
              summary: "x cannot be placed on a; run memherd explain"
