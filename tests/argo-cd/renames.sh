#!/usr/bin/env bash
# Sourced by all.sh. A team edits, renames and prunes, with the files that we ship.
: "${app:?}" "${repository:?}"

examples=$repository/examples/kustomize
writes() { google emulator/log | grep '"status":200' | grep -v '"user":"\|/sessions/\|:stream' | grep -c '"method":"\(POST\|PATCH\|DELETE\)"'; }
has_history() { grep -q Edit < <("$DEOP" history -n "$app" "$1"); }

echo "A prompt edit, and the prune of its old ConfigMap"
echo "Keep answers short." >>"$examples/base/system.md"
commit "Ask for short answers"
await is_synced "$app"
prompt_has prod short
(($(kubectl -n "$app" get configmaps -o name | grep -c prompts) == 2))

echo "A rename changes nothing in Google"
before=$(writes)
sed -i 's/namePrefix: dev-/namePrefix: staging-/' "$examples/dev/kustomization.yaml"
commit "Rename development"
await is_synced "$app"
await has_reason assistant/staging-helpdesk Synced
(($(writes) == before))

echo "So does a rename of both waves in one commit, and history follows it"
sed -i 's/namePrefix: staging-/namePrefix: test-/' "$examples/dev/kustomization.yaml"
sed -i 's/namePrefix: prod-/namePrefix: prod-eu-/' "$examples/prod/kustomization.yaml"
commit "Rename both"
await is_synced "$app"
await has_reason assistant/prod-eu-helpdesk Synced
(($(writes) == before))
await has_history assistant/test-helpdesk
await has_history assistant/prod-eu-helpdesk

echo "A rename without id makes a new app, and leaves the old one"
sed -i '/^  id: intranet/d' "$examples/base/app.yaml"
sed -i 's/namePrefix: test-/namePrefix: slip-/' "$examples/dev/kustomization.yaml"
sed -i 's/namePrefix: prod-eu-/namePrefix: prod-slip-/' "$examples/prod/kustomization.yaml"
commit "Lose the id"
await is_synced "$app"
prompt_has dev short
prompt_has prod short
revert

echo "With PruneLast, a rename keeps what a prune would delete"
cat >"$examples/base/grant.yaml" <<END
apiVersion: discoveryengine.deop.dev/v1alpha1
kind: IamGrant
metadata: {name: staff}
spec: {project: set-by-overlay, engineRef: {name: intranet}, role: roles/discoveryengine.user, members: ['group:staff@example.com']}
END
sed -i 's/\[app.yaml\]/[app.yaml, grant.yaml]/' "$examples/base/kustomization.yaml"
kubectl -n argocd patch application "$app" --type json -p '[{"op": "add", "path": "/spec/syncPolicy/syncOptions/-", "value": "PruneLast=true"}]'
commit "Let the staff in"
await is_synced "$app"
before=$(writes)
sed -i 's/namePrefix: test-/namePrefix: last-/' "$examples/dev/kustomization.yaml"
sed -i 's/namePrefix: prod-eu-/namePrefix: prod-last-/' "$examples/prod/kustomization.yaml"
commit "Rename both again"
await is_synced "$app"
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
await is_synced "$app"
google "$(engine dev)/controls/leave" >/dev/null
revert
google "$(engine dev)/controls/leave" && exit 1

echo "Deleting the Application leaves both apps"
kubectl -n argocd delete application "$app" --timeout=180s
[[ -z $(kubectl -n "$app" get searchengines,assistants -o name) ]]
prompt_has dev short
prompt_has prod short
