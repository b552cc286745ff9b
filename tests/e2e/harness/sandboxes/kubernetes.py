"""Kubernetes: our manifests, an API server to judge them, and a node in a guest to run them."""

import json
import shutil
import subprocess

import yaml
from guests.kernels import busybox
from guests.programs import NATIVE

from harness import conda
from harness.paths import TREE
from harness.sandboxes.containers import fill_image
from harness.waiting import comes_true

VARIANTS = ("privileged", "capabilities")
CHART = TREE / "deploy/helm/hostprof"
NODE_NAME = "node-1"
NODE_PATIENCE_S = 900

CONTAINERD = """
version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "localhost/pause:test"
"""
KUBELET = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration",
    "containerRuntimeEndpoint": "unix:///run/containerd/containerd.sock",
    "staticPodPath": "/etc/pods", "cgroupDriver": "cgroupfs", "resolvConf": "",
    "enableServer": False, "address": "127.0.0.1", "readOnlyPort": 10255,
    "authentication": {"webhook": {"enabled": False}}, "authorization": {"mode": "AlwaysAllow"},
    "localStorageCapacityIsolation": False, "makeIPTablesUtilChains": False,
    "runtimeRequestTimeout": "10m",
}
# The guest has no network card. A node needs an address all the same.
START_NODE = f"""
    mkdir -p /disk /var /etc/pods
    until [ -e /dev/nvme0n1 ]; do sleep 0.1; done
    mount -t ext4 /dev/nvme0n1 /disk
    cp -a /disk/root/. /
    mount -o bind /disk/var /var
    mount --make-rshared /
    hostname {NODE_NAME}
    echo 127.0.0.1 localhost >/etc/hosts
    echo root:x:0:0::/:/bin/sh >/etc/passwd
    touch /etc/resolv.conf
    ip link set lo up
    ip address add 192.0.2.1/32 dev lo
    export PATH=/disk/bin:$PATH
    containerd --config /disk/containerd.toml >/var/log/containerd 2>&1 &
    until [ -e /run/containerd/containerd.sock ]; do sleep 0.2; done
    ctr --timeout 0 --connect-timeout 2m --namespace k8s.io images import /disk/images.tar
    kubelet --config /disk/kubelet.json --node-ip 192.0.2.1 >/var/log/kubelet 2>&1 &"""


def program(name):
    packages = [f"kubernetes-{part}=1.34" for part in ("node", "server", "client")]
    return conda.environment(*packages, "etcd") / "bin" / name


def manifests(variant):
    return subprocess.check_output(
        [program("kubectl"), "kustomize", TREE / "deploy/kubernetes" / variant], text=True)


def helm():
    return conda.environment("kubernetes-helm") / "bin/helm"


def render_chart(values):
    return subprocess.run([helm(), "template", "hostprof", CHART, "--namespace=hostprof",
                           "--values=-"], input=json.dumps(values), capture_output=True, text=True)


def object_in(text, kind):
    found, = (document for document in yaml.safe_load_all(text) if document["kind"] == kind)
    return found


def pod_of_daemon_set(name, text):
    """What the DaemonSet's controller would make of it."""
    daemon_set = object_in(text, "DaemonSet")
    return pod(daemon_set["metadata"]["namespace"], name, daemon_set["spec"]["template"]["spec"])


def pod(namespace, name, spec):
    """On the node's network, since there is no CNI plugin."""
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"namespace": namespace, "name": name},
            "spec": {**spec, "hostNetwork": True}}


def make_disk(folder, podman, containerd, images):
    files = folder / "disk"
    for inside in ("bin", "var/log"):
        (files / inside).mkdir(parents=True)
    programs = [program("kubelet"), shutil.which("runc"),
                *(containerd / name for name in ("containerd", "containerd-shim-runc-v2", "ctr"))]
    fill_image(files / "root", {f"/bin/{str(path).rpartition('/')[2]}": path for path in programs})
    (files / "root/bin").rename(files / "bin")
    pause = podman.image_of("pause", busybox(NATIVE), "sleep", "1d")
    podman("save", "--multi-image-archive", "--output", files / "images.tar", pause, *images)
    (files / "containerd.toml").write_text(CONTAINERD)
    (files / "kubelet.json").write_text(json.dumps(KUBELET))
    subprocess.run(["mke2fs", "-q", "-t", "ext4", "-d", files, folder / "disk.raw", "2G"],
                   check=True)
    shutil.rmtree(files)
    return folder / "disk.raw"


class Node:
    """A kubelet on its own, which runs static pods, and containerd."""

    def __init__(self, boot, disk):
        self.guest = boot(f"6.1-{NATIVE}", memory_mb=2048, disk=disk,
                          modules=("nvme", "ext4", "overlay"))
        started = self.guest.machine.run(f"set -e\n{START_NODE}", NODE_PATIENCE_S)
        assert started.status == 0, started.stderr.decode()

    def start(self, manifest):
        name = manifest["metadata"]["name"]
        self.guest.machine.write(f"{name}.json", json.dumps(manifest).encode())
        self.guest.sh(f"mv {name}.json /etc/pods")

    def is_ready(self, name):
        listing = self.guest.run("sleep 5; wget -qO- http://127.0.0.1:10255/pods").stdout
        return any(container["ready"]
                   for item in json.loads(listing or "{}").get("items") or []
                   if item["metadata"]["name"] == f"{name}-{NODE_NAME}"
                   for container in item["status"].get("containerStatuses", []))

    def wait_until(self, condition):
        assert comes_true(condition, NODE_PATIENCE_S), self.guest.run(
            "tail -n 20 /var/log/containerd /var/log/kubelet /var/log/containers/*").stdout
