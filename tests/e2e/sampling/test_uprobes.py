"""Uprobes count calls, and their breakpoints are only where they were asked for."""

import os
import shutil
import signal
from pathlib import Path

import pytest

from harness.sandboxes.cgroups import enter, own_folder
from harness.waiting import wait_until
from harness.workloads import build
from sampling.test_calls import assert_exact, by_caller

ASK = ("-e", "uprobe:calls:ask")


@pytest.fixture(autouse=True)
def kernel_has_uprobes():
    if not os.path.exists("/sys/bus/event_source/devices/uprobe"):
        pytest.skip("this kernel has no uprobes")


def is_patched(pid):
    """Whether its program's code differs from the file's."""
    line = next(line for line in Path(f"/proc/{pid}/maps").read_text().splitlines()
                if " r-xp " in line and line.endswith("/calls"))
    start, end = (int(address, 16) for address in line.split()[0].split("-"))
    with open(f"/proc/{pid}/mem", "rb") as memory, open(f"/proc/{pid}/exe", "rb") as file:
        return (os.pread(memory.fileno(), end - start, start)
                != os.pread(file.fileno(), end - start, int(line.split()[2], 16)))


@pytest.mark.parametrize("file, function", [("{program}", "ask"), ("libc", "getppid"),
                                            ("libc.so.6", "getppid")])
def test_every_call_counts_with_its_caller(hostprof, prepare, file, function):
    program = build("calls")
    recording = hostprof.follow(prepare(program),
                                "-e", f"uprobe:{file.format(program=program)}:{function}")

    assert_exact(recording)
    recording.stacks.assert_all(lambda stack: stack[1] == "_start" and stack[-1] == function)
    assert recording.lines(f"placed a breakpoint at {function} in 1 process")


@pytest.mark.parametrize("event", ["uprobe:libc:getppid", "uprobe:calls:ask"])
def test_command_from_its_first_call(hostprof, event):
    assert_exact(hostprof.record("-e", event, "--", build("calls")))


def test_later_threads(hostprof, prepare):
    recording = hostprof.follow(prepare(build("calls"), 1, 1), *ASK)

    assert_exact(recording)


def perf_events_of(pid):
    return {link.name for link in Path(f"/proc/{pid}/fd").iterdir()
            if os.path.realpath(link).endswith("[perf_event]")}


def test_main_thread_leaves(hostprof, prepare):
    workload = prepare(build("calls"), "orphan")
    run = hostprof.start(*ASK, "-p", workload.pid)
    first_events = perf_events_of(run.pid)
    workload.release()
    wait_until(lambda: first_events - perf_events_of(run.pid), "the breakpoint has been replaced")
    os.kill(workload.pid, signal.SIGUSR1)
    recording = run.finish()

    assert by_caller(recording.stacks) == [900, 300]
    assert recording.summary["calls"]["late_uprobes"] == 1


def test_only_in_the_chosen_process_and_gone_after_kill(hostprof, prepare):
    chosen, earlier = prepare(build("calls")), prepare(build("calls"))
    run = hostprof.start(*ASK, "-p", chosen.pid)
    later = prepare(build("calls"))

    assert [is_patched(workload.pid) for workload in (chosen, earlier, later)] == [
        True, False, False]
    run.process.kill()
    run.process.wait()
    wait_until(lambda: not is_patched(chosen.pid), "the breakpoint is gone")
    chosen.release().wait()
    assert chosen.process.returncode == 0


def test_child(hostprof, prepare):
    parent = prepare(build("calls"), "fork")
    run = hostprof.start(*ASK, "-p", parent.pid, "--group-by", "pid")
    child = int(parent.release().process.stdout.readline())

    def naps():
        return int(Path(f"/proc/{child}/status").read_text().split("voluntary_ctxt_switches:")[1]
                   .split()[0])

    # The copy that it has inherited goes at its first call, which comes before its first nap.
    wait_until(lambda: naps() > 5 and is_patched(child), "the child has a breakpoint")
    before = naps()
    wait_until(lambda: naps() > before + 20, "it has made more calls")
    os.kill(child, signal.SIGKILL)
    recording = run.finish()

    assert recording.stacks.under(f"pid={child}").holding("spawn", "seldom", "ask").total() >= 10
    assert recording.summary["calls"]["late_uprobes"] == 1
    assert recording.lines("first calls may be missing")


@pytest.mark.parametrize("option", ["--cgroup", "--unit"])
def test_cgroup_and_unit(hostprof, prepare, cgroups, option):
    unit = cgroups.make(cgroups.make(own_folder()), "shop-cart.service")
    inside, outside = prepare(*enter(unit), build("calls")), prepare(build("calls"))
    run = hostprof.start(*ASK, option, unit if option == "--cgroup" else "shop-cart")

    assert is_patched(inside.pid) and not is_patched(outside.pid)
    for workload in (inside, outside):
        workload.release().wait()
    assert by_caller(run.stop().stacks) == [900, 300]


def test_comm_longer_than_the_kernel_keeps(hostprof, prepare, tmp_path):
    program = shutil.copy(build("calls"), tmp_path / "calls-under-a-long-name")
    chosen, other = prepare(program), prepare(build("calls"))
    run = hostprof.start("-e", "uprobe:libc:getppid", "-p", f"{chosen.pid},{other.pid}",
                         "--comm", program.name)
    for workload in (chosen, other):
        workload.release().wait()
    recording = run.finish()

    assert recording.lines("placed a breakpoint at getppid in 1 process")
    assert by_caller(recording.stacks) == [900, 300]


@pytest.mark.slow
def test_process_that_joins_and_leaves_the_cgroup(hostprof, prepare, cgroups):
    chosen, other = (cgroups.make(own_folder()) for _ in range(2))
    workload = prepare(build("calls"))
    run = hostprof.start(*ASK, "--cgroup", chosen)

    (chosen / "cgroup.procs").write_text(str(workload.pid))
    wait_until(lambda: is_patched(workload.pid), "it has a breakpoint")
    (other / "cgroup.procs").write_text(str(workload.pid))
    wait_until(lambda: not is_patched(workload.pid), "the breakpoint is gone")
    assert run.stop().summary["calls"]["late_uprobes"] == 1


def test_file_as_the_container_sees_it(hostprof, prepare, containers):
    chosen, other = (containers.create("/app/calls", files={"/app/calls": build("calls")})
                     for _ in range(2))
    workloads = [prepare(*container.command) for container in (chosen, other)]
    run = hostprof.start("-e", "uprobe:/app/calls:ask", "--container", chosen.id)

    assert is_patched(chosen.pid) and not is_patched(other.pid)
    for workload in workloads:
        workload.release().wait()
    assert by_caller(run.stop().stacks) == [900, 300]


@pytest.mark.parametrize("event, pattern", [
    ("uprobe:calls:seldon", "no function 'seldon'; the nearest is seldom"),
    ("uprobe:libnothing:open", "libnothing of process .* no such ELF file; give the path"),
    ("uprobe:/etc/passwd:open", "no such ELF file"),
    ("uprobe:libc:strlen", "IFUNC"),
])
def test_what_cannot_be_probed(hostprof, prepare, event, pattern):
    hostprof.run("-e", event, "-p", prepare(build("calls")).pid).assert_refused(2, pattern)
