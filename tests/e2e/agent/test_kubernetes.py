"""The manifests of deploy/kubernetes, on a real API server and on a real node."""

import re
import shutil
import subprocess

import pytest
from guests.kernels import busybox
from guests.programs import NATIVE

from harness.paths import TREE
from harness.sandboxes import kubernetes
from harness.sandboxes.kubernetes import NODE_NAME, VARIANTS, manifests, program
from harness.stacks import Stacks
from harness.waiting import wait_until
from harness.workloads import twin

pytestmark = pytest.mark.slow

HOUR_MS = 3_600_000
PROFILES = "/var/lib/hostprof/profiles"


@pytest.fixture
def kubectl(children, tmp_path):
    """Talks to an API server that has a network namespace of its own."""
    holder = children.start(
        ["unshare", "--net", busybox(NATIVE), "sh", "-c", "ip link set lo up; echo; exec sleep 1h"],
        stdout=subprocess.PIPE)
    holder.stdout.readline()
    inside = ["nsenter", f"--net=/proc/{holder.pid}/ns/net"]
    key, tokens = tmp_path / "key.pem", tmp_path / "tokens.csv"
    subprocess.run(["openssl", "genrsa", "-out", key], check=True)
    tokens.write_text("test,admin,1,system:masters\n")
    children.start([*inside, program("etcd"), "--data-dir", tmp_path / "etcd", "--log-level=error"])
    children.start([
        *inside, program("kube-apiserver"), "--etcd-servers=http://127.0.0.1:2379",
        "--bind-address=127.0.0.1", "--advertise-address=192.0.2.1", f"--cert-dir={tmp_path}",
        "--allow-privileged", f"--token-auth-file={tokens}", "--service-account-issuer=test",
        f"--service-account-key-file={key}", f"--service-account-signing-key-file={key}"])

    def run(*arguments, stdin=""):
        return subprocess.run(
            [*inside, program("kubectl"), "--kubeconfig=/dev/null", f"--cache-dir={tmp_path}/cache",
             "--server=https://127.0.0.1:6443", "--token=test",
             f"--certificate-authority={tmp_path}/apiserver.crt", "--tls-server-name=kubernetes",
             *arguments], input=stdin, capture_output=True, text=True)

    wait_until(lambda: run("get", "--raw", "/readyz").returncode == 0, "the API server is ready")
    return run


def test_api_server_accepts_the_manifests(kubectl):
    apply = ("apply", "--validate=strict", "--warnings-as-errors", "--filename=-")
    for variant, is_privileged in zip(VARIANTS, ("true", "false")):
        applied = kubectl(*apply, stdin=manifests(variant))
        assert applied.returncode == 0, applied.stderr
        stored = kubectl("get", "--namespace=hostprof", "daemonset/hostprof",
                         "--output=jsonpath={..securityContext.privileged}")
        assert stored.stdout == is_privileged

    misspelt = kubectl(*apply, stdin=manifests("privileged").replace("hostPID", "hostPid"))
    assert misspelt.returncode != 0 and "hostPid" in misspelt.stderr


def test_overlay_of_the_manual_adds_to_the_manifest(kubectl, tmp_path):
    overlay = tmp_path / "overlay"
    shutil.copytree(TREE / "deploy", overlay / "hostprof/deploy")
    example = re.search(r"```yaml\n(.*?)```", (TREE / "docs/guide/deploy.md").read_text(), re.S)[1]
    (overlay / "kustomization.yaml").write_text(example)
    applied = kubectl("apply", "--kustomize", overlay, "--output=yaml")
    assert applied.returncode == 0, applied.stderr
    for expected in ("image: REGISTRY/hostprof:", "name: HOSTPROF_PUSH", "name: HOSTPROF_LISTEN"):
        assert expected in applied.stdout


def agent_pod(variant):
    """The manifest's pod, with short intervals, and the CPU time that emulation takes."""
    pod = kubernetes.pod_of_daemon_set(variant)
    pod["spec"]["containers"][0]["args"] += ["--interval=5s", "--max-cpu=100"]
    return pod


def check_variant(node, variant):
    def shop_stacks():
        latest = node.guest.run(f"sleep 5; cat {PROFILES}/latest.folded").stdout
        return Stacks.parse(latest).under(f"shop/checkout-{NODE_NAME}", "till", "spin")

    node.start(agent_pod(variant))
    node.wait_until(lambda: node.is_ready(variant))
    node.wait_until(lambda: shop_stacks().holding("main", "outer", "carts"))
    node.guest.sh(f"rm /etc/pods/{variant}.json")
    node.wait_until(lambda: node.guest.run("sleep 3; pidof hostprof").status != 0)
    node.guest.sh(f"rm -r {PROFILES}")


def test_pod_profiles_another_pod_by_name(boot, podman, tmp_path):
    shop = podman.image_of("shop", twin("carts", "-static"), HOUR_MS)
    disk = kubernetes.make_disk(tmp_path, podman, [podman.make_image(), shop])
    node = kubernetes.Node(boot, disk)
    node.start(kubernetes.pod("shop", "checkout", {"containers": [
        {"name": "till", "image": shop, "securityContext": {"runAsUser": 1234},
         "resources": {"limits": {"cpu": "200m"}}}]}))

    check_variant(node, "privileged")
    # At Debian's 3, perf events need CAP_SYS_ADMIN.
    node.guest.sh("sysctl -w kernel.perf_event_paranoid=2")
    check_variant(node, "capabilities")
