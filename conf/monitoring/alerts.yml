# Prometheus alert rules for memherd. Add this file to rule_files in prometheus.yml.
groups:
  - name: memherd
    rules:
      - alert: MemherdDown
        expr: memherd_up == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "memherd is not running on {{ $labels.instance }}"

      # A killed or stuck daemon leaves its last metrics_file behind.
      - alert: MemherdStale
        expr: time() - memherd_last_update_timestamp_seconds > 300 + 3 * memherd_interval_seconds
        labels: {severity: warning}
        annotations:
          summary: "memherd has stopped publishing on {{ $labels.instance }}"

      - alert: MemherdReloadFailed
        expr: memherd_reload_failed == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "memherd refused its configuration on {{ $labels.instance }}; run memherd check-config"

      - alert: MemherdPausedForLong
        expr: max by (instance, job) (memherd_group_paused) == 1
        for: 6h
        labels: {severity: info}
        annotations:
          summary: "a pause has held for six hours on {{ $labels.instance }}; did a hook fail to resume?"

      - alert: MemherdShortOfCpu
        expr: memherd_budget_limited == 1
        for: 1h
        labels: {severity: info}
        annotations:
          summary: "cpu_budget slows memherd down on {{ $labels.instance }}"

      # A group that memherd has reclaimed from loses more than twice what max_pressure allows.
      - alert: MemherdGroupRefaults
        expr: >-
          avg_over_time(memherd_group_lost_ratio[10m]) > 2 * memherd_group_max_pressure_ratio
          and increase(memherd_group_reclaimed_bytes_total[1h]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.cgroup }} keeps refaulting on {{ $labels.instance }}; raise cold_after or keep"

      - alert: MemherdGroupRemote
        expr: >-
          memherd_group_locality_ratio < 0.7
          and ignoring (action) memherd_group_holding{action="place"} == 1
        for: 1h
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.cgroup }} cannot be placed on {{ $labels.instance }}; run memherd explain"
