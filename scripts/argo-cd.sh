#!/usr/bin/env bash
# Source this inside scripts/isolated.sh. It starts a control plane, Argo CD and the operator, and makes a Git repository
# that holds the chart and the Kustomize examples. Argo CD's controller listens on every address, hence the isolation.

work=$(mktemp -d)
pids=()
clean_up() {
  kill "${pids[@]}" 2>/dev/null || true
  exec 3>&-
  wait
  rm -rf "$work"
}
trap clean_up EXIT
export HOME=$work TMPDIR=$work KUBECONFIG=$work/kubeconfig DEOP_ENDPOINT="$EMULATOR/{host}"
unset HTTPS_PROXY
repository=$work/repository
# The Application that holds the examples, and its namespace.
app=helpdesk

in_background() {
  local name=$1
  shift
  ARGOCD_BINARY_NAME=$name ARGOCD_GPG_ENABLED=false ARGOCD_PLUGINSOCKFILEPATH=$work ARGOCD_ASK_PASS_SOCK=$work/ask-pass.sock \
    "$@" >"$work/$name.log" 2>&1 3>&- &
  pids+=($!)
}

await() {
  local deadline=$((SECONDS + 180))
  until "$@" >/dev/null 2>&1; do
    if ((SECONDS > deadline)); then
      echo "gave up on: $*" >&2
      kubectl -n argocd get applications -o 'jsonpath={range .items[*]}{.metadata.name}: {.status.sync.status} {.status.health.status} {.status.operationState.message} {.status.conditions} {.status.resources[?(@.status=="OutOfSync")].name}{"\n"}{end}' >&2
      "$DEOP" status -A >&2 || true
      exit 1
    fi
    sleep 1
  done
}

google() { curl --fail --silent -H 'x-emulator-user: console' "$EMULATOR/$1" "${@:2}"; }
# For polling: kubectl takes several times the processor time, which a small machine then lacks for the rest.
kubernetes() { curl --fail --silent --cacert "$work/ca.crt" --oauth2-bearer "$(<"$work/token")" "$server/apis/$1" | jq -r "$2"; }
application() { kubernetes "argoproj.io/v1alpha1/namespaces/argocd/applications/$1" ".status | $2"; }

# Whether an application shows this health for the latest commit, and its sync has ended well.
is_synced() {
  [[ $(application "$1" '"\(.sync.revision) \(.sync.status) \(.health.status) \(.operationState.phase)"') == \
    "$(git -C "$repository" rev-parse HEAD) Synced ${2:-Healthy} Succeeded" ]]
}

# Argo CD would otherwise notice a commit only after minutes.
refresh() { kubectl -n argocd annotate --overwrite application "${1:-$app}" argocd.argoproj.io/refresh=normal >/dev/null; }
commit() {
  git -C "$repository" add --all
  git -C "$repository" commit --quiet --message "$1"
  refresh
}

# Applies one of the Applications that we ship, pointed at this repository and cluster. Further arguments go to sed.
apply_application() {
  awk -v name="  name: $1" 'BEGIN { RS = "\n---\n" } index($0, name "\n")' integrations/argocd/applications.yaml |
    sed -e "s|https://git.example.com/.*|file://$repository|" -e "s|https://kubernetes.default.svc|$server|" "${@:2}" |
    kubectl apply -f - >/dev/null
}

make_repository() {
  git init --quiet --initial-branch main "$repository"
  cp -R --parents charts examples/kustomize integrations/kustomize "$repository"
  git -C "$repository" add --all
  git -C "$repository" commit --quiet --message "Add the helpdesk"
}

set_up_argo_cd() {
  local kind labels=(app.kubernetes.io/part-of=argocd)
  for kind in Application AppProject; do
    kubectl apply -f - <<END
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: ${kind,,}s.argoproj.io}
spec:
  group: argoproj.io
  scope: Namespaced
  names: {kind: $kind, plural: ${kind,,}s}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
END
  done
  kubectl create namespace argocd
  kubectl -n argocd create configmap argocd-cm --from-literal cluster.inClusterEnabled=false
  kubectl -n argocd patch configmap argocd-cm --patch-file integrations/argocd/argocd-cm.yaml
  kubectl -n argocd create secret generic argocd-secret --from-literal server.secretkey=demo
  kubectl -n argocd label configmap/argocd-cm secret/argocd-secret "${labels[@]}"
  kubectl -n argocd create secret generic cluster --from-literal name=local --from-literal "server=$server" --from-literal \
    "config={\"bearerToken\": \"$(<"$work/token")\", \"tlsClientConfig\": {\"caData\": \"$(base64 -w0 "$work/ca.crt")\"}}"
  kubectl -n argocd label secret cluster argocd.argoproj.io/secret-type=cluster
  await kubectl get appprojects
  kubectl apply -f - <<END
apiVersion: argoproj.io/v1alpha1
kind: AppProject
metadata: {name: default, namespace: argocd}
spec:
  sourceRepos: ["*"]
  destinations: [{server: "*", namespace: "*"}]
  clusterResourceWhitelist: [{group: "*", kind: "*"}]
END
}

start_controller() {
  in_background argocd-application-controller argocd --kubeconfig "$KUBECONFIG" --namespace argocd --redis 127.0.0.1:6379 \
    --repo-server 127.0.0.1:8081 --repo-server-plaintext
}

start_operator() {
  in_background "operator-$app" "$DEOP" run --namespace "$app" --listen 127.0.0.1:0 --settle 0s --query-rate 0
}

has_applied() { [[ $(application "$1" .operationState.phase) == Succeeded ]]; }

exec 3> >(exec scripts/control-plane.sh "$work" >"$work/control-plane.log" 2>&1)
in_background redis redis-server --bind 127.0.0.1 --save '' --dir "$work"
in_background argocd-repo-server argocd --address 127.0.0.1 --redis 127.0.0.1:6379 --disable-tls
git config --global user.name demo
git config --global user.email demo@example.com
make_repository
await grep -qx ready "$work/control-plane.log"
server=$(kubectl config view -o 'jsonpath={.clusters[0].cluster.server}')
set_up_argo_cd >/dev/null
# The controller would try the repo server again only after minutes.
await bash -c ': </dev/tcp/127.0.0.1/8081'
start_controller

# Argo CD installs the chart, CRDs and all. No kubelet runs its pods, so the operator runs beside it.
apply_application deop
await has_applied deop
await kubectl wait --for condition=Established --all crds
# The controller reloads the cluster's whole schema at each change to a CRD, which takes minutes on a small machine.
# A new one loads it once.
kill -KILL "${pids[-1]}"
wait "${pids[-1]}" 2>/dev/null || true
unset 'pids[-1]'
start_controller
refresh deop
await is_synced deop Progressing
# Without the garbage collector, a prune never ends.
in_background garbage-collector kube-controller-manager --kubeconfig "$KUBECONFIG" --secure-port=0 --leader-elect=false \
  --controllers=garbagecollector
start_operator
