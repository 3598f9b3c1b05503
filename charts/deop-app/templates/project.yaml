{{- with .Values.acceptDataUseTerms }}
{{- include "deop-app.object" (list $ "ProjectProvision" $.Release.Name (dict "acceptDataUseTerms" true "dataUseTermsVersion" .) nil) }}
{{- end }}
