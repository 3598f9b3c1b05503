# For promtool: all is well for an hour, and then everything goes wrong.
rule_files: [../charts/deop/files/alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'deop_leader{namespace="n", job="d"}', values: 1+0x60 0+0x90}
      - {series: 'deop_objects{namespace="n", job="d", kind="Agent", state="Stalled"}', values: 0+0x60 1+0x90}
      - {series: 'deop_objects{namespace="n", job="d", kind="Agent", state="Reconciling"}', values: 0+0x60 1+0x90}
      - {series: 'deop_forbidden_namespaces{namespace="n", job="d"}', values: 0+0x60 1+0x90}
      - {series: 'deop_stuck_deletions{namespace="n", job="d", kind="Agent"}', values: 0+0x60 1+0x90}
      - {series: 'deop_google_requests_total{namespace="n", job="d", code="200"}', values: 0+10x150}
      - {series: 'deop_google_requests_total{namespace="n", job="d", code="503"}', values: 0+1x60 60+10x90}
      - {series: 'deop_drift_corrections_total{namespace="n", job="d", kind="Agent"}', values: 0+0x60 0+1x90}
      - {series: 'deop_rollbacks_total{namespace="n", job="d", kind="Agent"}', values: 0+0x140 1+0x10}
      - {series: 'deop_guardrail_violations{namespace="n", job="d", action="Enforce"}', values: 0+0x60 1+0x90}
      - {series: 'deop_guardrail_violations{namespace="n", job="d", action="Audit"}', values: 1+0x150}
      - {series: 'deop_audit_subscriptions_broken{namespace="n", job="d"}', values: 0+0x60 1+0x90}
      - {series: 'deop_imports_failed{namespace="n", job="d"}', values: 0+0x60 1+0x90}
      - {series: 'deop_imports_overdue{namespace="n", job="d"}', values: 0+0x60 1+0x90}
      - {series: 'deop_checks_failing{namespace="n", job="d", kind="Agent"}', values: 0+0x60 1+0x90}
      - {series: 'deop_freeze_age_seconds{namespace="n", job="d"}', values: 80000+60x150}
    promql_expr_test:
      - expr: count(ALERTS)
        eval_time: 60m
        exp_samples: []
      - expr: count by (namespace, job) (ALERTS{alertstate="firing"})
        eval_time: 150m
        exp_samples: [{labels: '{namespace="n", job="d"}', value: 14}]
