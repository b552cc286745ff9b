"""Each way that a run ends writes the profile."""

import signal

import pytest

from harness.processes import let_work, stat_fields, thread_ids
from harness.workloads import ENDLESS_MS, build


def test_duration(hostprof, busy):
    recording = hostprof.record("-p", busy.pid, "-d", "400ms")

    assert 0.39 <= recording.summary["duration_s"] < 10
    recording.stacks.assert_chain("main", "outer", "inner", at_least=10)


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM], ids=["INT", "TERM"])
def test_signal(hostprof, busy, signal_number):
    run = hostprof.start("-p", busy.pid)
    let_work(busy.pid, 0.15)

    run.stop(signal_number).stacks.assert_chain("main", "outer", "inner")
    assert busy.process.poll() is None


@pytest.mark.parametrize("how, status", [
    (("exit", 0), 0), (("exit", 7), 7), (("segv",), 128 + signal.SIGSEGV),
], ids=["success", "failure", "crash"])
def test_command_gives_its_status(hostprof, how, status):
    recording = hostprof.record("--", build("ending"), *how, status=status)

    assert recording.stacks.under("ending").holding("main")


def test_command_outlives_the_duration(hostprof):
    script = 'echo $$ >pid; exec "$0" "$1"'
    run = hostprof.launch_recording("-d", "500ms", "--", "sh", "-c", script, build("spin"),
                                    ENDLESS_MS)

    assert run.finish().stacks.holding("inner")
    pid = int(run.read("pid"))
    let_work(pid, 0.05)
    assert stat_fields(pid)[0] == "R"


def test_command_starts_as_it_would_without_hostprof(hostprof, children, tmp_path):
    script = "exec >$0; grep -E '^Sig(Blk|Ign)' /proc/self/status; ulimit -a; ls /proc/self/fd"
    limits = ["prlimit", "--nofile=256:"]
    children.start([*limits, "bash", "-c", script, tmp_path / "alone"]).wait()

    hostprof.record("--", "bash", "-c", script, tmp_path / "profiled", prefix=limits)

    assert (tmp_path / "profiled").read_text() == (tmp_path / "alone").read_text()


def test_failing_thread_ends_the_run(hostprof, children, busy):
    run = hostprof.start("-p", busy.pid)
    let_work(busy.pid, 0.2)

    waits = "/^epoll_p?wait"
    children.start(["strace", "-o", "/dev/null", "-p", thread_ids(run.pid)["hostprof-drain"],
                    "-e", f"trace={waits}", "-e", f"inject={waits}:error=EIO"])
    recording = run.finish(status=1)

    assert len(recording.errors) == 1 and "Input/output error" in recording.errors[0]
    recording.stacks.assert_chain("main", "outer", "inner")
