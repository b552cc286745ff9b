"""Programs in runc containers, and what the summary says of each process."""

import os
import shutil

import pytest

from harness.hostprof import UNNAMED
from harness.sandboxes.cgroups import own_folder
from harness.stacks import UNKNOWN
from harness.workloads import build, build_id, twin


def described(recording, pid):
    entry = recording.process(pid)
    return entry["exe"], entry["build_id"], entry["container"]


@pytest.mark.parametrize("started", ["before", "during"])
def test_different_programs_at_one_path(hostprof, prepare, containers, tmp_path, started):
    path = shutil.copy(twin("hosts"), tmp_path)
    inside = {name: containers.create(path, files={path: twin(name)}, uid=uid)
              for name, uid in [("first", 0), ("other", 1234)]}
    run = hostprof.start("--group-by", "pid") if started == "during" else None
    workloads = [prepare(path), *[prepare(*container.command) for container in inside.values()]]
    expected = [("hosts", workloads[0].pid, None),
                *[(name, container.pid, container.id) for name, container in inside.items()]]
    run = run or hostprof.start("--group-by", "pid")
    for workload in workloads:
        workload.release().wait()
    recording = run.stop()

    for name, pid, _ in expected:
        recording.stacks.assert_chain("main", "outer", name)
        assert recording.stacks.holding(name).roots() == {f"pid={pid}"}
    for name, pid, container_id in expected:
        assert described(recording, pid) == (path, build_id(twin(name)), container_id)


@pytest.mark.parametrize("linking", [(), ("-static",)], ids=["dynamic", "static"])
def test_container_that_lives_300_ms(hostprof, children, containers, tmp_path, linking):
    path, program = shutil.copy(twin("hosts", *linking), tmp_path), twin("first", *linking)
    container = containers.create(path, 300, files={path: program})
    run = hostprof.start()
    assert children.start(container.command).wait() == 0
    container.remove()
    recording = run.stop()

    stacks = recording.stacks.under("spin").with_user_stack()
    stacks.assert_chain("main", "outer", "first", at_least=max(200, stacks.total() * 0.95))
    stacks.assert_all(lambda stack: UNKNOWN not in stack and "hosts" not in stack and not any(
        frame.startswith("spin") and UNNAMED.search(frame) for frame in stack))
    assert not recording.warnings
    assert described(recording, container.pid) == (path, build_id(program), container.id)


def test_program_is_replaced_inside_the_container(hostprof, prepare, containers):
    container = containers.create("/spin", files={"/spin": twin("first")})
    workload = prepare(*container.command)
    (container.root / "spin").unlink()
    shutil.copy(twin("other"), container.root / "spin")

    hostprof.watch([workload]).stacks.assert_chain("main", "outer", "first")


@pytest.mark.parametrize("cgroup, is_container", [
    ("docker/{id}", True),
    ("system.slice/docker-{id}.scope", True),
    ("kubepods.slice/kubepods-pod12_34.slice/cri-containerd-{id}.scope", True),
    ("kubepods/burstable/pod0b5c1f0e-6d53-4f0b-9a39-5d1c2f7e8a41/{id}", True),
    ("crio-{id}.scope", True),
    ("machine.slice/libpod-{id}.scope/container", True),
    ("machine.slice/libpod-conmon-{id}.scope", False),
    ("system.slice/plain.service", False),
])
def test_container_id_comes_from_the_cgroup(hostprof, prepare, containers, cgroup, is_container):
    container = containers.create("/spin", 50, files={"/spin": build("spin")}, cgroup=cgroup)

    recording = hostprof.watch([prepare(*container.command)])

    assert recording.process(container.pid)["container"] == (container.id if is_container else None)


@pytest.mark.parametrize("controller", ["", "pids"], ids=["v2", "v1"])
def test_process_that_was_sampled_outside_joins_a_container(hostprof, cgroups, controller):
    if not (ours := own_folder(controller)):
        pytest.skip("this version of cgroups is not mounted")
    container_id = os.urandom(32).hex()
    folder = cgroups.make(ours, f"docker-{container_id}.scope")
    script = """i=0; while [ $i -lt 20000 ]; do i=$((i + 1)); done
                echo $$ >"$0/cgroup.procs"; exec "$1" 100 </dev/null"""

    stacks = hostprof.record("--group-by", "container", "--",
                             "sh", "-ec", script, folder, build("spin")).stacks

    assert len(stacks.roots()) == 2
    stacks.holding("inner").assert_all(lambda stack: stack[0] == container_id[:12], at_least=50)


def test_summary_of_a_program_without_a_build_id(hostprof, prepare):
    program = build("spin", "-Wl,--build-id=none")
    workload = prepare(program, 50)

    entry = hostprof.follow(workload).process(workload.pid)

    assert (entry["exe"], entry["build_id"], entry["runtime"]) == (str(program), None, "native")
