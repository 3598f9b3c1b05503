# For promtool: all is well for an hour, and then everything goes wrong.
rule_files: [../charts/deop/files/alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'deop_leader{job="d"}', values: 1+0x60 0+0x90}
      - {series: 'deop_objects{job="d", kind="Agent", state="Stalled"}', values: 0+0x60 1+0x90}
      - {series: 'deop_objects{job="d", kind="Agent", state="Reconciling"}', values: 0+0x60 1+0x90}
      - {series: 'deop_stuck_deletions{job="d", kind="Agent"}', values: 0+0x60 1+0x90}
      - {series: 'deop_google_requests_total{job="d", code="200"}', values: 0+10x150}
      - {series: 'deop_google_requests_total{job="d", code="503"}', values: 0+1x60 60+10x90}
      - {series: 'deop_drift_corrections_total{job="d", kind="Agent"}', values: 0+0x60 0+1x90}
      - {series: 'deop_rollbacks_total{job="d", kind="Agent"}', values: 0+0x140 1+0x10}
      - {series: 'deop_guardrail_violations{job="d", action="Enforce"}', values: 0+0x60 1+0x90}
      - {series: 'deop_guardrail_violations{job="d", action="Audit"}', values: 1+0x150}
      - {series: 'deop_audit_subscriptions_broken{job="d"}', values: 0+0x60 1+0x90}
    promql_expr_test:
      - expr: count(ALERTS)
        eval_time: 60m
        exp_samples: []
      - expr: count(ALERTS{alertstate="firing"})
        eval_time: 150m
        exp_samples: [{labels: "{}", value: 9}]
