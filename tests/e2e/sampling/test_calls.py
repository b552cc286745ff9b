"""Counting the calls of system calls, tracepoints and kprobes. test_uprobes.py has the rest."""

import json
import os
import platform
import re
import subprocess
from collections import Counter

import pytest

from formats.test_pprof import go_pprof, report
from harness.checking import check
from harness.languages import java
from harness.languages.python import functions, is_whole, python_command
from harness.sandboxes.guests import MATRIX
from harness.stacks import Stacks, is_kernel, user_frames
from harness.waiting import wait_until
from harness.workloads import build

GETPPID = ("-e", "syscall:getppid")
TRACING = re.compile(r"bpf_|__traceiter|kprobe|ftrace|\[unknown]")


def by_caller(stacks):
    return [stacks.holding("work", caller, "ask").total() for caller in ("often", "seldom")]


def assert_exact(recording):
    assert by_caller(recording.stacks) == [900, 300], recording.stacks
    assert recording.summary["calls"] == {"total": 1200, "thinned_samples": 0, "missed": 0,
                                          "late_uprobes": 0}
    assert recording.account["complete"] == 1200
    assert recording.lines(": 1200 calls, ") and not recording.warnings


def getppid_number():
    return subprocess.check_output(["gcc", "-E", "-P", "-include", "asm/unistd.h", "-"],
                                   input="__NR_getppid", text=True).split()[-1]


@pytest.mark.parametrize("options", [GETPPID, ("-e", "syscalls:sys_enter_getppid")],
                         ids=["ours", "perf's"])
def test_every_call_counts(hostprof, prepare, options):
    recording = hostprof.follow(prepare(build("calls")), *options)

    assert_exact(recording)
    recording.stacks.assert_all(lambda stack: stack[1] == "_start" and stack[-1] == "getppid")


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the 32-bit call is x86's")
def test_32_bit_call_with_the_same_number(hostprof, prepare):
    assert_exact(hostprof.follow(prepare(build("calls"), "compat"),
                                 "-e", f"syscall:{getppid_number()}"))


def test_a_flood_elsewhere_costs_no_exactness(hostprof, prepare):
    prepare(build("calls"), 10**6).release()

    assert_exact(hostprof.follow(prepare(build("calls")), *GETPPID))


@pytest.mark.parametrize("threads, unwind", [(0, "full"), (4, "full"), (0, "fp")])
def test_weighted_total_at_a_high_rate(hostprof, prepare, threads, unwind):
    flags = ("-fno-omit-frame-pointer",) if unwind == "fp" else ()
    rounds = 2400 // (threads or 1)
    recording = hostprof.follow(prepare(build("calls", *flags), rounds, threads), *GETPPID,
                                "--unwind", unwind)

    calls, stacks = recording.summary["calls"], recording.stacks
    assert calls["total"] + calls["missed"] == pytest.approx(2400 * 1200, rel=0.2)
    assert stacks.share(stacks.holding("seldom")) == pytest.approx(0.25, abs=0.08)
    assert recording.account["taken"] < 10_000 + 5000 * recording.summary["duration_s"]
    assert recording.account["taken"] == recording.account["written"]
    assert calls["thinned_samples"] and recording.lines("the counts are estimates")


def test_one_in_n(hostprof, prepare):
    """Few enough to fit in the ring, however late it is read."""
    recording = hostprof.follow(prepare(build("calls"), 4), *GETPPID, "-c", 4)

    assert recording.stacks.total() == 4 * recording.account["written"]
    assert by_caller(recording.stacks) == pytest.approx([3600, 1200], rel=0.2)


def test_only_the_chosen_cpu(hostprof, prepare, two_cpus):
    workloads = [prepare("taskset", "-c", cpu, build("calls")) for cpu in two_cpus]

    assert_exact(hostprof.watch(workloads, *GETPPID, "--comm", "calls", "-C", two_cpus[1]))


def ends_in_fsync(stack):
    """Since 2.41, glibc makes the call from the functions that let it be cancelled."""
    return re.search(r";fsync(;(libc\.so\.6\+\w+|\w*syscall_cancel\w*)){0,3}$", ";".join(stack))


