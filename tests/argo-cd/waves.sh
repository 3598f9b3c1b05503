#!/usr/bin/env bash
# Sourced by all.sh. It syncs development and production in two waves, and has what the scenarios share.
: "${app:?}" "${repository:?}"

engine() { echo "v1alpha/projects/acme-$1/locations/global/collections/default_collection/engines/intranet"; }
prompt_has() { grep -q "$2" < <(google "$(engine "$1")/assistants/default_assistant"); }
field() { kubernetes "discoveryengine.deop.dev/v1alpha1/namespaces/$app/${1/\//s/}" "$2"; }
has_reason() { [[ $(field "$1" '.status.conditions[0].reason') == "$2" ]]; }
revert() {
  git -C "$repository" revert --no-edit HEAD >/dev/null
  refresh
  await is_synced "$app"
}

echo "A first sync, with development in the wave before production"
# The demo has validated these manifests. To do so again at each sync would take half of Argo CD's time.
apply_application helpdesk -e "s|helpdesk|$app|" -e 's|kustomize/prod|kustomize/waves|' \
  -e 's|CreateNamespace=true|&, Validate=false|' \
  -e 's|^  namespace: argocd|&\n  finalizers: [resources-finalizer.argocd.argoproj.io]|'
await has_reason assistant/dev-helpdesk Synced
await is_synced "$app"
prompt_has prod "company policy"
