"""Containers and pods by name: runc containers, and made-up files of each runtime."""

import gzip
import json
import signal
from pathlib import Path

import pytest

from harness.sandboxes.cgroups import own_folder
from harness.sandboxes.engine_state import IMAGE, POD_UID, SECRET, Node
from harness.stacks import Stacks
from harness.waiting import wait_until
from harness.workloads import ENDLESS_MS, build, twin

LAYOUTS = {
    "containerd": ("kubepods-pod1.slice:cri-containerd:{id}", "shop/web-1", IMAGE),
    "crio": ("crio-{id}.scope/container", "shop/web-1", IMAGE),
    "docker": ("docker/{id}", "[no pod]", IMAGE),
    "podman": ("libpod-{id}.scope/container", "[no pod]", IMAGE),
    "kubelet": (f"kubepods/burstable/pod{POD_UID}/{{id}}", "shop/web-1", None),
}


@pytest.fixture
def node(containers, mounts):
    return Node(mounts)


def spinner(containers, ms=100, name="first", **options):
    return containers.create("/spin", ms, files={"/spin": twin(name)}, **options)


def test_names_from_each_runtime(hostprof, prepare, containers, node, tmp_path):
    made = {runtime: spinner(containers, 50, cgroup=layout[0])
            for runtime, layout in LAYOUTS.items()}
    for runtime, container in made.items():
        getattr(node, runtime)(container.id, f"of-{runtime}")
    workloads = [prepare(build("spin"), 50), *[prepare(*one.command) for one in made.values()]]

    recording = hostprof.watch(workloads, "--group-by", "pod,container", "-v",
                               "-o", "-", "-o", tmp_path / "it.pb.gz")

    assert recording.stacks.holding("first").roots() == {"shop/web-1", "[no pod]"}
    recording.stacks.holding("inner").assert_all(lambda stack: stack[1] == "[host]")
    for runtime, (_, pod, image) in LAYOUTS.items():
        assert recording.stacks.holding(f"of-{runtime}").roots() == {pod}
        entry = recording.process(made[runtime].pid)
        assert (entry["container_name"], entry["image"]) == (f"of-{runtime}", image)
        assert (entry["namespace"], entry["pod"]) == (
            ("shop", "web-1") if "/" in pod else (None, None))
    pprof = gzip.decompress((tmp_path / "it.pb.gz").read_bytes()).decode("latin-1")
    for text in ("k8s.namespace.name", "k8s.pod.name", "k8s.container.name", "k8s.pod.uid",
                 "container.image.name", POD_UID, IMAGE):
        assert text in pprof
    assert SECRET not in pprof + recording.log + recording.stdout + str(recording.summary)


@pytest.mark.parametrize("option, value, unwind", [
    ("--pod", "shop/web-*", "full"), ("--container", "app", "fp"), ("--container", None, "full")])
def test_filter_takes_a_container_that_starts_later(hostprof, prepare, containers, node, option,
                                                    value, unwind):
    wanted, other, nameless = [spinner(containers, name=name)
                               for name in ("first", "other", "other")]
    run = hostprof.start(option, value or wanted.id[:12], "--group-by", "container",
                         "--unwind", unwind)
    node.containerd(wanted.id, "app")
    node.containerd(other.id, "proxy", namespace="staging")
    for command in (wanted.command, other.command, nameless.command, [build("spin"), 50]):
        prepare(*command).release().wait()
    recording = run.stop()

    assert recording.stacks.roots() == {"app"}
    assert recording.stacks.holding("first").total() > 30
    assert {entry["container"] for entry in recording.summary["processes"]} == {wanted.id}
    assert not {other.pid, nameless.pid} & {entry["pid"] for entry in recording.summary["exits"]}


def test_samples_get_a_name_that_comes_late(hostprof, prepare, containers, node):
    late, marker = spinner(containers), spinner(containers, 20, "other")
    node.docker(marker.id, "marker")
    run = hostprof.start("--container", "late", "--group-by", "container", "-v")
    for container in (late, marker):
        prepare(*container.command).release().wait()
    run.wait_for_log("is marker")  # so the earlier samples have been through
    node.docker(late.id, "late")
    recording = run.wait_for_log("is late").stop()

    assert recording.stacks.roots() == {"late"}
    assert recording.stacks.holding("first").total() > 30


