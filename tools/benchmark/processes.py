"""Starts processes in a cgroup of their own, by which they are filtered, timed and ended."""

import os
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from benchmark import Failure

PATIENCE_S = 120
INITIAL_PID_NAMESPACE = "pid:[4026531836]"

Command = Sequence[str | Path]


def wait_until(condition: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        if time.monotonic() > deadline:
            raise Failure(f"waited {PATIENCE_S} s until {what}")
        time.sleep(0.005)


def in_pid_namespace() -> bool:
    return os.readlink("/proc/self/ns/pid") != INITIAL_PID_NAMESPACE


def on_cpu(index: int) -> list[str]:
    """A prefix that keeps a command on the first (0) or the last (-1) of our CPUs."""
    return ["taskset", "-c", str(sorted(os.sched_getaffinity(0))[index])]


def own_cgroup() -> Path | None:
    own = Path("/proc/self/cgroup").read_text().partition("0::")[2].strip()
    mounts = [line.split() for line in Path("/proc/self/mounts").read_text().splitlines()]
    return next((Path(mount[1] + own) for mount in mounts if mount[2] == "cgroup2"), None)


class Group:
    def __init__(self, cgroup: Path) -> None:
        self.cgroup = cgroup
        self.started: list[subprocess.Popen[bytes]] = []

    def start(self, command: Command, stdin: int = subprocess.DEVNULL,
              stdout: int | IO[bytes] = subprocess.DEVNULL) -> subprocess.Popen[bytes]:
        enter: Command = ["sh", "-ec", 'echo $$ >"$0/cgroup.procs"; exec "$@"', self.cgroup]
        self.started.append(subprocess.Popen([*enter, *command], stdin=stdin, stdout=stdout,
                                             start_new_session=True))
        return self.started[-1]

    def prepare(self, command: Command) -> subprocess.Popen[bytes]:
        """For a program of tests/workloads, which starts work once its stdin is closed."""
        process = self.start(command, subprocess.PIPE, subprocess.PIPE)
        if not process.stdout or process.stdout.readline() != b"ready\n":
            raise Failure(f"did not start: {' '.join(map(str, command))}")
        return process

    def check_alive(self) -> None:
        if any(process.poll() is not None for process in self.started):
            raise Failure("the workload has ended")

    def pids(self) -> list[int]:
        return list(map(int, (self.cgroup / "cgroup.procs").read_text().split()))

    def cpu_seconds(self) -> float:
        return int((self.cgroup / "cpu.stat").read_text().split()[1]) / 1e6

    def end(self) -> None:
        for process in self.started:
            if process.returncode is None:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.wait()
        wait_until(lambda: "populated 0" in (self.cgroup / "cgroup.events").read_text(),
                   "the workload has ended")


def release(process: subprocess.Popen[bytes]) -> None:
    assert process.stdin
    process.stdin.close()


@contextmanager
def new_group() -> Iterator[Group]:
    parent = own_cgroup()
    assert parent
    group = Group(parent / f"hostprof-bench-{os.urandom(4).hex()}")
    group.cgroup.mkdir()
    try:
        yield group
    finally:
        group.end()
        group.cgroup.rmdir()
