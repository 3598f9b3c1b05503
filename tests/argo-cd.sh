#!/usr/bin/env bash
# What a team does through real Argo CD, with the files that we ship. It prints each scenario as it begins.
set -euo pipefail

# shellcheck source=scripts/argo-cd.sh
source scripts/argo-cd.sh
examples=$repository/examples/kustomize

engine() { echo "v1alpha/projects/acme-$1/locations/global/collections/default_collection/engines/intranet"; }
prompt_has() { grep -q "$2" < <(google "$(engine "$1")/assistants/default_assistant"); }
writes() { google emulator/log | grep '"status":200' | grep -v '"user":"\|/sessions/\|:stream' | grep -c '"method":"\(POST\|PATCH\|DELETE\)"'; }
field() { kubernetes "discoveryengine.deop.dev/v1alpha1/namespaces/helpdesk/${1/\//s/}" "$2"; }
has_reason() { [[ $(field "$1" '.status.conditions[0].reason') == "$2" ]]; }
has_history() { grep -q Edit < <("$DEOP" history -n helpdesk "$1"); }
is_healed() { [[ $(field assistant/prod-eu-helpdesk .spec.displayName) == Helpdesk ]]; }
is_held() { [[ $(application helpdesk .operationState.message) == *'Retrying attempt'* ]]; }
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

echo "So does a rename of both waves in one commit, and history follows it"
sed -i 's/namePrefix: staging-/namePrefix: test-/' "$examples/dev/kustomization.yaml"
sed -i 's/namePrefix: prod-/namePrefix: prod-eu-/' "$examples/prod/kustomization.yaml"
commit "Rename both"
await is_synced helpdesk
await has_reason assistant/prod-eu-helpdesk Synced
(($(writes) == before))
await has_history assistant/test-helpdesk
await has_history assistant/prod-eu-helpdesk

echo "A rename without id makes a new app, and leaves the old one"
sed -i '/^  id: intranet/d' "$examples/base/app.yaml"
sed -i 's/namePrefix: test-/namePrefix: slip-/' "$examples/dev/kustomization.yaml"
sed -i 's/namePrefix: prod-eu-/namePrefix: prod-slip-/' "$examples/prod/kustomization.yaml"
commit "Lose the id"
await is_synced helpdesk
prompt_has dev short
prompt_has prod short
revert

echo "A suspended object holds up neither its sync nor the commit that resumes it"
sed -i 's/^  displayName: Helpdesk/&\n  suspend: true/' "$examples/base/app.yaml"
commit "Suspend"
await is_synced helpdesk
await has_reason assistant/prod-eu-helpdesk Suspended
revert
await has_reason assistant/prod-eu-helpdesk Synced

echo "A freeze outlasts self-heal, and a commit waits for its end"
"$DEOP" freeze app/intranet --project acme-prod --reason 'An incident' >/dev/null
kubectl -n helpdesk patch assistant prod-eu-helpdesk --type merge -p '{"spec": {"displayName": "By hand"}}' >/dev/null
echo "Thank the user." >>"$examples/base/system.md"
commit "Thank them"
await prompt_has dev Thank
await is_healed
await has_reason assistant/prod-eu-helpdesk Suspended
prompt_has prod Thank && exit 1
"$DEOP" unfreeze app/intranet --project acme-prod >/dev/null
await prompt_has prod Thank
await is_synced helpdesk

echo "With PruneLast, a rename keeps what a prune would delete"
cat >"$examples/base/grant.yaml" <<END
apiVersion: discoveryengine.deop.dev/v1alpha1
kind: IamGrant
metadata: {name: staff}
spec: {project: set-by-overlay, engineRef: {name: intranet}, role: roles/discoveryengine.user, members: ['group:staff@example.com']}
END
sed -i 's/\[app.yaml\]/[app.yaml, grant.yaml]/' "$examples/base/kustomization.yaml"
kubectl -n argocd patch application helpdesk --type json -p '[{"op": "add", "path": "/spec/syncPolicy/syncOptions/-", "value": "PruneLast=true"}]'
commit "Let the staff in"
await is_synced helpdesk
before=$(writes)
sed -i 's/namePrefix: test-/namePrefix: last-/' "$examples/dev/kustomization.yaml"
sed -i 's/namePrefix: prod-eu-/namePrefix: prod-last-/' "$examples/prod/kustomization.yaml"
commit "Rename both again"
await is_synced helpdesk
(($(writes) == before))

echo "A prune deletes what its object made"
sed -i 's/resources: \[app.yaml/&, control.yaml/' "$examples/base/kustomization.yaml"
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

echo "Deleting the Application leaves both apps"
kubectl -n argocd delete application helpdesk --timeout=180s
[[ -z $(kubectl -n helpdesk get searchengines,assistants -o name) ]]
prompt_has dev short
prompt_has prod short
echo "All scenarios passed."
