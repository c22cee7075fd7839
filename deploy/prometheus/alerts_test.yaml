# Run with: promtool test rules deploy/prometheus/alerts_test.yaml
# Each test lists every alert that fires, so a rule that fires where it should not fails it too.
rule_files: [alerts.yaml]
tests:
  - name: a server that is down, or was never found
    interval: 1m
    input_series:
      - {series: 'up{job="tideline", instance="a"}', values: 1x4 0x5 stale}
    promql_expr_test:
      - {expr: &firing 'count by (alertname, group) (ALERTS{alertstate="firing"})', eval_time: 6m, exp_samples: []}
      - {expr: *firing, eval_time: 8m, exp_samples: [{labels: '{alertname="TidelineDown"}', value: 1}]}
      - {expr: *firing, eval_time: 20m, exp_samples: [{labels: '{alertname="TidelineDown"}', value: 1}]}

  - name: a log that fails
    interval: 1m
    input_series:
      - &up {series: 'up{job="tideline", instance="a"}', values: 1x90}
      - {series: 'tideline_log_writable{instance="a"}', values: 0x20}
      - {series: 'tideline_log_readable{instance="b"}', values: 0x20}
      - {series: 'tideline_log_write_errors_total{instance="a"}', values: 0+4x20}
      - {series: 'tideline_log_write_errors_total{instance="b"}', values: 0 1x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="TidelineLogUnavailable"}', value: 2}
          - {labels: '{alertname="TidelineLogWritesFailing"}', value: 1}

  - name: what passes by itself alerts nobody
    interval: 1m
    input_series:
      - *up
      - {series: 'tideline_group_target_size{group="booting"}', values: 9x30}
      - {series: 'tideline_group_serving_size{group="booting"}', values: 4x12 9x18}
      - {series: 'tideline_group_managed{group="booting"}', values: 1x30}
      - {series: 'tideline_signal_missing{group="booting", signal="cpu"}', values: 1x5 0x25}
      - {series: 'tideline_group_dropped_samples_total{group="booting"}', values: 0 0 7x28}
      - {series: 'tideline_group_events_set_aside_total{group="booting"}', values: 2x30}
      - {series: 'tideline_group_target_size{group="advice"}', values: 9x30}
      - {series: 'tideline_group_serving_size{group="advice"}', values: 4x30}
      - {series: 'tideline_group_managed{group="advice"}', values: 0x30}
      - {series: 'tideline_group_window_age_seconds{group="leaving"}', values: 0+60x30}
      - {series: 'tideline_group_status{group="leaving", status="DELETING"}', values: 1x30}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[30m])', eval_time: 30m, exp_samples: []}

  - name: a group in trouble alerts once, however many servers report it
    interval: 1m
    input_series:
      - *up
      - {series: 'tideline_group_window_age_seconds{group="web", instance="a"}', values: 0+60x70}
      - {series: 'tideline_group_window_age_seconds{group="web", instance="b"}', values: 0+60x70}
      - {series: 'tideline_group_status{group="web", status="ERROR", instance="a"}', values: 1x70}
      - {series: 'tideline_group_status{group="web", status="ERROR", instance="b"}', values: 1x70}
      - {series: 'tideline_group_target_size{group="web"}', values: 9x70}
      - {series: 'tideline_group_serving_size{group="web"}', values: 0x70}
      - {series: 'tideline_group_managed{group="web"}', values: 1x70}
      - {series: 'tideline_group_status_detail{group="web", type="ALL_INSTANCES_UNHEALTHY"}', values: 1x70}
      - {series: 'tideline_group_status_detail{group="web", type="CAPPED_AT_MAX_NUM_REPLICAS"}', values: 1x70}
      - {series: 'tideline_group_status_detail{group="web", type="PAUSED"}', values: 1x70}
      - {series: 'tideline_signal_missing{group="web", signal="cpu"}', values: 1x70}
      - {series: 'tideline_group_dropped_samples_total{group="web"}', values: 0+9x70}
      - {series: 'tideline_group_events_set_aside_total{group="web"}', values: 0x30 1x40}
    promql_expr_test:
      - expr: *firing
        eval_time: 65m
        exp_samples:
          - {labels: '{alertname="TidelineGroupStalled", group="web"}', value: 1}
          - {labels: '{alertname="TidelineGroupError", group="web"}', value: 1}
          - {labels: '{alertname="TidelineGroupBelowTarget", group="web"}', value: 1}
          - {labels: '{alertname="TidelineNoHealthyInstance", group="web"}', value: 1}
          - {labels: '{alertname="TidelineGroupAtMaximum", group="web"}', value: 1}
          - {labels: '{alertname="TidelineGroupPaused", group="web"}', value: 1}
          - {labels: '{alertname="TidelineSignalMissing", group="web"}', value: 1}
          - {labels: '{alertname="TidelineSamplesDropped", group="web"}', value: 1}
          - {labels: '{alertname="TidelineBadEvents", group="web"}', value: 1}
    alert_rule_test:
      - alertname: TidelineSignalMissing
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, group: web, signal: cpu}
            exp_annotations: {summary: "web has no data on cpu, which blocks scale-in."}
