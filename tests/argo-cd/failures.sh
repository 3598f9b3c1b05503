#!/usr/bin/env bash
# Sourced by all.sh. A team's changes fail, or are held.
: "${app:?}" "${repository:?}"

examples=$repository/examples/kustomize
is_healed() { [[ $(field assistant/prod-helpdesk .spec.displayName) == Helpdesk ]]; }
is_held() { [[ $(application "$app" .operationState.message) == *'Retrying attempt'* ]]; }
never_reached_production() { (($(google emulator/log | grep "$1" | grep -c "acme-prod\|$production" || true) == 0)); }
production=$(google "$(engine prod)" | grep -o 'projects/[0-9]*')

echo "A change that Google rejects, and its revert"
sed -i 's/^  displayName: Intranet/&\n  extraFields: {noSuchField: true}/' "$examples/base/app.yaml"
commit "Set a field that Google doesn't have"
await has_reason searchengine/dev-intranet Rejected
await is_held
revert

echo "A failed check holds the next wave, and its revert gets past the retries"
echo "Just guess." >>"$examples/base/system.md"
commit "Let it guess"
await has_reason assistant/dev-helpdesk VerificationFailed
await is_held
never_reached_production "Just guess"
revert

echo "An edit of only a ConfigMap, while Google is slow"
printf 'generatorOptions: {disableNameSuffixHash: true}\n' >>"$examples/base/kustomization.yaml"
commit "Keep the ConfigMap's name"
await is_synced "$app"
google emulator/faults -d '{"method": "GET", "delayMs": 4000, "times": 1}'
echo "Just guess again." >>"$examples/base/system.md"
commit "Let it guess again"
await has_reason assistant/dev-helpdesk VerificationFailed
await is_held
never_reached_production "Just guess"
revert

echo "A suspended object holds up neither its sync nor the commit that resumes it"
sed -i 's/^  displayName: Helpdesk/&\n  suspend: true/' "$examples/base/app.yaml"
commit "Suspend"
await is_synced "$app"
await has_reason assistant/prod-helpdesk Suspended
revert
await has_reason assistant/prod-helpdesk Synced

echo "A freeze outlasts self-heal, and a commit waits for its end"
"$DEOP" freeze app/intranet -n "$app" --project acme-prod --reason 'An incident' >/dev/null
kubectl -n "$app" patch assistant prod-helpdesk --type merge -p '{"spec": {"displayName": "By hand"}}' >/dev/null
echo "Thank the user." >>"$examples/base/system.md"
commit "Thank them"
await prompt_has dev Thank
await is_healed
await has_reason assistant/prod-helpdesk Suspended
prompt_has prod Thank && exit 1
"$DEOP" unfreeze app/intranet -n "$app" --project acme-prod >/dev/null
await prompt_has prod Thank
await is_synced "$app"
