"""Where the profile, the summary and the log go."""

import contextlib
import os
import pty
import re
import signal
import stat
import subprocess

import pytest

from harness.stacks import Stacks
from harness.waiting import wait_until
from harness.workloads import build


def test_each_output_gets_the_profile(hostprof):
    run = hostprof.launch_recording("-o", "a.folded", "-o", "b.txt", "-o", "-", "--", build("spin"))

    run.finish().stacks.assert_chain("main", "outer", "inner")
    assert run.read("a.folded") == run.read("b.txt") == run.read("stdout")
    assert len(list(run.folder.iterdir())) == 5, "a temporary file is left"


def test_stdout_of_the_command_makes_way_for_the_profile(hostprof):
    assert "hello" in hostprof.record("--", "echo", "hello").lines()

    run = hostprof.launch_recording("-o", "out.folded", "--", "echo", "hello")
    assert run.finish(profile="out.folded").stdout == "hello\n"


def test_old_file_stays_until_the_new_one_is_whole(hostprof, busy, tmp_path):
    output = tmp_path / "out.folded"
    output.write_text("old 1\n")

    run = hostprof.start("-p", busy.pid, "-o", output)
    run.process.kill()
    run.outcome()

    assert output.read_text() == "old 1\n"


def test_pipe_is_written_in_place(hostprof, children, tmp_path):
    fifo = tmp_path / "fifo"
    os.mkfifo(fifo)
    reader = children.start(["cat", fifo], stdout=subprocess.PIPE, text=True)

    assert hostprof.run("-F", 999, "-o", fifo, "--", build("spin")).status == 0

    assert stat.S_ISFIFO(fifo.stat().st_mode)
    assert Stacks.parse(reader.stdout.read()).holding("main", "outer", "inner")


def test_full_device_is_an_error(hostprof):
    outcome = hostprof.run("-F", 999, "-o", "/dev/full", "--", build("spin"), 50)

    assert outcome.status == 1
    assert re.search("/dev/full.*No space left", outcome.errors[0])


def test_closed_pipe_ends_it_quietly(hostprof, prepare):
    workload = prepare(build("spin"), 50)
    run = hostprof.start("-p", workload.pid, stdout=subprocess.PIPE)
    run.process.stdout.close()
    workload.release()
    outcome = run.outcome()

    assert outcome.status in (0, -signal.SIGPIPE)
    assert not outcome.errors and not outcome.warnings


def test_files_belong_to_the_user_of_sudo(hostprof):
    run = hostprof.launch_recording("-o", "out.folded", "--", "true",
                                    env={"SUDO_UID": "8888", "SUDO_GID": "8889"})
    run.finish(profile="out.folded")

    for name in ("out.folded", "summary.json"):
        status = (run.folder / name).stat()
        assert (status.st_uid, status.st_gid) == (8888, 8889)


def test_summary(hostprof, prepare):
    workload = prepare(build("spin"))
    recording = hostprof.follow(workload)
    summary, written = recording.summary, recording.account["written"]

    assert (summary["event"], summary["frequency_hz"]) == ("cpu-clock", 999)
    [process] = summary["processes"]
    assert (process["pid"], process["comm"], process["samples"]) == (workload.pid, "spin", written)
    assert summary["self"]["cpu_s"] > 0 and summary["self"]["peak_memory_bytes"] > 1 << 20
    [last_line] = recording.lines("complete")
    for word in ("cpu-clock", str(written), "named", "lost"):
        assert word in last_line


def test_log_levels(hostprof):
    quiet, normal, verbose = [hostprof.record(*level, "--", "true")
                              for level in (["-q"], [], ["-v"])]

    assert not quiet.lines()
    assert 0 < len(normal.lines()) < len(verbose.lines())
    assert all(line.startswith("hostprof: ") for line in normal.lines() + verbose.lines())
    assert not re.search("[\r\x1b]", verbose.log)


class Terminal:
    def __init__(self):
        self.screen_fd, self.program_fd = pty.openpty()
        os.set_blocking(self.screen_fd, False)
        self.shown = ""

    def read(self):
        with contextlib.suppress(BlockingIOError):
            while True:
                self.shown += os.read(self.screen_fd, 4096).decode()
        return self.shown


@pytest.fixture
def terminal():
    opened = Terminal()
    yield opened
    os.close(opened.screen_fd)
    os.close(opened.program_fd)


def test_progress_line_on_a_terminal(hostprof, busy, terminal):
    run = hostprof.launch_recording("-p", busy.pid, stderr=terminal.program_fd,
                                    env={"TERM": "xterm", "NO_COLOR": "1"})

    def redrawn_lines():
        return set(re.findall(r"\r[^\r\n]*\d+ samples[^\r\n]*(?=\r(?!\n))", terminal.read()))

    wait_until(lambda: len(redrawn_lines()) >= 2 or run.process.poll() is not None,
               "the progress line has changed")
    run.stop()

    assert len(redrawn_lines()) >= 2
    assert not re.search(r"\x1b\[[\d;]*m", terminal.read()), "colour in spite of NO_COLOR"


def test_file_is_replaced_where_seccomp_refuses_faccessat2(hostprof, tmp_path):
    output = tmp_path / "out.folded"
    output.write_text("old 1\n")
    denied = ["strace", "-f", "-o", "/dev/null", "-e", "trace=faccessat2",
              "-e", "inject=faccessat2:error=EPERM"]

    outcome = hostprof.run("-o", output, "--", "true", prefix=denied)

    assert outcome.status == 0, outcome.log
    assert "old" not in output.read_text()