def test_fsync_from_python(hostprof, prepare, tmp_path):
    stacks = hostprof.follow(prepare(*python_command("syncs", tmp_path / "file")),
                             "-e", "syscall:fsync").stacks

    stacks.assert_all(lambda stack: is_whole(stack) and ends_in_fsync(stack))
    assert Counter(map(functions, stacks.elements())) == {
        ("<module>", "main", "commit"): 20, ("<module>", "main", "checkpoint"): 5}


def test_fsync_from_java(hostprof, prepare, tmp_path):
    workload = prepare(*java.java_command("Syncs", tmp_path / "file"))
    run = hostprof.start("-p", workload.pid, "-e", "syscall:fsync")
    assert workload.release().process.stdout.readline() == "done\n"
    stacks = run.stop().stacks

    assert stacks.total() == 20
    stacks.assert_all(lambda stack: ends_in_fsync(stack) and java.methods(stack)[:3] == (
        "shop.Syncs.main", "shop.Syncs.commit", "java.io.FileDescriptor.sync"))


def assert_forks(stacks, count):
    assert stacks.total() == count
    stacks.assert_all(lambda stack: stack[-1] == "kernel_clone_[k]"
                      and not any(map(TRACING.search, filter(is_kernel, stack))))


def test_tracepoint(hostprof, prepare):
    stacks = hostprof.follow(prepare(build("calls"), 1, 3), "-e", "sched:sched_process_fork").stacks

    assert_forks(stacks, 3)
    stacks.assert_chain("main", at_least=3)


def test_own_calls_are_left_out(hostprof, prepare):
    recording = hostprof.watch([prepare(build("calls"))], "-e", "raw_syscalls:sys_enter",
                               "--group-by", "comm")

    assert "calls" in recording.stacks.roots() and "hostprof" not in recording.stacks.roots()


def test_profile_is_labelled_as_counts(hostprof, prepare, tmp_path):
    path, page = tmp_path / "it.pb.gz", tmp_path / "it.html"
    hostprof.follow(prepare(build("calls")), *GETPPID, "-o", "-", "-o", path, "-o", page)

    raw = go_pprof("-raw", path)
    assert "Samples:\nsyscall:getppid/count\n" in raw and "nanoseconds" not in raw
    for layout in ("table", "overview"):
        assert report("--format", layout, path).startswith("1200 syscall:getppid, host ")
    assert '"type":"syscall:getppid"' in page.read_text()


def test_agent(hostprof, prepare, tmp_path):
    workload = prepare(build("calls"))
    run = hostprof.launch("agent", *GETPPID, "-p", workload.pid, "--output-dir", tmp_path / "out",
                          "--summary", "summary.json").wait_for_log("every call of syscall:getppid")
    workload.release()

    assert run.outcome().status == 0
    assert by_caller(Stacks.parse(report(tmp_path / "out"))) == [900, 300]
    assert json.loads(run.read("summary.json"))["calls"]["total"] == 1200


def test_top(hostprof, prepare):
    flood = prepare(build("calls"), 10**6).release()
    run = hostprof.launch("top", *GETPPID, "-p", flood.pid)
    wait_until(lambda: "seldom" in run.read("stdout"), "top shows the callers")

    assert re.search(r"syscall:getppid.*CALLS", run.read("stdout"), re.S)


@pytest.mark.parametrize("event", ["syscall:fsync", "major-faults"])
def test_none_fired(hostprof, prepare, event):
    recording = hostprof.record("-e", event, "-c", 1, "-p", prepare(build("calls")).pid,
                                "-d", "50ms")

    assert not recording.stacks
    assert recording.lines(f"{event}: 0 samples")[0].endswith("never fired in what was selected")


