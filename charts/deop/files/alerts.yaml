# The chart narrows job=~".+" to its own release. Each alert keeps the label namespace, by which Alertmanager routes.
groups:
  - name: deop
    rules:
      - alert: DeopHasNoLeader
        # absent() keeps the labels of a bare selector only.
        expr: max by (namespace, job) (deop_leader{job=~".+"}) == 0 or absent(deop_leader{job=~".+"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No deop replica is reconciling. Read the pods' logs.
      - alert: DeopNamespaceForbidden
        expr: max by (namespace, job) (deop_forbidden_namespaces{job=~".+"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: deop may not list {{ $value }} of its namespaces, so nothing in them is reconciled. The pods' logs name them.
      - alert: DeopObjectsStalled
        expr: sum by (namespace, job, kind) (deop_objects{job=~".+", state="Stalled"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} {{ $labels.kind }} objects need a person. deop status -A says why."
      - alert: DeopObjectsNotSettling
        expr: sum by (namespace, job, kind) (deop_objects{job=~".+", state="Reconciling", kind!="DocumentImport"}) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.kind }} objects have been waiting or retrying for an hour."
      - alert: DeopDeletionStuck
        expr: sum by (namespace, job, kind) (deop_stuck_deletions{job=~".+"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} {{ $labels.kind }} objects can't finish deleting. Their status says why."
      - alert: DeopGoogleErrors
        expr: |
          sum by (namespace, job) (rate(deop_google_requests_total{job=~".+", code=~"429|5..|none"}[10m]))
            / sum by (namespace, job) (rate(deop_google_requests_total{job=~".+"}[10m])) > 0.25
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Over a quarter of the calls to Google fail. Check its status and your quotas.
      - alert: DeopFrequentDrift
        expr: sum by (namespace, job, kind) (increase(deop_drift_corrections_total{job=~".+"}[1h])) > 5
        labels: {severity: info}
        annotations:
          summary: Something keeps changing {{ $labels.kind }} resources in Google. DriftCorrected Events name the fields.
      - alert: DeopRolledBack
        expr: sum by (namespace, job, kind) (increase(deop_rollbacks_total{job=~".+"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: A change to a {{ $labels.kind }} failed its checks, so Google is behind Git.
      - alert: DeopChecksFailing
        expr: sum by (namespace, job, kind) (deop_checks_failing{job=~".+"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The live app fails the checks of {{ $value }} {{ $labels.kind }} objects. Their status has the answers.
      - alert: DeopFrozenForADay
        expr: max by (namespace, job) (deop_freeze_age_seconds{job=~".+"}) > 86400
        labels: {severity: warning}
        annotations:
          summary: An app has been frozen for over a day, so Git doesn't reach it. deop status -A says who froze it and why.
      - alert: DeopImportFailed
        expr: sum by (namespace, job) (deop_imports_failed{job=~".+"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} DocumentImports have failed, so answers may lack documents. Their status says why."
      - alert: DeopImportOverdue
        expr: sum by (namespace, job) (deop_imports_overdue{job=~".+"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} DocumentImports have not ended long after they were due, so answers may be out of date."
      - alert: DeopGuardrailViolated
        expr: sum by (namespace, job) (deop_guardrail_violations{job=~".+", action="Enforce"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Resources are out of line with an enforced guardrail. Its status.violations lists them.
      - alert: DeopAuditSubscriptionBroken
        expr: sum by (namespace, job) (deop_audit_subscriptions_broken{job=~".+"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The audit log can't be pulled, so drift waits for the interval. The pods' logs say why.
