{{- $google := .Values.google }}
{{- if and (gt (int .Values.replicaCount) 1) (not .Values.leaderElection.enabled) }}
{{- fail "replicaCount is above 1, so leaderElection.enabled must be true" }}
{{- end }}
{{- if gt (list $google.workloadIdentity $google.federationAudience $google.credentialsSecret.name | compact | len) 1 }}
{{- fail "set only one of google.workloadIdentity, google.federationAudience and google.credentialsSecret.name" }}
{{- end }}
{{- $hasCredentials := or $google.federationAudience $google.credentialsSecret.name }}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "deop.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicaCount }}
  strategy:
    # Without a lease, the old pod and the new must not overlap.
    type: {{ ternary "RollingUpdate" "Recreate" .Values.leaderElection.enabled }}
  selector:
    matchLabels: {{- include "deop.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "deop.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "deop.serviceAccount" . }}
      # Kubernetes would otherwise set DEOP_* variables for a Service named deop.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: deop
          {{- with .Values.image }}
          image: "{{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}"
          imagePullPolicy: {{ .pullPolicy }}
          {{- end }}
          args:
            - run
            - --listen=:{{ .Values.metrics.port }}
            - --interval={{ .Values.interval }}
            - --rate-limit={{ .Values.rateLimit }}
            - --query-rate={{ hasKey .Values "queryRate" | ternary .Values.queryRate 60 }}
            - --settle={{ .Values.settle | default "30s" }}
            - --concurrency={{ .Values.concurrency }}
            - --max-unverified={{ .Values.maxUnverified | default 4 }}
            - --guardrails={{ .Values.guardrails | default "patrol" }}
            {{- range .Values.auditSubscriptions }}
            - {{ printf "--audit-subscription=%s" . | quote }}
            {{- end }}
            - --log-format={{ .Values.logFormat }}
            - --log-level={{ .Values.logLevel }}
            {{- if .Values.leaderElection.enabled }}
            - --leader-elect
            - --lease-name={{ include "deop.name" . }}
            - --lease-namespace={{ .Release.Namespace }}
            {{- end }}
            {{- range .Values.watchNamespaces }}
            - --namespace={{ . }}
            {{- end }}
            {{- if .Values.requireProjectAccess }}
            - --require-project-access
            {{- end }}
            {{- if not .Values.authorizations.enabled }}
            - --disable-kind=Authorization
            {{- end }}
            {{- if $hasCredentials }}
            - --credentials-file=/var/run/google/credentials.json
            {{- end }}
            {{- $quotaProject := kindIs "string" $google.quotaProject | ternary $google.quotaProject (int64 $google.quotaProject) }}
            {{- range $flag, $value := dict "selector" .Values.selector "endpoint" $google.endpoint "quota-project" $quotaProject "impersonate-service-account" $google.impersonateServiceAccount "answer-agent-path" $google.answerAgentPath }}
            {{- if $value }}
            - {{ printf "--%s=%v" $flag $value | quote }}
            {{- end }}
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          {{- with .Values.extraEnv }}
          env: {{- toYaml . | nindent 12 }}
          {{- end }}
          ports:
            - {name: metrics, containerPort: {{ .Values.metrics.port }}}
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            timeoutSeconds: 5
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          {{- if or $hasCredentials .Values.extraVolumeMounts }}
          volumeMounts:
            {{- if $hasCredentials }}
            - {name: google, mountPath: /var/run/google, readOnly: true}
            {{- end }}
            {{- range .Values.extraVolumeMounts }}
            - {{ toJson . }}
            {{- end }}
          {{- end }}
      {{- if or $hasCredentials .Values.extraVolumes }}
      volumes:
        {{- if $google.federationAudience }}
        - name: google
          projected:
            sources:
              - configMap: {name: {{ include "deop.name" . }}}
              - serviceAccountToken: {path: token, audience: {{ print "https:" $google.federationAudience | quote }}}
        {{- else if $hasCredentials }}
        - name: google
          secret:
            secretName: {{ $google.credentialsSecret.name | quote }}
            items: [{key: {{ $google.credentialsSecret.key | quote }}, path: credentials.json}]
        {{- end }}
        {{- range .Values.extraVolumes }}
        - {{ toJson . }}
        {{- end }}
      {{- end }}
      {{- with .Values.topologySpread }}
      topologySpreadConstraints:
        {{- range . }}
        - topologyKey: {{ quote . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "deop.selector" $ | nindent 14 }}
        {{- end }}
      {{- end }}
      {{- range $field, $value := pick .Values "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
      {{- if $value }}
      {{ $field }}: {{ toJson $value }}
      {{- end }}
      {{- end }}
{{- with $google.federationAudience }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- include "deop.metadata" $ | nindent 2 }}
data:
  credentials.json: |
    {
      "type": "external_account",
      "audience": {{ toJson . }},
      "subject_token_type": "urn:ietf:params:oauth:token-type:jwt",
      "credential_source": {"file": "/var/run/google/token"}
    }
{{- end }}
{{- if and .Values.podDisruptionBudget.enabled (gt (int .Values.replicaCount) 1) }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "deop.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- include "deop.selector" . | nindent 6 }}
{{- end }}
