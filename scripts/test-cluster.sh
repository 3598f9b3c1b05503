#!/usr/bin/env bash
# Runs the chart in real pods, in the cluster that KUBECONFIG names, with the emulator in a pod beside it.
# DEOP_LOAD_IMAGE is a command that reads an image archive from its input, and gives it to the nodes.
set -euo pipefail
cd "$(dirname "$0")/.."

PATH=$(scripts/tools.sh all):$PATH
images=${DEOP_IMAGES:-target/images}
namespace=deop-test
fail() {
  echo "test-cluster.sh: $*" >&2
  exit 1
}
crds() { kubectl get crds -o name | sed -n '/\.deop\.dev$/p'; }

[[ -n ${KUBECONFIG:-} ]] || fail "set KUBECONFIG to a scratch cluster"
existing=$(crds)
[[ -z $existing ]] || fail "this cluster has deop's CRDs, which the test would replace and delete. Use a scratch cluster."
[[ -n ${DEOP_IMAGES:-} ]] || scripts/cluster-images.sh "$images"
for image in emulator old new; do
  bash -c "${DEOP_LOAD_IMAGE:-kind load image-archive /dev/stdin}" <"$images/$image.tar"
done

kubectl create namespace "$namespace"
work=$(mktemp -d)
export HELM_NAMESPACE=$namespace
kubectl() { command kubectl --namespace "$namespace" "$@"; }
finish() {
  if (($?)); then
    kubectl get pods || true
    kubectl get deop || true
    kubectl get events --field-selector type=Warning || true
    kubectl logs -l app.kubernetes.io/name=deop --tail 30 || true
    echo "The namespace $namespace and the CRDs are left for you to look at." >&2
  fi
  rm -rf "$work"
}
trap finish EXIT

await() {
  local deadline=$((SECONDS + 300))
  until "$@"; do
    ((SECONDS < deadline)) || fail "gave up on: $*"
    sleep 2
  done
}
google() { kubectl get --raw "/api/v1/namespaces/$namespace/services/https:google:443/proxy/$1"; }
count_calls() { google emulator/log | grep -v '/sessions/\|:stream' | grep -c "\"method\":\"$1\""; }
writes() { count_calls '\(POST\|PATCH\|PUT\|DELETE\)'; }
has_read_since() { (($(count_calls GET) >= $1 + 4)); }
leader() { kubectl get lease deop -o 'jsonpath={.spec.holderIdentity}' | cut -d _ -f 1; }
is_led_by_another() { [[ $(leader) == deop-* && $(leader) != "$1" ]]; }
has_pods() { (($(kubectl get pods -l app.kubernetes.io/name=deop -o name | wc -l) == $1)); }
assert_no_restarts() {
  [[ $(kubectl get pods -o 'jsonpath={..restartCount}') != *[1-9]* ]] || fail "a container restarted"
}

# The token keeps the operator from looking for credentials of its own.
install_operator() {
  helm upgrade --install deop "$1" --wait --timeout 10m --reset-values -f - >/dev/null <<END
image: {repository: localhost/deop, tag: $2, pullPolicy: Never}
interval: 10s
google: {endpoint: 'https://google.$namespace.svc/{host}'}
extraArgs: [--token-file=/test/token]
extraEnv: [{name: SSL_CERT_FILE, value: /test/ca.crt}]
extraVolumes: [{name: test, secret: {secretName: google, items: [{key: token, path: token}, {key: ca.crt, path: ca.crt}]}}]
extraVolumeMounts: [{name: test, mountPath: /test}]
END
  await has_pods 2
}
install_app() {
  helm upgrade --install handbook charts/deop-app --wait --timeout 10m -f - >/dev/null <<END
project: acme-new
stores: {hr: {files: 'gs://acme-handbook/hr/*'}, it: {files: 'gs://acme-handbook/it/*'}}
prompt: $1
checks: [{name: leave, query: 'How many days of leave do I get?', expect: {contains: [28 days], cites: [leave]}}]
END
}
has_prompt() {
  local engine=v1alpha/projects/acme-new/locations/global/collections/default_collection/engines/handbook
  [[ $(google "$engine/assistants/default_assistant") == *"$1"* ]]
}

echo "The emulator starts behind TLS, in a namespace that admits only restricted pods"
kubectl label namespace "$namespace" pod-security.kubernetes.io/enforce=restricted
new_key=(req -x509 -newkey rsa:2048 -nodes -days 1)
openssl "${new_key[@]}" -keyout "$work/ca.key" -out "$work/ca.crt" -subj /CN=deop-test-ca 2>/dev/null
openssl "${new_key[@]}" -keyout "$work/tls.key" -out "$work/tls.crt" -subj /CN=google -CA "$work/ca.crt" -CAkey "$work/ca.key" \
  -addext basicConstraints=CA:FALSE -addext "subjectAltName=DNS:google.$namespace.svc" 2>/dev/null
kubectl create secret generic google --from-file "$work/ca.crt,$work/tls.crt,$work/tls.key" --from-literal token=emulated
kubectl apply -f tests/emulator-pod.yaml
kubectl rollout status deployment/google --timeout 5m

echo "The last release makes an app"
install_operator "$images/old/charts/deop" old
# That release sent no industryVertical of its own, and the emulator now wants one.
sed 's/^  appType:.*/&\n  industryVertical: GENERIC/' "$images/old/examples/helpdesk.yaml" | kubectl apply -f -
kubectl wait --for condition=Ready --timeout 5m searchengine/intranet assistant/helpdesk

echo "An upgrade writes nothing to Google"
before=$(writes) old_leader=$(leader)
install_operator charts/deop new
await is_led_by_another "$old_leader"
await has_read_since "$(count_calls GET)"
kubectl wait --for condition=Ready --timeout 5m searchengine/intranet assistant/helpdesk
(($(writes) == before)) || fail "the upgrade wrote to Google"

echo "A new app imports its documents, passes its check and is Ready"
install_app "Answer from the handbook."
await has_prompt "from the handbook"
kubectl wait --for condition=Ready --timeout 5m deop --all
assert_no_restarts

echo "The standby takes over when the leader's pod is deleted"
old_leader=$(leader)
kubectl delete pod "$old_leader"
await is_led_by_another "$old_leader"
install_app "Be brief."
await has_prompt "Be brief."
kubectl rollout status deployment/deop --timeout 5m
assert_no_restarts

echo "An uninstall leaves the app in Google, and the CRDs"
helm uninstall handbook --wait --timeout 5m
kubectl delete deop --all --timeout 5m
helm uninstall deop --wait --timeout 5m >/dev/null
await has_pods 0
has_prompt "Be brief." || fail "the app is gone"
[[ -n $(crds) ]] || fail "the CRDs are gone"

kubectl delete namespace "$namespace" --timeout 5m
mapfile -t installed < <(crds)
command kubectl delete "${installed[@]}" >/dev/null
echo "The chart works in real pods."
