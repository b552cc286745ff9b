"""Processes that end: failures are reported, and going away is routine."""

import signal

import pytest

from harness.processes import let_work
from harness.sandboxes.cgroups import enter
from harness.stacks import TRUNCATED
from harness.workloads import build


def exit_lines(recording):
    return recording.lines(") exited with code ") + recording.lines(") was killed by ")


def test_failures_are_reported_from_a_network_namespace(hostprof, prepare):
    failing, crashing, fine = [prepare(build("ending"), *how)
                               for how in (("exit", 7), ("segv",), ("exit", 0))]

    recording = hostprof.watch([failing, crashing, fine], prefix=["unshare", "--net"])

    assert exit_lines(recording) == [
        f"hostprof: process {failing.pid} (ending) exited with code 7",
        f"hostprof: process {crashing.pid} (ending) was killed by SIGSEGV"]
    assert sorted(recording.summary["exits"], key=lambda entry: entry["pid"]) == [
        {"pid": failing.pid, "comm": "ending", "code": 7},
        {"pid": crashing.pid, "comm": "ending", "signal": "SIGSEGV"}]
    assert not recording.warnings


@pytest.mark.parametrize("how", ["crowd", "leader"])
def test_process_with_threads_is_reported_once(hostprof, prepare, how):
    workload = prepare(build("ending"), how, 3)

    recording = hostprof.follow(workload)

    assert exit_lines(recording) == [
        f"hostprof: process {workload.pid} (ending) exited with code 3"]
    assert recording.summary["exits"] == [{"pid": workload.pid, "comm": "ending", "code": 3}]


def test_thread_that_outlives_its_leader_is_still_profiled(hostprof, prepare):
    stacks = hostprof.follow(prepare(build("ending"), "leader")).stacks

    stacks.holding("after_leader").assert_all(lambda stack: TRUNCATED not in stack, at_least=100)


def test_chosen_process_is_reported_without_a_sample(hostprof, prepare):
    workload = prepare(build("spin"))
    run = hostprof.start("-p", workload.pid, "-F", 1)
    workload.process.kill()

    assert exit_lines(run.finish()) == [
        f"hostprof: process {workload.pid} (spin) was killed by SIGKILL"]


def test_process_that_was_filtered_out_is_not_reported(hostprof, prepare, busy):
    run = hostprof.start("-p", busy.pid)
    prepare(build("ending"), "exit", 7).release().wait()
    recording = run.stop()

    assert not exit_lines(recording) and not recording.summary["exits"]


def test_reports_are_rate_limited_and_the_summary_has_all(hostprof):
    recording = hostprof.record("--", "sh", "-c", "for i in $(seq 300); do (exit 9); done; true")

    assert 1 <= len(exit_lines(recording)) <= 100
    assert [entry["code"] for entry in recording.summary["exits"]] == [9] * 300


@pytest.mark.slow
def test_storm_of_short_processes(hostprof):
    recording = hostprof.record("--", "sh", "-c", "for i in $(seq 1500); do /bin/true; done")

    assert recording.stacks.under("true").total() >= 100
    assert not recording.warnings and not recording.errors and not recording.summary["exits"]


@pytest.mark.parametrize("unwind", ["full", "fp"])
def test_process_that_vanishes_keeps_its_samples(hostprof, busy, unwind):
    run = hostprof.start("--unwind", unwind)
    let_work(busy.pid, 0.15)
    busy.process.send_signal(signal.SIGKILL)
    busy.wait()
    recording = run.stop()

    assert recording.stacks.under("spin").holding("inner").total() >= 50
    assert not recording.warnings and not recording.errors


def test_process_that_lives_within_the_run_is_complete(hostprof, prepare):
    run = hostprof.start()
    prepare(build("spin"), 100).release().wait()

    run.stop().stacks.assert_chain("main", "outer", "inner", at_least=30)


@pytest.mark.parametrize("option", ["--pid", "--comm", "--cgroup"])
def test_chosen_process_that_ends_before_its_first_sample_is_read(hostprof, prepare, cgroups,
                                                                  option):
    folder = option == "--cgroup" and cgroups.with_controller("cpu")
    workload = prepare(*(enter(folder) if folder else []), build("spin"), 100)
    run = hostprof.start(option, {"--pid": workload.pid, "--comm": "spin",
                                  "--cgroup": folder}[option])

    run.process.send_signal(signal.SIGSTOP)
    workload.release().wait()
    run.process.send_signal(signal.SIGCONT)

    run.stop().stacks.assert_chain("main", "outer", "inner", at_least=30)


def test_exec_changes_name_and_code(hostprof, prepare):
    shell = prepare("sh", "-c", 'echo ready; read _; exec "$0"', build("spin"))

    stacks = hostprof.follow(shell).stacks

    stacks.under("spin").assert_chain("main", "outer", "inner")
    assert not stacks.under("sh").holding("inner")