@pytest.mark.parametrize("arguments, pattern", [
    ("-e syscall:fsnyc", "unknown system call 'fsnyc'; the nearest are fsync,"),
    ("-e sched:sched_proces_fork", "no tracepoint .* the nearest are sched_process_fork,"),
    ("-e major-fault", "the nearest are major-faults,"),
    ("-e fsync", "use syscall:fsync"),
    ("-e syscalll:fsync", "use syscall:fsync"),
    ("-e sched:*", "no wildcards"),
    ("-e tracepoint:sched:sched_switch", "none of .* SUBSYSTEM:TRACEPOINT"),
    ("-e usdt:libc:setjmp", "none of .* uprobe:FILE:FUNCTION"),
    ("-e syscall:", "needs a name"),
    ("-e syscalls:sys_exit_fsync", "use syscall:NAME"),
    ("-e kretprobe:vfs_read", "no return probes; use kprobe:vfs_read"),
    ("-e lock:contention_end", "deadlock"),
    ("-e syscall:fsync --mode off-cpu", "counts calls, and --mode off-cpu measures time"),
    ("-e syscall:fsync --mode wall", "counts calls, and --mode wall measures time"),
    ("-e syscall:fsync -F 99", "-F means nothing"),
    ("-e syscall:fsync -K", "only user frames"),
    ("-e syscall:fsync,syscall:read", "cannot be in a list"),
    ("-e cpu-clock -e syscall:read", "cannot be in a list"),
    ("-e uprobe:malloc", "needs a file and a function"),
    ("-e uprobe:libc:malloc", "not for the whole host"),
    ("-e uprobe:libc:malloc --comm calls", "not for the whole host"),
    ("-e uprobe:libc:malloc --unwind fp -- true", "skip its caller"),
])
def test_wrong_usage(hostprof, arguments, pattern):
    hostprof.run("-d", 1, *arguments.split()).assert_refused(2, pattern)


def test_check(hostprof):
    findings = check(hostprof, *GETPPID)
    has_kprobes = os.path.exists("/sys/bus/event_source/devices/kprobe")

    findings.assert_says("ok", "event syscall:getppid", "can be counted")
    findings.assert_says("ok", "counting calls", "^system calls, tracepoints",
                         ", kprobes" if has_kprobes else "has no kprobes")
    check(hostprof, "-e", "major-faults").assert_says("ok", "event major-faults")


def on_guests(*usual):
    return pytest.mark.parametrize("kernel", [
        pytest.param(kernel, marks=() if kernel in usual else pytest.mark.slow)
        for kernel in MATRIX])


@on_guests("5.10-arm64")
def test_kprobe(shared_guest, kernel):
    """On arm64 the kernel's own walk skips the probed function's caller."""
    guest = shared_guest(kernel)
    stacks = guest.hostprof.follow(guest.prepare(guest.build("calls")),
                                   "-e", "kprobe:__task_pid_nr_ns").stacks.holding("getppid")

    assert by_caller(stacks) == [900, 300]
    stacks.assert_all(lambda stack: stack[-2].endswith("sys_getppid_[k]")
                      and stack[-1] == "__task_pid_nr_ns_[k]" and user_frames(stack)[0] == "_start")


@on_guests("5.10-amd64")
def test_system_call_on_other_kernels(shared_guest, kernel):
    """These catch it at its own function, by a kprobe."""
    guest = shared_guest(kernel)
    recording = guest.hostprof.follow(guest.prepare(guest.build("calls"), "compat"), *GETPPID, "-v")

    assert_exact(recording)
    assert recording.lines("sys_getppid")


@on_guests()
def test_the_other_kinds_on_other_kernels(shared_guest, kernel):
    guest = shared_guest(kernel)
    program = guest.build("calls")

    assert_forks(guest.hostprof.follow(guest.prepare(program, 1, 3),
                                       "-e", "sched:sched_process_fork").stacks, 3)
    assert_exact(guest.hostprof.follow(guest.prepare(program), "-e", "uprobe:calls:ask"))
    number = 173 if kernel.endswith("arm64") else 110
    assert_exact(guest.hostprof.follow(guest.prepare(program, "compat"), "-e", f"syscall:{number}"))
    guest.hostprof.run("-e", "kprobe:vfs_fsynk", "-d", 1).assert_refused(2, "nearest.* vfs_fsync")


@pytest.mark.slow
def test_calls_that_preempt_each_other(boot):
    """A uprobe's program can be preempted, and what its guard then turns away is counted."""
    guest = boot("6.12-amd64", append="preempt=full")
    by_kprobe, by_uprobe = (
        guest.hostprof.follow(guest.prepare(guest.build("calls"), 1, 4), "-e", event)
        for event in ("syscall:getppid", "uprobe:calls:ask"))

    assert by_kprobe.summary["calls"]["missed"] == 0
    for recording in (by_kprobe, by_uprobe):
        calls = recording.summary["calls"]
        assert calls["total"] + calls["missed"] == pytest.approx(
            4800, rel=0.15 if calls["thinned_samples"] else 0)
        assert bool(calls["missed"]) == bool(recording.lines("missed, while the same CPU"))
        assert sum(by_caller(recording.stacks)) == calls["total"]
