{{/* Helm reads a number as a float, which would print as 1.23e+11. */}}
{{- define "deop-app.project" -}}
{{- kindIs "string" .Values.project | ternary .Values.project (int64 .Values.project) -}}
{{- end }}

{{/*
One object, from a list of the root, a kind, a name, the chart's fields and the user's.
The spec is JSON, which keeps every character of a text. With toYaml, Helm would drop the words "<no value>" and
the line ends that close a prompt.
*/}}
{{- define "deop-app.object" -}}
{{- $root := index . 0 }}
{{- $place := dict "project" (include "deop-app.project" $root) "location" $root.Values.location }}
{{- if eq (index . 1) "ProjectProvision" }}
{{- $place = omit $place "location" }}
{{- end }}
---
apiVersion: discoveryengine.deop.dev/v1alpha1
kind: {{ index . 1 }}
metadata:
  name: {{ index . 2 | quote }}
  namespace: {{ $root.Release.Namespace | quote }}
  labels:
    app.kubernetes.io/name: deop-app
    app.kubernetes.io/instance: {{ $root.Release.Name | quote }}
    app.kubernetes.io/managed-by: {{ $root.Release.Service }}
spec: {{ mergeOverwrite $place (index . 3) (index . 4 | default dict | deepCopy) | toPrettyJson | indent 2 | trim }}
{{- end }}

{{/* The fields of an object that holds data, as JSON. */}}
{{- define "deop-app.lifetime" -}}
{{- .Values.deletionPolicy | empty | ternary dict (pick .Values "deletionPolicy") | toJson -}}
{{- end }}

{{/* The fields of the object that answers, as JSON. */}}
{{- define "deop-app.verify" -}}
{{- $verify := merge (dict "checks" .Values.checks) (.Values.verify | default dict) -}}
{{- or .Values.checks $verify.suite | empty | ternary dict (dict "verify" $verify) | toJson -}}
{{- end }}

{{/* The fields that both kinds of app have, as JSON. */}}
{{- define "deop-app.engine" -}}
{{- $stores := list }}
{{- range $name, $_ := .Values.stores }}
{{- $stores = append $stores (dict "name" (printf "%s-%s" $.Release.Name $name)) }}
{{- end }}
{{- $spec := dict "displayName" (.Values.displayName | default .Release.Name) "dataStoreRefs" $stores }}
{{- merge $spec (include "deop-app.lifetime" . | fromJson) | toJson }}
{{- end }}
