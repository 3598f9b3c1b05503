{{- $engine := dict "name" .Release.Name "kind" (empty .Values.frames | ternary "SearchEngine" "AiModeEngine") }}
{{- range $role, $members := .Values.access.roles }}
{{- $grant := dict "engineRef" $engine "role" (print "roles/discoveryengine." $role) "members" $members }}
{{- include "deop-app.object" (list $ "IamGrant" (printf "%s-%s" $.Release.Name (lower $role)) $grant nil) }}
{{- end }}

{{- with .Values.access.subscription }}
{{- $subscription := printf "projects/%s/locations/%s/licenseConfigs/%s" (include "deop-app.project" $) $.Values.location . }}
{{- $seats := dict "licenseConfig" $subscription "users" ($.Values.access.seats | default list) }}
{{- include "deop-app.object" (list $ "LicenseAssignment" $.Release.Name $seats nil) }}
{{- end }}
