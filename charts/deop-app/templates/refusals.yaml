{{- /* The mistakes that values.schema.json can't see, or can't explain. */}}
{{- $values := .Values }}
{{- if not $values.project }}
{{- fail "project: set it to the id of your Google Cloud project, such as acme-prod" }}
{{- end }}
{{- if contains "." .Release.Name }}
{{- fail "the release's name is the app's id in Google, which can't hold a dot; choose another name" }}
{{- end }}
{{- if lt (len $values.stores) 2 }}
{{- fail "stores: list at least two, since Google's API can never change the stores of an app that has only one; an empty one will do, such as spare: {}" }}
{{- end }}
{{- range $name, $store := $values.stores }}
{{- if gt (len (printf "%s-%s" $.Release.Name $name)) 63 }}
{{- fail (printf "stores.%s: its id in Google, %s-%s, is over 63 characters; shorten its name or the release's" $name $.Release.Name $name) }}
{{- end }}
{{- if and $store.files $store.table }}
{{- fail (printf "stores.%s: set files or table, not both" $name) }}
{{- end }}
{{- if and (or $store.every $store.import) (not (or $store.files $store.table)) }}
{{- fail (printf "stores.%s: there is nothing to import; set files or table" $name) }}
{{- end }}
{{- end }}
{{- range $frame := $values.frames }}
{{- range $frame.stores }}
{{- if not (hasKey $values.stores .) }}
{{- fail (printf "frames: %s searches %q, which is not in stores; choose from %s" $frame.intent . (keys $values.stores | sortAlpha | join ", ")) }}
{{- end }}
{{- end }}
{{- end }}
{{- range $key := list "prompt" "bannedPhrases" "assistant" }}
{{- if and $values.frames (get $values $key) }}
{{- fail (printf "%s: an app with frames has no assistant, so this would have no effect; remove it or the frames" $key) }}
{{- end }}
{{- end }}
{{- if and $values.access.seats (not $values.access.subscription) }}
{{- fail "access.subscription: set it to the id of the subscription that the seats come from" }}
{{- end }}
{{- range $values.access.seats }}
{{- if not (regexMatch "^([^:@ ]+@[^:@ ]+|principal://.+)$" .) }}
{{- fail (printf "access.seats: %q is not one person's address, such as ada@example.com; a group can't have a seat" .) }}
{{- end }}
{{- end }}
{{- range $role, $members := $values.access.roles }}
{{- range $members }}
{{- if not (regexMatch "^(user|group|serviceAccount|domain|principal|principalSet):[^ ]+$" .) }}
{{- fail (printf "access.roles.%s: %q is not a member such as user:ada@example.com or group:staff@example.com; the chart gives no role to the public" $role .) }}
{{- end }}
{{- end }}
{{- end }}
{{- if and $values.acceptDataUseTerms (kindIs "bool" $values.acceptDataUseTerms) }}
{{- fail "acceptDataUseTerms: set it to the version of the terms that you have read, such as '2022-11-23'" }}
{{- end }}
