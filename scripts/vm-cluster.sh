#!/usr/bin/env bash
# Runs a command against a cluster with a real kubelet, on a Debian machine that has no Docker. It needs root,
# micromamba, and the packages qemu-system-x86, mmdebstrap and socat.
#   vm-cluster.sh make test-cluster
# A kubelet changes kernel settings, so the node is a virtual machine. The control plane runs outside it, which is
# much faster. Both are in a network namespace that has nothing else.
set -euo pipefail
cd "$(dirname "$0")/.."

node_files=${DEOP_TOOLS_DIR:-${XDG_CACHE_HOME:-$HOME/.cache}/deop}/node
host=192.168.77.1 node=192.168.77.2 pods=10.244.0.0/24

if [[ -z ${IS_ISOLATED:-} ]]; then
  PATH=$(scripts/tools.sh all):$PATH
  if [[ ! -e $node_files/done ]]; then
    rm -rf "$node_files"
    mkdir -p "$node_files"
    mmdebstrap --variant=essential bookworm "$node_files/root" \
      --include=linux-image-cloud-amd64,containerd,containernetworking-plugins,iptables,conntrack,iproute2,mount,socat,busybox-static
    micromamba create --yes --quiet --prefix "$node_files/dns" --override-channels --channel conda-forge coredns
    touch "$node_files/done"
  fi
  # Nothing can be downloaded from inside.
  scripts/cluster-images.sh "${DEOP_IMAGES:=$PWD/target/images}"
  DEOP_IMAGES=$DEOP_IMAGES IS_ISOLATED=1 exec unshare --net "$0" "$@"
fi

work=$(mktemp -d)
pids=()
clean_up() {
  local status=$?
  kill "${pids[@]}" 2>/dev/null || true
  exec 3>&-
  wait
  ((status == 0)) || grep -av '^I[0-9]\|level=info' "$work/node.log" | tail -n 20 >&2
  rm -rf "$work"
}
trap clean_up EXIT
export KUBECONFIG=$work/kubeconfig

in_background() {
  "${@:2}" </dev/null >"$work/$1.log" 2>&1 3>&- &
  pids+=($!)
}

start_control_plane() {
  exec 3> >(exec scripts/control-plane.sh "$work" >"$work/control-plane.log" 2>&1)
  until grep -qsx ready "$work/control-plane.log"; do sleep 0.5; done
  server=$(kubectl config view -o 'jsonpath={.clusters[0].cluster.server}')
  in_background api socat "TCP-LISTEN:6443,bind=$host,fork,nodelay" "TCP:${server#https://},nodelay"
  local alone=(--kubeconfig "$KUBECONFIG" --secure-port=0 --leader-elect=false)
  in_background scheduler kube-scheduler "${alone[@]}"
  in_background controllers kube-controller-manager "${alone[@]}" --root-ca-file "$work/ca.crt" \
    --controllers=deployment,replicaset,endpoint,endpointslice,root-ca-cert-publisher,nodelifecycle,garbagecollector
  printf '.:53 {\n bind %s\n kubernetes cluster.local {\n  kubeconfig %s local\n }\n}\n' "$host" "$KUBECONFIG" >"$work/Corefile"
  in_background dns "$node_files/dns/bin/coredns" -conf "$work/Corefile"
  kubectl apply -f - <<END
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: api, namespace: default, labels: {kubernetes.io/service-name: kubernetes}}
addressType: IPv4
endpoints: [{addresses: [$host]}]
ports: [{name: https, port: 6443}]
END
}

make_disk() {
  local root=$work/root
  cp -a "$node_files/root" "$root"
  cp -L "$(type -P kubelet)" "$(type -P kube-proxy)" "$root/usr/bin"
  cp "$work/ca.crt" "$root"
  sed "s|\"$server\"|https://$host:6443, tls-server-name: 10.0.0.1|; s|$work||" "$KUBECONFIG" >"$root/kubeconfig"
  mkdir -p "$root/etc/cni/net.d" "$work/pause"
  cat >"$root/etc/cni/net.d/pods.conf" <<END
{"cniVersion": "0.4.0", "name": "pods", "type": "ptp", "ipam": {"type": "host-local", "subnet": "$pods", "routes": [{"dst": "0.0.0.0/0"}]}}
END
  cat >"$root/etc/containerd/config.toml" <<END
version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "localhost/pause:1"
cni.bin_dir = "/usr/lib/cni"
END
  cat >"$root/kubelet.yaml" <<END
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
clusterDNS: [$host]
clusterDomain: cluster.local
resolvConf: ""
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
END
  cp "$root/bin/busybox" "$work/pause"
  printf 'FROM scratch\nCOPY busybox /\nENTRYPOINT ["/busybox", "sleep", "inf"]\n' >"$work/pause/Dockerfile"
  buildah bud --quiet --signature-policy "$policy" --tag localhost/pause:1 "$work/pause"
  buildah push --quiet --signature-policy "$policy" localhost/pause:1 "docker-archive:$root/pause.tar:localhost/pause:1"
  cat >"$root/init" <<END
#!/bin/bash
export PATH=/usr/sbin:/usr/bin
mount -t cgroup2 none /sys/fs/cgroup
mount --make-rshared /
modprobe nf_conntrack
ip link set lo up && ip address add $node/24 dev eth0 && ip link set eth0 up && ip route add default via $host
containerd --log-level warn &
until ctr -n k8s.io images import /pause.tar; do sleep 2; done
socat -t 600 TCP-LISTEN:5000,fork EXEC:'ctr -n k8s.io images import -' &
kube-proxy --kubeconfig /kubeconfig --hostname-override $node &
kubelet --kubeconfig /kubeconfig --hostname-override $node --config /kubelet.yaml
END
  chmod +x "$root/init"
  mkfs.ext4 -q -d "$root" "$work/disk" 8G
  rm -rf "$root"
}

ip link set lo up
ip tuntap add node mode tap
ip address add "$host/24" dev node
ip link set node up
ip route add "$pods" via "$node"
# shellcheck source=scripts/buildah.sh
source scripts/buildah.sh
start_control_plane >/dev/null
make_disk >/dev/null
in_background node qemu-system-x86_64 -accel tcg -smp 2 -m 4G -nographic -no-reboot \
  -kernel "$node_files"/root/boot/vmlinuz-* -initrd "$node_files"/root/boot/initrd.img-* \
  -append 'root=/dev/vda rw init=/init console=ttyS0 panic=-1 mitigations=off net.ifnames=0 quiet' \
  -drive "file=$work/disk,format=raw,if=virtio,cache=unsafe" -nic tap,ifname=node,script=no,downscript=no,model=virtio
kubectl wait --for create --timeout 5m "node/$node"
kubectl wait --for condition=Ready --timeout 5m "node/$node"
DEOP_LOAD_IMAGE="socat -t 600 - TCP:$node:5000" "$@" 3>&-
