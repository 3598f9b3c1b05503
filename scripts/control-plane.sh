#!/usr/bin/env bash
# Runs etcd and kube-apiserver on loopback, with their files in a new folder DIR, until standard input closes.
#   control-plane.sh DIR
# It prints "ready" once DIR/kubeconfig works. The line "restart" kills the API server and starts it again.
# For speed it does without fsync, fair queuing and the like, unless FOR_BENCHMARK is set.
set -euo pipefail

script=$(cd "$(dirname "$0")" && pwd)/${0##*/}
mkdir -p "$1"
cd "$1"
pids=()
trap 'kill -9 "${pids[@]}" "${api_server:-}" 2>/dev/null; wait 2>/dev/null; rm -rf "$PWD/etcd"' EXIT

etcd_shortcuts=(--unsafe-no-fsync --backend-batch-interval=1s)
api_shortcuts=(--enable-priority-and-fairness=false --etcd-count-metric-poll-period=0
  '--feature-gates=APIServerIdentity=false,APIResponseCompression=false')
[[ -z ${FOR_BENCHMARK:-} ]] || etcd_shortcuts=() api_shortcuts=()

# Below the range that the kernel hands out, so that no outgoing connection takes one meanwhile.
free_port() {
  local port
  while port=$((10000 + RANDOM % 20000)) && (: <"/dev/tcp/127.0.0.1/$port") 2>/dev/null; do :; done
  echo "$port"
}

make_credentials() {
  local new_key=(-newkey ec -pkeyopt ec_paramgen_curve:P-256 -pkeyopt ec_param_enc:named_curve -nodes)
  openssl req -x509 "${new_key[@]}" -keyout ca.key -out ca.crt -subj /CN=deop-test-ca -days 30
  openssl req "${new_key[@]}" -keyout server.key -out server.csr -subj /CN=kube-apiserver
  # A pod reaches the API server at the first address of the services' range.
  printf 'basicConstraints=CA:FALSE\nsubjectAltName=IP:127.0.0.1,IP:10.0.0.1\n' >server.ext
  openssl x509 -req -in server.csr -CA ca.crt -CAkey ca.key -CAcreateserial -extfile server.ext -out server.crt -days 30
  openssl rand -hex 16 >token
  echo "$(cat token),admin,admin,system:masters" >tokens.csv
}

start_api_server() {
  # This etcd can't stream lists, so the WatchList gate is off.
  kube-apiserver --etcd-servers="http://127.0.0.1:$etcd_port" \
    --bind-address=127.0.0.1 --advertise-address=127.0.0.1 --secure-port="$api_port" \
    --endpoint-reconciler-type=none --feature-gates=WatchList=false --service-cluster-ip-range=10.0.0.0/24 \
    --tls-cert-file=server.crt --tls-private-key-file=server.key \
    --token-auth-file=tokens.csv --authorization-mode=RBAC "${api_shortcuts[@]}" \
    --service-account-issuer=https://kubernetes.default.svc \
    --service-account-key-file=server.crt --service-account-signing-key-file=server.key \
    </dev/null >>kube-apiserver.log 2>&1 &
  api_server=$!
  local deadline=$((SECONDS + 120))
  until curl --fail --silent --noproxy '*' --cacert ca.crt "https://127.0.0.1:$api_port/readyz" >/dev/null; do
    if ! kill -0 "$api_server" 2>/dev/null || ((SECONDS > deadline)); then
      return 1
    fi
    sleep 0.5
  done
}

give_up() {
  tail -n 20 etcd.log kube-apiserver.log >&2
  exit 1
}

(umask 077 && make_credentials) >openssl.log 2>&1 || { cat openssl.log >&2 && exit 1; }
etcd_port=$(free_port) peer_port=$(free_port) api_port=$(free_port)
(umask 077 && cat >kubeconfig) <<END
apiVersion: v1
kind: Config
current-context: local
clusters: [{name: local, cluster: {server: "https://127.0.0.1:$api_port", certificate-authority: "$PWD/ca.crt"}}]
users: [{name: admin, user: {token: "$(cat token)"}}]
contexts: [{name: local, context: {cluster: local, user: admin}}]
END

ETCD_UNSUPPORTED_ARCH=$(uname -m | sed 's/aarch64/arm64/') etcd --data-dir etcd "${etcd_shortcuts[@]}" \
  --listen-client-urls "http://127.0.0.1:$etcd_port" --advertise-client-urls "http://127.0.0.1:$etcd_port" \
  --listen-peer-urls "http://127.0.0.1:$peer_port" </dev/null >etcd.log 2>&1 &
pids+=($!)
if ! start_api_server; then
  # Another control plane may have picked the same port at the same moment.
  grep -q 'address already in use' etcd.log kube-apiserver.log || give_up
  kill -9 "${pids[@]}" "$api_server" 2>/dev/null || true
  wait 2>/dev/null
  rm -rf etcd kube-apiserver.log
  exec "$script" "$PWD"
fi
if command -v kube-controller-manager >/dev/null; then
  kube-controller-manager --kubeconfig kubeconfig --secure-port=0 --leader-elect=false \
    --controllers=namespace,clusterrole-aggregation,serviceaccount </dev/null >kube-controller-manager.log 2>&1 &
  pids+=($!)
fi
echo ready

while read -r order; do
  if [[ $order == restart ]]; then
    kill -9 "$api_server"
    wait "$api_server" 2>/dev/null || true
    start_api_server || give_up
    echo ready
  fi
done
