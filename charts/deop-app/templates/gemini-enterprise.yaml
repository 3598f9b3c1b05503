{{- if not .Values.frames }}
{{- $engine := include "deop-app.engine" . | fromJson }}
{{- $_ := set $engine "appType" "APP_TYPE_INTRANET" }}
{{- $_ := set $engine "searchEngineConfig" (dict "searchTier" "SEARCH_TIER_ENTERPRISE" "searchAddOns" (list "SEARCH_ADD_ON_LLM")) }}
{{- include "deop-app.object" (list . "SearchEngine" .Release.Name $engine .Values.engine) }}

{{- $assistant := include "deop-app.verify" . | fromJson }}
{{- $_ := set $assistant "engineRef" (dict "name" .Release.Name "kind" "SearchEngine") }}
{{- /* No question goes to a web search unless the values ask for that. */}}
{{- $_ := set $assistant "webGroundingType" "WEB_GROUNDING_TYPE_DISABLED" }}
{{- with .Values.prompt }}
{{- $_ := set $assistant "generationConfig" (dict "systemInstruction" (dict "additionalSystemInstruction" .)) }}
{{- end }}
{{- $phrases := list }}
{{- range .Values.bannedPhrases }}
{{- $phrases = append $phrases (dict "phrase" .) }}
{{- end }}
{{- with $phrases }}
{{- $_ := set $assistant "customerPolicy" (dict "bannedPhrases" .) }}
{{- end }}
{{- include "deop-app.object" (list . "Assistant" .Release.Name $assistant .Values.assistant) }}
{{- end }}
