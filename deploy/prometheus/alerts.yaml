# Alert rules for Tideline. They expect the scrape job to be named tideline.
# Every serve process reports every group, so the rules for groups leave the instance label out.
groups:
  - name: tideline
    rules:
      - alert: TidelineDown
        expr: up{job="tideline"} == 0 or absent(up{job="tideline"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Tideline cannot be scraped. If it is down, instances keep serving but nothing scales or heals them.

      - alert: TidelineLogUnavailable
        expr: tideline_log_writable == 0 or tideline_log_readable == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot use its log, so scaling has stopped. Check its disk and its bus."

      - alert: TidelineLogWritesFailing
        expr: increase(tideline_log_write_errors_total[15m]) > 5
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Writes to the log by {{ $labels.instance }} keep failing. Check its disk and its bus."

      - alert: TidelineGroupStalled
        expr: >-
          min without (instance) (tideline_group_window_age_seconds) > 90
          unless ignoring (status) max without (instance) (tideline_group_status{status="DELETING"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "No load is being recorded for {{ $labels.group }}, so it does not scale."

      - alert: TidelineGroupError
        expr: max without (instance, status) (tideline_group_status{status="ERROR"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.group }} has an error. See: tideline get {{ $labels.group }}"

      - alert: TidelineGroupBelowTarget
        expr: >-
          max without (instance) (tideline_group_serving_size) < max without (instance) (tideline_group_target_size)
          and max without (instance) (tideline_group_managed) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Fewer instances of {{ $labels.group }} serve than it should have. See: tideline get {{ $labels.group }}"

      - alert: TidelineNoHealthyInstance
        expr: max without (instance, type) (tideline_group_status_detail{type="ALL_INSTANCES_UNHEALTHY"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "No instance of {{ $labels.group }} is running and passing its health check."

      - alert: TidelineGroupAtMaximum
        expr: max without (instance, type) (tideline_group_status_detail{type="CAPPED_AT_MAX_NUM_REPLICAS"})
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.group }} needs more than its maxNumReplicas."

      - alert: TidelineGroupPaused
        expr: max without (instance, type) (tideline_group_status_detail{type="PAUSED"})
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.group }} is still paused. To end that: tideline resume {{ $labels.group }}"

      - alert: TidelineSignalMissing
        expr: max without (instance) (tideline_signal_missing) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.group }} has no data on {{ $labels.signal }}, which blocks scale-in."

      - alert: TidelineSamplesDropped
        expr: max without (instance) (increase(tideline_group_dropped_samples_total[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Samples for {{ $labels.group }} keep being refused as malformed, too frequent or from an unknown source."

      - alert: TidelineBadEvents
        expr: max without (instance) (increase(tideline_group_events_set_aside_total[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Bad events in the log of {{ $labels.group }} were set aside. See: tideline get {{ $labels.group }}"
