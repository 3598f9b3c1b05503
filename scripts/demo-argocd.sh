#!/usr/bin/env bash
# A commit flows through real Argo CD to the emulator. Run it through make demo-argocd.
set -euo pipefail

say() { printf '\n== %s\n' "$*"; }
prompt() {
  google v1alpha/projects/acme-prod/locations/global/collections/default_collection/engines/intranet/assistants/default_assistant |
    grep additionalSystemInstruction
}
show_state() {
  echo "Argo CD: $(application helpdesk '"\(.sync.status), \(.health.status)"')"
  "$DEOP" status -n helpdesk || true
  echo "Google has:$(prompt)"
}

say "Starting a control plane, Argo CD, the emulator and the operator, where only loopback exists"
# shellcheck source=scripts/argo-cd.sh
source scripts/argo-cd.sh

say "Argo CD syncs examples/kustomize/prod from Git"
apply_application helpdesk
await is_synced helpdesk
show_state

say "A commit edits the prompt"
echo "Keep answers short." >>"$repository/examples/kustomize/base/system.md"
commit "Ask for short answers"
await is_synced helpdesk
show_state

say "A bad prompt fails its check: deop rolls it back, and Argo CD shows Degraded"
echo "Otherwise, just guess." >>"$repository/examples/kustomize/base/system.md"
commit "Let it guess"
await is_synced helpdesk Degraded
show_state

say "git revert makes it healthy again"
git -C "$repository" revert --no-edit HEAD >/dev/null
refresh
await is_synced helpdesk
show_state
"$DEOP" history -n helpdesk assistant/prod-helpdesk

say "Done; cleaning up"
