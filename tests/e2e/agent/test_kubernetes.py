"""The manifests and the chart, on a real API server and on a real node."""

import json
import re
import shutil
import subprocess

import pytest
from guests.kernels import busybox
from guests.programs import NATIVE

from harness import debian
from harness.paths import TREE
from harness.sandboxes import kubernetes
from harness.sandboxes.kubernetes import (CHART, NODE_NAME, VARIANTS, helm, manifests, object_in,
                                          program, render_chart)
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

    (tmp_path / "kubeconfig").write_text(json.dumps({
        "current-context": "test", "users": [{"name": "test", "user": {"token": "test"}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "clusters": [{"name": "test", "cluster": {
            "server": "https://127.0.0.1:6443", "tls-server-name": "kubernetes",
            "certificate-authority": f"{tmp_path}/apiserver.crt"}}]}))

    def run(*arguments, stdin="", client=None):
        return subprocess.run(
            [*inside, "env", f"HOME={tmp_path}", f"KUBECONFIG={tmp_path}/kubeconfig",
             client or program("kubectl"), *arguments], input=stdin, capture_output=True, text=True)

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


def example_of_the_manual(start):
    return re.search(rf"```yaml\n({start}.*?)```", (TREE / "docs/guide/deploy.md").read_text(),
                     re.S)[1]


def test_overlay_of_the_manual_adds_to_the_manifest(kubectl, tmp_path):
    overlay = tmp_path / "overlay"
    shutil.copytree(TREE / "deploy", overlay / "hostprof/deploy")
    (overlay / "kustomization.yaml").write_text(example_of_the_manual("resources:"))
    applied = kubectl("apply", "--kustomize", overlay, "--output=yaml")
    assert applied.returncode == 0, applied.stderr
    for expected in ("image: REGISTRY/hostprof:", "name: HOSTPROF_PUSH", "name: HOSTPROF_LISTEN"):
        assert expected in applied.stdout


def container_of(daemon_set):
    return daemon_set["spec"]["template"]["spec"]["containers"][0]


def variables_of(daemon_set):
    return {one["name"]: one.get("value") for one in container_of(daemon_set)["env"]}


@pytest.mark.parametrize("variant", VARIANTS)
def test_the_chart_gives_the_daemon_set_of_the_manifests(variant):
    ours = object_in(render_chart({"privileged": variant == "privileged"}).stdout, "DaemonSet")
    theirs = object_in(manifests(variant), "DaemonSet")

    for variables in (container_of(ours)["env"], container_of(theirs)["env"]):
        # The others refer to the first, and their order means nothing.
        variables[1:] = sorted(variables[1:], key=lambda one: one["name"])
    assert ours == theirs


def test_values_become_options_and_stay_text():
    variables = variables_of(object_in(render_chart({
        "pushes": ["otlp=https://a/$(HOME)", "parca=http://b"], "pushLabels": {"team": 'a: "b" #'},
        "filters": {"pod": ["shop/*", "*-db"]},
        "options": {"period": 10000000, "lines": True, "idle": False, "keep": ""},
    }).stdout, "DaemonSet"))

    assert "HOSTPROF_KEEP" not in variables
    assert variables.items() >= {
        "HOSTPROF_PUSH": "otlp=https://a/$$(HOME)\nparca=http://b", "HOSTPROF_POD": "shop/*\n*-db",
        "HOSTPROF_LABEL": 'k8s.node.name=$(NODE_NAME)\nteam=a: "b" #',
        "HOSTPROF_PERIOD": "10000000", "HOSTPROF_LINES": "true", "HOSTPROF_IDLE": "false"}.items()


@pytest.mark.parametrize("values, word", [
    ({"push": []}, "push"), ({"filters": {"pods": ["a"]}}, "pods"),
    ({"pushes": ["http://a"]}, "pyroscope"), ({"filters": {"pod": "a"}}, "array")])
def test_wrong_values_are_refused(values, word):
    rendered = render_chart(values)

    assert rendered.returncode != 0 and word in rendered.stderr


def test_the_pod_monitor_finds_the_pods_port():
    text = render_chart({"podMonitor": {"enabled": True, "labels": {"release": "kps"}}}).stdout
    monitor, daemon_set = object_in(text, "PodMonitor"), object_in(text, "DaemonSet")

    assert monitor["spec"]["selector"] == daemon_set["spec"]["selector"]
    assert monitor["spec"]["podMetricsEndpoints"][0]["port"] == (
        container_of(daemon_set)["ports"][0]["name"])
    assert monitor["metadata"]["labels"]["release"] == "kps" and "prometheus.io" not in text


def test_helm_installs_and_upgrades_with_the_values_of_the_manual(kubectl):
    def install(*arguments):
        done = kubectl("upgrade", "--install", "hostprof", CHART, "--namespace=hostprof",
                       "--values=-", *arguments, stdin=example_of_the_manual("image:"),
                       client=helm())
        assert done.returncode == 0 and not done.stderr, done.stderr
        return json.loads(kubectl("get", "-n", "hostprof", "daemonset/hostprof", "-ojson").stdout)

    kubectl("apply", "--filename", TREE / "deploy/kubernetes/privileged/namespace.yaml")
    assert variables_of(install())["HOSTPROF_PUSH"].startswith("otlp=")

    stored = install("--set=privileged=false,secrets.token.name=a,secrets.ca.name=b")
    folders = {mount["name"]: mount["mountPath"] for mount in container_of(stored)["volumeMounts"]}
    files = {volume["secret"]["secretName"]:
             f"{folders[volume['name']]}/{volume['secret']['items'][0]['path']}"
             for volume in stored["spec"]["template"]["spec"]["volumes"] if "secret" in volume}
    assert files == {secret: variables_of(stored)[f"HOSTPROF_{use}_FILE"]
                     for secret, use in {"a": "TOKEN", "b": "CA", "collector": "HEADER"}.items()}
    assert not container_of(stored)["securityContext"]["privileged"]


def check_daemon_set(node, name, text):
    """Gives the stacks of an interval in which the shop was seen."""
    def shop_was_seen():
        seen.append(Stacks.parse(node.guest.run(
            f"sleep 5; hostprof report --format collapsed {PROFILES}/latest.pb.gz").stdout))
        return seen[-1].under(f"shop/checkout-{NODE_NAME}", "till", "spin").holding(
            "main", "outer", "carts")

    seen, pod = [], kubernetes.pod_of_daemon_set(name, text)
    # With the CPU time that emulation takes.
    pod["spec"]["containers"][0]["args"] += ["--interval=5s", "--max-cpu=100"]
    node.start(pod)
    node.wait_until(lambda: node.is_ready(name))
    node.wait_until(shop_was_seen)
    node.guest.sh(f"rm /etc/pods/{name}.json")
    node.wait_until(lambda: node.guest.run("sleep 3; pidof hostprof").status != 0)
    node.guest.sh(f"rm -r {PROFILES}")
    return seen[-1]


@pytest.fixture(scope="module")
def containerd():
    """It comes before the podman fixture, which hides apt's lists."""
    return debian.unpacked("containerd") / "usr/bin"


def test_pod_profiles_another_pod_by_name(boot, containerd, podman, tmp_path):
    shop = podman.image_of("shop", twin("carts", "-static"), HOUR_MS)
    disk = kubernetes.make_disk(tmp_path, podman, containerd, [podman.make_image(), shop])
    node = kubernetes.Node(boot, disk)
    node.start(kubernetes.pod("shop", "checkout", {"containers": [
        {"name": "till", "image": shop, "securityContext": {"runAsUser": 1234},
         "resources": {"limits": {"cpu": "200m"}}}]}))

    check_daemon_set(node, "privileged", manifests("privileged"))
    stacks = check_daemon_set(node, "chart", render_chart({"filters": {"pod": ["shop/*"]}}).stdout)
    assert {frames[0] for frames in stacks} == {f"shop/checkout-{NODE_NAME}"}
    # At Debian's 3, perf events need CAP_SYS_ADMIN.
    node.guest.sh("sysctl -w kernel.perf_event_paranoid=2")
    check_daemon_set(node, "capabilities", manifests("capabilities"))