def test_a_name_that_is_late_at_a_cut_costs_no_samples(hostprof, prepare, containers, node):
    late = spinner(containers, 300)
    run = hostprof.launch("agent", "--container", "late", "-F", 999, "--max-cpu", 100, "-v",
                          "--interval", "100ms", "--summary", "summary.json", "-o", "-")
    run.wait_for_log("hostprof: sampling")
    prepare(*late.command).release().wait()
    cuts = run.read("stderr").count("interval of")
    wait_until(lambda: run.read("stderr").count("interval of") >= cuts + 2, "intervals end")
    node.docker(late.id, "late")
    run.wait_for_log("is late").process.terminate()

    lines = run.outcome().stdout.splitlines()
    assert sum(int(line.split()[-1]) for line in lines if ";first" in line) > 200
    assert not any(json.loads(run.read("summary.json"))["samples"]["lost"].values())


def test_samples_that_wait_in_vain_for_a_name_count_as_lost(hostprof, prepare, containers, node):
    recording = hostprof.watch([prepare(*spinner(containers, 300).command)], "--pod", "web-1")

    assert recording.account["lost"]["late_name"] > 200 and recording.lines("late_name")


def test_two_quick_moves_between_cgroups_are_followed(hostprof, prepare, cgroups, node):
    """The kernel may give the third set of cgroups the address of the first."""
    top, id = cgroups.make(own_folder() or own_folder("pids")), "ab" * 32
    places = [cgroups.make(top, name) for name in ("before", "between", id)]
    node.docker(id, "moved")
    run = hostprof.start("--container", "moved")
    workload = prepare(build("cgroup_hops"), *(place / "cgroup.procs" for place in places))

    inside_ms = int(workload.release().wait())

    assert run.stop().stacks.holding("inside").total() > 0.85 * inside_ms


def test_container_without_files_goes_by_its_id(hostprof, prepare, containers):
    container = spinner(containers)

    recording = hostprof.watch([prepare(*container.command)], "--group-by", "container")

    assert recording.stacks.holding("first").roots() == {container.id[:12]}


def test_short_lived_container_whose_files_go_with_it(hostprof, children, containers, node):
    container = spinner(containers, 300)
    run = hostprof.start("--pod", "web-1", "--group-by", "container", "-F", 49)
    state = node.containerd(container.id, "job")
    assert children.start(container.command).wait() == 0
    state.unlink()
    container.remove()

    assert run.stop().stacks.holding("first").roots() == {"job"}


@pytest.mark.parametrize("is_known", [True, False])
def test_known_containers_are_left_out_in_the_kernel(hostprof, prepare, containers, node, is_known):
    """While hostprof is stopped, samples that still reach the ring overflow it."""
    other, marker = spinner(containers, ENDLESS_MS), spinner(containers, 20)
    node.docker(marker.id, "marker")
    if is_known:
        node.docker(other.id, "other")
    prepare(*other.command).release()
    run = hostprof.start("--container", "absent", "-v", "-c", 100_000)
    prepare(*marker.command).release().wait()
    run.wait_for_log("is marker")  # so the other's first samples have been through

    run.process.send_signal(signal.SIGSTOP)
    start = cpu_ticks(other.pid)
    wait_until(lambda: cpu_ticks(other.pid) > start + 100, "the container has run for a second")
    run.process.send_signal(signal.SIGCONT)
    run.process.send_signal(signal.SIGINT)

    assert run.outcome().lines("no container that matches")
    account = json.loads(run.read("summary.json"))["samples"]
    assert account["taken"] == sum(account["lost"].values())
    assert (account["lost"]["ring_full"] < 1000) == is_known, account


def cpu_ticks(pid):
    return sum(map(int, Path(f"/proc/{pid}/stat").read_text().split()[13:15]))


@pytest.mark.parametrize("arguments", [("--pod", "a/b/c"), ("--pod", "shop/"), ("--container", "")])
def test_bad_filter_is_refused(hostprof, arguments):
    hostprof.run(*arguments).assert_refused(2, arguments[0])


def test_agent_follows_a_pod(hostprof, prepare, containers, node, tmp_path):
    wanted, other = spinner(containers, ENDLESS_MS), spinner(containers, ENDLESS_MS, "other")
    node.containerd(wanted.id, "app")
    node.containerd(other.id, "app", pod="db-0")
    for container in (wanted, other):
        prepare(*container.command).release()
    folder = tmp_path / "profiles"
    folder.mkdir()
    run = hostprof.launch("agent", "--pod", "web-*", "--group-by", "pod", "-e", "cpu-clock",
                          "-F", 199, "--interval", "1s", "--format", "pprof",
                          "--output-dir", folder)

    def written():
        return list(folder.glob("*[0-9]*.pb.gz"))

    wait_until(lambda: len(written()) >= 2, "two intervals have been written")
    run.process.terminate()
    assert run.outcome().status == 0

    report = hostprof.run("report", "--format", "collapsed", *written())
    assert Stacks.parse(report.stdout).roots() == {"shop/web-1"}
