#!/usr/bin/env bash
# What a team does through real Argo CD, with the files that we ship. It prints each scenario as it begins.
set -euo pipefail

# shellcheck source=scripts/argo-cd.sh
source scripts/argo-cd.sh
examples=$repository/examples/kustomize

engine() { echo "v1alpha/projects/acme-$1/locations/global/collections/default_collection/engines/intranet"; }
prompt_has() { grep -q "$2" < <(google "$(engine "$1")/assistants/default_assistant"); }
writes() { google emulator/log | grep '"status":200' | grep -v '"user":"\|/sessions/\|:stream' | grep -c '"method":"\(POST\|PATCH\|DELETE\)"'; }
has_reason() { [[ $(kubectl -n helpdesk get "$1" -o 'jsonpath={.status.conditions[0].reason}') == "$2" ]]; }
is_held() { [[ $(application helpdesk '{.status.operationState.message}') == *'Retrying attempt'* ]]; }
never_reached_production() { (($(google emulator/log | grep "$1" | grep -c "acme-prod\|$production" || true) == 0)); }
revert() {
  git -C "$repository" revert --no-edit HEAD >/dev/null
  refresh
  await is_synced helpdesk
}

echo "A first sync, with development in the wave before production"
apply_application helpdesk -e 's|kustomize/prod|kustomize/waves|' -e 's|^  namespace: argocd|&\n  finalizers: [resources-finalizer.argocd.argoproj.io]|'
await is_synced helpdesk
prompt_has prod "company policy"
production=$(google "$(engine prod)" | grep -o 'projects/[0-9]*')

echo "A prompt edit, and the prune of its old ConfigMap"
echo "Keep answers short." >>"$examples/base/system.md"
commit "Ask for short answers"
await is_synced helpdesk
prompt_has prod short
(($(kubectl -n helpdesk get configmaps -o name | grep -c prompts) == 2))

echo "A change that Google rejects, and its revert"
sed -i 's/^  displayName: Intranet/&\n  dataStoreIds: [missing]/' "$examples/base/app.yaml"
commit "Attach a store that doesn't exist"
await has_reason searchengine/dev-intranet Rejected
await is_held
revert

echo "A failed check holds the next wave, and its revert gets past the retries"
echo "Just guess." >>"$examples/base/system.md"
commit "Let it guess"
await has_reason assistant/dev-helpdesk VerificationFailed
await is_held
never_reached_production guess
revert

echo "An edit of only a ConfigMap, while Google is slow"
printf 'generatorOptions: {disableNameSuffixHash: true}\n' >>"$examples/base/kustomization.yaml"
commit "Keep the ConfigMap's name"
await is_synced helpdesk
google emulator/faults -d '{"method": "GET", "delayMs": 4000, "times": 1}'
echo "Just guess again." >>"$examples/base/system.md"
commit "Let it guess again"
await has_reason assistant/dev-helpdesk VerificationFailed
await is_held
never_reached_production guess
revert

echo "A rename changes nothing in Google"
before=$(writes)
sed -i 's/namePrefix: dev-/namePrefix: staging-/' "$examples/dev/kustomization.yaml"
commit "Rename development"
await is_synced helpdesk
await has_reason assistant/staging-helpdesk Synced
(($(writes) == before))

echo "A prune deletes what its object made"
sed -i 's/resources: \[app.yaml\]/resources: [app.yaml, control.yaml]/' "$examples/base/kustomization.yaml"
cat >"$examples/base/control.yaml" <<END
apiVersion: discoveryengine.deop.dev/v1alpha1
kind: Control
metadata: {name: leave}
spec: {project: set-by-overlay, id: leave, engineRef: {name: intranet}, synonymsAction: {synonyms: [leave, holiday]}}
END
commit "Add a control"
await is_synced helpdesk
google "$(engine dev)/controls/leave" >/dev/null
revert
google "$(engine dev)/controls/leave" && exit 1

echo "Deleting the Application deletes development, and leaves production as its deletionPolicy says"
kubectl -n argocd delete application helpdesk --timeout=180s
[[ -z $(kubectl -n helpdesk get searchengines,assistants -o name) ]]
google "$(engine dev)" && exit 1
prompt_has prod short
echo "All scenarios passed."
