{{- range $key, $store := .Values.stores }}
{{- $name := printf "%s-%s" $.Release.Name $key }}
{{- $spec := include "deop-app.lifetime" $ | fromJson }}
{{- $_ := set $spec "contentConfig" (empty $store.table | ternary "CONTENT_REQUIRED" "NO_CONTENT") }}
{{- $_ := set $spec "solutionTypes" (list "SOLUTION_TYPE_SEARCH") }}
{{- include "deop-app.object" (list $ "DataStore" $name $spec $store.dataStore) }}

{{- $import := merge (dict "dataStoreRef" (dict "name" $name)) (pick $store "every") }}
{{- with $store.files }}
{{- $_ := set $import "gcsSource" (dict "inputUris" (kindIs "string" . | ternary (list .) .) "dataSchema" "content") }}
{{- end }}
{{- with $store.table }}
{{- $parts := splitList "." . | reverse }}
{{- $source := dict "tableId" (index $parts 0) "datasetId" (index $parts 1) "dataSchema" "custom" }}
{{- with slice $parts 2 }}
{{- $_ := set $source "projectId" (first .) }}
{{- end }}
{{- $_ := set $import "bigquerySource" $source }}
{{- end }}
{{- if or $store.files $store.table }}
{{- include "deop-app.object" (list $ "DocumentImport" $name $import $store.import) }}
{{- end }}
{{- end }}
