{{- if .Values.frames }}
{{- $frames := list }}
{{- $searched := dict }}
{{- range .Values.frames }}
{{- $tools := list }}
{{- range .stores }}
{{- $name := printf "%s-%s" $.Release.Name . }}
{{- $description := dig . "description" (printf "Searches the documents of %s." .) $.Values.stores }}
{{- $search := dict "engineRef" (dict "name" $name) }}
{{- $tools = append $tools (dict "toolDescription" $description "discoveryEngineSearchToolConfig" $search) }}
{{- $_ := set $searched $name true }}
{{- end }}
{{- $frame := dict "verticalIntent" .intent "verticalIntentPrompt" (dict "instructions" .when) }}
{{- $frames = append $frames (set $frame "initialPrompt" (dict "instructions" .prompt "tools" $tools)) }}
{{- end }}
{{- $engine := merge (include "deop-app.engine" . | fromJson) (include "deop-app.verify" . | fromJson) }}
{{- $_ := set $engine "answerAgent" (dict "frames" $frames) }}
{{- include "deop-app.object" (list . "AiModeEngine" .Release.Name $engine .Values.engine) }}

{{- /* A tool queries a search app, so each store that a frame searches gets one of its own. */}}
{{- range $name, $_ := $searched }}
{{- $search := set (include "deop-app.lifetime" $ | fromJson) "dataStoreRefs" (list (dict "name" $name)) }}
{{- include "deop-app.object" (list $ "SearchEngine" $name $search nil) }}
{{- end }}
{{- end }}
