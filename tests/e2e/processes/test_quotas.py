"""Whom a CPU quota has held back, and for how long: against the kernel's cpu.stat."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from agent.test_http import Agent
from harness import debian
from harness.processes import let_work, with_private_mounts
from harness.sandboxes.cgroups import enter, seconds_over_quota
from harness.sandboxes.engine_state import POD_UID, Node
from harness.waiting import wait_until
from harness.workloads import ENDLESS_MS, build

QUOTA = 0.1


def held_back(folder):
    return seconds_over_quota((folder / "cpu.stat").read_text())


def listed(recording):
    """By the last name of the cgroup. Whoever runs the tests may have a quota too."""
    return {Path(entry["cgroup"]).name: entry for entry in recording.summary["over_quota"]
            if "hostprof-test-" in entry["cgroup"]}


def spinner(prepare, folder, ms=40):
    return prepare(*enter(folder), build("spin"), ms)


def test_a_unit_is_charged_for_the_run_alone(hostprof, prepare, cgroups):
    unit, free = cgroups.with_cpu_quota(QUOTA, "shop.service"), cgroups.with_cpu_quota(None)
    spinner(prepare, unit).release().wait()
    workloads = [spinner(prepare, unit, 80), spinner(prepare, free)]
    before = held_back(unit)

    recording = hostprof.watch(workloads)

    [entry] = listed(recording).values()
    assert before > 0.1
    assert entry["over_quota_s"] == pytest.approx(held_back(unit) - before, rel=0.1)
    assert (entry["unit"], entry["container"], entry["quota_cpus"]) == ("shop.service", None, QUOTA)
    assert 10 <= entry["periods_over_quota"] <= entry["periods"]
    assert recording.summary["throttled_s"] == 0
    assert re.search(r"unit shop.service was held back for [\d.]+ s by its CPU quota of 0.1, in "
                     r"\d+ of \d+ periods; .*\[throttled\] with --mode off-cpu", recording.log)


def test_nothing_is_said_of_a_quota_that_holds_only_others_back(hostprof, prepare, cgroups):
    other = cgroups.with_cpu_quota(QUOTA)
    spinner(prepare, other, ENDLESS_MS).release()

    recording = hostprof.follow(spinner(prepare, cgroups.with_cpu_quota(None), 200))

    assert held_back(other) > 0
    assert not listed(recording) and "hostprof-test-" not in recording.log


@pytest.mark.parametrize("mode", ["cpu", "off-cpu"])
def test_a_command_that_enters_a_cgroup(hostprof, cgroups, mode):
    folder = cgroups.with_cpu_quota(QUOTA)

    recording = hostprof.record("--mode", mode, "--", *enter(folder), build("spin"), 80)

    assert listed(recording)[folder.name]["over_quota_s"] == pytest.approx(held_back(folder),
                                                                           rel=0.1)
    assert re.search(rf"cgroup /\S*{folder.name} was held back", recording.log)


def test_from_a_pod_with_its_own_cgroup_namespace(hostprof, prepare, cgroups):
    folder, own = cgroups.with_cpu_quota(QUOTA), cgroups.with_cpu_quota(None, "pod")
    as_pod = [*enter(own), "unshare", "--cgroup",
              *with_private_mounts("mount -t tmpfs none /sys/fs/cgroup")]

    recording = hostprof.follow(spinner(prepare, folder), prefix=as_pod)

    [entry] = listed(recording).values()
    assert str(folder).endswith(entry["cgroup"]) and entry["over_quota_s"] > 0


@pytest.mark.parametrize("has_quota", ["container", "pod"])
def test_containers_and_pods_go_by_name(hostprof, prepare, cgroups, containers, mounts, has_quota):
    container_id, pod_name = os.urandom(32).hex(), f"pod{POD_UID}"
    Node(mounts).containerd(container_id, "app")
    if has_quota == "container":
        folder = limited = cgroups.with_cpu_quota(QUOTA, container_id)
    else:
        limited = cgroups.with_cpu_quota(QUOTA, pod_name)
        folder = cgroups.make(limited, container_id)

    recording = hostprof.follow(spinner(prepare, folder))

    entry = listed(recording)[limited.name]
    assert len(listed(recording)) == 1 and (entry["namespace"], entry["pod"]) == ("shop", "web-1")
    if has_quota == "container":
        assert (entry["container"], entry["container_name"]) == (container_id, "app")
        assert "container app of pod shop/web-1 was held back" in recording.log
    else:
        assert (entry["container"], entry["containers_below"]) == (None, ["app"])
        assert "pod shop/web-1 (with container app) was held back" in recording.log


def test_a_filter_chooses_among_brief_containers(hostprof, prepare, cgroups, containers, mounts):
    node, folders = Node(mounts), {}
    for name in ("app", "other"):
        folders[name] = cgroups.with_cpu_quota(QUOTA, os.urandom(32).hex())
        node.containerd(folders[name].name, name)

    recording = hostprof.watch([spinner(prepare, folder) for folder in folders.values()],
                               "--container", "app")

    assert held_back(folders["other"]) > 0
    assert [entry["container_name"] for entry in listed(recording).values()] == ["app"]


def test_the_agent_keeps_the_figure_of_a_cgroup_that_came_and_went(hostprof, prepare, cgroups):
    def seconds():
        found = re.search(r'^hostprof_over_quota_seconds_total{cgroup="\S*/a%22b%5C",.*} (\S+)$',
                          agent.get("/metrics")[1].decode(), re.M)
        return float(found[1]) if found else 0

    promtool = debian.promtool()
    agent = Agent(hostprof, "--summary", "summary.json")
    folder = cgroups.with_cpu_quota(QUOTA, 'a"b\\')
    workload = spinner(prepare, folder, ENDLESS_MS).release()
    # The closing advice is given from 1% of the run.
    wait_until(lambda: seconds() > 0.5, "the cgroup has been held back for a while")
    workload.process.kill()
    workload.wait()
    wait_until(lambda: seconds() == pytest.approx(held_back(folder)), "the metric is the kernel's")
    last = seconds()
    cgroups.remove(folder)

    assert seconds() >= last
    assert 0 <= agent.metric("host_steal_seconds_total") < agent.metric("host_cpu_seconds_total")
    subprocess.run([*promtool, "check", "metrics"], input=agent.get("/metrics")[1], check=True)
    agent.run.process.terminate()
    assert "was held back" in agent.run.outcome().log
    [entry] = [entry for entry in json.loads(agent.run.read("summary.json"))["over_quota"]
               if entry["cgroup"].endswith(folder.name)]
    assert entry["over_quota_s"] == pytest.approx(last, abs=0.05)


def test_steal_is_no_more_than_the_kernel_has_counted(hostprof, busy):
    def steal_s():
        return int(Path("/proc/stat").read_text().split()[8]) / os.sysconf("SC_CLK_TCK")

    before = steal_s()
    run = hostprof.start("-p", busy.pid)
    let_work(busy.pid, 0.1)
    summary = run.stop().summary

    assert 0 <= summary["steal_s"] <= steal_s() - before + 1e-6
    assert 0 <= summary["steal_share"] < 1


@pytest.mark.slow
@pytest.mark.parametrize("kernel", ["5.10-amd64", "6.12-amd64"])
def test_cgroup_v2(boot, kernel):
    guest, folder = boot(kernel), "/sys/fs/cgroup/shop.service"
    workload = guest.prepare(guest.build("spin"), 400)
    guest.sh(f"""echo +cpu >/sys/fs/cgroup/cgroup.subtree_control
                 mkdir -p {folder}/inner
                 echo 10000 100000 >{folder}/cpu.max
                 echo {workload.pid} >{folder}/inner/cgroup.procs""")

    recording = guest.hostprof.follow(workload)

    [entry] = recording.summary["over_quota"]
    assert (entry["cgroup"], entry["quota_cpus"]) == ("/shop.service", 0.1)
    assert entry["over_quota_s"] == pytest.approx(
        seconds_over_quota(guest.sh(f"cat {folder}/cpu.stat")), rel=0.1)
