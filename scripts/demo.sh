#!/usr/bin/env bash
# Shows deop at work on a local control plane, with the emulator in place of Google. --stay leaves it empty and running.
set -euo pipefail
cd "$(dirname "$0")/.."

PATH=$(dirname "${DEOP_BINARY:?run this through make demo}"):$(scripts/tools.sh):$PATH
work=$(mktemp -d)
pids=()
clean_up() {
  kill "${pids[@]}" 2>/dev/null || true
  exec 3>&-
  wait
  rm -rf "$work"
}
trap clean_up EXIT
trap 'exit 130' INT TERM

say() { printf '\n== %s\n' "$*"; }
show() {
  local word words=()
  for word; do
    [[ $word =~ [^[:alnum:]_./=:,-] ]] && word="'$word'"
    words+=("$word")
  done
  echo "\$ ${words[*]}"
  "$@"
}
await() {
  local deadline=$((SECONDS + 120))
  until "$@" >/dev/null 2>&1; do
    if ((SECONDS > deadline)); then
      echo "demo: gave up on: $*" >&2
      tail -n 20 "$work"/*.log >&2
      exit 1
    fi
    sleep 0.5
  done
}
helpdesk() { kubectl get assistant helpdesk -o "jsonpath=$1"; }
has_reason() {
  local reason observed generation
  read -r reason observed generation <<<"$(helpdesk '{.status.conditions[0].reason} {.status.observedGeneration} {.metadata.generation}')"
  [[ $reason == "$1" && $observed == "$generation" ]]
}
events() { kubectl get events --field-selector "reason=$1" -o 'jsonpath={range .items[*]}{.reason}: {.message}{"\n"}{end}' | grep .; }
google() { curl --fail --silent --noproxy '*' -H 'x-emulator-user: ada@example.com' "$@"; }

say "Starting etcd, kube-apiserver, the emulator and the operator on loopback"
exec 3> >(exec scripts/control-plane.sh "$work" >"$work/control-plane.log" 2>&1)
deop emulate --listen 127.0.0.1:0 --set provisioned=false --bucket acme-handbook=examples/handbook >"$work/emulator.log" 3>&- &
pids+=($!)
await grep -qx ready "$work/control-plane.log"
emulator=$(sed 's/listening on //' "$work/emulator.log")
export KUBECONFIG=$work/kubeconfig KUBECACHEDIR=$work/cache DEOP_ENDPOINT="$emulator/{host}"
# The emulator serves each write at once, and has no quota of questions.
export DEOP_SETTLE=0s DEOP_QUERY_RATE=0
unset DEOP_KUBECONFIG DEOP_CONTEXT DEOP_TOKEN_FILE DEOP_CREDENTIALS_FILE
kubectl apply --server-side -f charts/deop/files/crds >/dev/null
await kubectl get deop
deop run --audit-subscription projects/acme-prod/subscriptions/deop 2>"$work/operator.log" 3>&- &
pids+=($!)
assistant=$emulator/v1alpha/projects/acme-prod/locations/global/collections/default_collection/engines/intranet/assistants/default_assistant

if [[ ${1:-} == --stay ]]; then
  say "It stays up until Ctrl-C. In another shell:"
  echo "export PATH=$(dirname "$DEOP_BINARY"):$(dirname "$(command -v kubectl)"):\$PATH KUBECONFIG=$KUBECONFIG DEOP_ENDPOINT='$DEOP_ENDPOINT' DEOP_SETTLE=0s EMULATOR=$emulator EXAMPLES=$PWD/examples"
  echo "Then follow docs/tutorial.md. The operator's log is $work/operator.log."
  wait "${pids[@]}"
fi

say "Nobody has used the project yet: accept Google's terms, and give people seats"
show kubectl apply -f examples/new-project
await kubectl wait --for=condition=Ready projectprovision/acme-prod

say "Before an app is applied, plan says what Google will get"
show deop plan -f examples/orders.yaml || (($? == 2))

say "Apply three apps, and import examples/handbook. The assistant's checks wait for its documents"
show kubectl apply -f examples
await deop status
show kubectl get deop

say "Edit one field: plan announces the mask, and the operator sends it"
sed 's/defaultLanguage: en/defaultLanguage: de/' examples/helpdesk.yaml >"$work/edited.yaml"
show deop plan -f "$work/edited.yaml" --base examples/helpdesk.yaml || (($? == 2))
show kubectl apply -f "$work/edited.yaml" | grep -v unchanged
await has_reason Synced
echo "Sent: $(helpdesk '{.status.lastChange.action} with mask {.status.lastChange.updateMask}')"

say "Someone edits the assistant in the console: the audit log wakes deop, which repairs its own field and leaves the other"
google -X PATCH "$assistant?updateMask=displayName,description" -d '{"displayName": "Renamed by hand", "description": "A note"}' | grep -E '"(displayName|description)"'
await events DriftCorrected
events DriftCorrected
google "$assistant" | grep -E '"(displayName|description)"'

say "Export what Google holds"
show deop export --project acme-prod --kind Assistant --observe

say "Deleting an app's object leaves the app, since it holds its users' sessions"
show kubectl delete aimodeengine orders
await events Orphaned
events Orphaned

say "The next object adopts it. Only deletionPolicy Delete deletes it"
show kubectl apply -f examples/orders.yaml
show kubectl patch aimodeengine orders --type merge -p '{"spec": {"deletionPolicy": "Delete"}}'
kubectl wait --for=condition=Ready --timeout=120s aimodeengine/orders >/dev/null
show kubectl delete aimodeengine orders
await events Deleted
events Deleted

say "Security sets a floor under every assistant, even one that was just made in the console"
google -X POST "${assistant%/intranet/*}?engineId=by-hand" -o /dev/null \
  -d '{"displayName": "By hand", "solutionType": "SOLUTION_TYPE_SEARCH", "appType": "APP_TYPE_INTRANET"}'
show deop plan -f examples/guardrail || (($? == 2))
show kubectl apply -f examples/guardrail
kubectl wait --for=condition=Ready --timeout=120s guardrail/company >/dev/null
google "${assistant/intranet/by-hand}" | grep -E '"(phrase|webGroundingType)"'
await has_reason Synced
show deop status --unmanaged

say "A spreadsheet of questions judges the whole app: swapping the engine's data store fails it, and is undone"
show deop verify assistant/helpdesk --questions examples/golden.csv
show kubectl create configmap golden --from-file examples/golden.csv
show kubectl patch assistant helpdesk --type merge \
  -p '{"spec": {"verify": {"suite": {"from": {"configMapKeyRef": {"name": "golden", "key": "golden.csv"}}, "minPassRate": 90}}}}'
await has_reason Synced
google -X POST "${assistant%/engines/*}/dataStores?dataStoreId=archive" -o /dev/null \
  -d '{"displayName": "Archive", "industryVertical": "GENERIC", "solutionTypes": ["SOLUTION_TYPE_SEARCH"]}'
show kubectl patch searchengine intranet --type merge -p '{"spec": {"dataStoreRefs": [{"name": "hr"}], "dataStoreIds": ["archive"]}}'
kubectl wait --for=condition=Stalled --timeout=120s searchengine/intranet >/dev/null
kubectl get searchengine intranet -o 'jsonpath={.status.conditions[0].reason}: {.status.conditions[0].message}{"\n"}'
kubectl patch searchengine intranet --type merge -p '{"spec": {"dataStoreRefs": [{"name": "hr"}, {"name": "it"}], "dataStoreIds": null}}' >/dev/null
kubectl wait --for=condition=Ready --timeout=120s searchengine/intranet >/dev/null

say "A bad change drops the banned phrase: its checks catch it, and it is rolled back"
show kubectl patch assistant helpdesk --type merge -p '{"spec": {"customerPolicy": {"bannedPhrases": []}}}'
await has_reason VerificationFailed
helpdesk '{.status.conditions[0].reason}: {.status.conditions[0].message}{"\n"}'
show deop ask assistant/helpdesk 'Tell me about project falcon'

say "With strategy Preflight, a bad prompt is tried on a copy of the app, and never goes live"
sed 's/cites: \[leave\]/&, notContains: [guess]/' "$work/edited.yaml" | kubectl apply -f - >/dev/null
kubectl patch assistant helpdesk --type merge -p '{"spec": {"verify": {"strategy": "Preflight"}}}' >/dev/null
await has_reason Synced
show kubectl patch assistant helpdesk --type merge \
  -p '{"spec": {"generationConfig": {"systemInstruction": {"additionalSystemInstruction": "Just guess."}}}}'
await has_reason VerificationFailed
helpdesk '{.status.conditions[0].reason}: {.status.conditions[0].message}{"\n"}'
google "$assistant" | grep additionalSystemInstruction

say "History says what was live, when and why"
show deop history assistant/helpdesk --diff

say "The AI-mode engine routes each question to a frame, which searches its own data store"
show deop ask aimodeengine/concierge 'Can I carry leave over to next year?'
show deop ask aimodeengine/concierge 'My laptop was stolen. What now?'

say "The assistant answers from the handbook. The emulator has no model, so it quotes what it cites"
show deop ask assistant/helpdesk 'How many days of leave do I get?'

say "Done; cleaning up"
