#!/usr/bin/env bash
# Source this after scripts/argo-cd.sh. It syncs development and production in two waves, and has what the scenarios share.

engine() { echo "v1alpha/projects/acme-$1/locations/global/collections/default_collection/engines/intranet"; }
prompt_has() { grep -q "$2" < <(google "$(engine "$1")/assistants/default_assistant"); }
field() { kubernetes "discoveryengine.deop.dev/v1alpha1/namespaces/helpdesk/${1/\//s/}" "$2"; }
has_reason() { [[ $(field "$1" '.status.conditions[0].reason') == "$2" ]]; }
revert() {
  git -C "${repository:?}" revert --no-edit HEAD >/dev/null
  refresh
  await is_synced helpdesk
}

echo "A first sync, with development in the wave before production"
apply_application helpdesk -e 's|kustomize/prod|kustomize/waves|' -e 's|^  namespace: argocd|&\n  finalizers: [resources-finalizer.argocd.argoproj.io]|'
await has_reason assistant/dev-helpdesk Synced
await is_synced helpdesk
prompt_has prod "company policy"
