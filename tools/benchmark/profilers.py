"""How each profiler is run: on cpu-clock, at a given rate, and on the benchmark's processes alone.

Each runs in a temporary folder, leaves its profile on stdout, and ends on SIGINT.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from benchmark import stacks
from benchmark.processes import Command

HOSTPROF = "hostprof"
BASELINE = "baseline"
BUILDS = (HOSTPROF, BASELINE)
WITH_WAKERS = f"{HOSTPROF} --wakers"
PERF_DWARF = "perf-dwarf"
PERF_FP = "perf-fp"
BARE_TIMER = "bare-timer"
BARE_LISTENER = "bare-listener"
FLOORS = [BARE_TIMER, BARE_LISTENER]
PY_SPY = "py-spy"
OFFCPUTIME = "offcputime"
# These two take part only in what they are made for.
SPECIALISTS = [PY_SPY, OFFCPUTIME]
NAMES = [HOSTPROF, "hostprof-fp", PERF_DWARF, PERF_FP, "bpftrace", *SPECIALISTS]


class Subject(NamedTuple):
    """The same processes in two ways: these with their descendants, and all in the cgroup."""
    pids: list[int]
    cgroup: Path

    def pid_list(self) -> str:
        return ",".join(map(str, self.pids))


@dataclass
class Profiler:
    name: str
    record: Callable[[Subject, int], Command]
    says_when_sampling: bytes
    parse: Callable[[Iterable[str]], stacks.Profile]
    second_step: Command = ()
    stdin: bytes = b""
    program: Path = Path()
    environment: dict[str, str] = field(default_factory=dict)


def hostprof(name: str, program: Path, unwind: str) -> Profiler:
    def record(subject: Subject, hz: int) -> Command:
        return [program, "-e", "cpu-clock", "-F", str(hz), "--unwind", unwind,
                "-p", subject.pid_list()]

    return Profiler(name, record, b"sampling", stacks.parse_collapsed, program=program)


def perf(name: str, call_graph: str) -> Profiler:
    def record(subject: Subject, hz: int) -> Command:
        # With BPF events it would take a second to end. It answers the ping once it samples.
        return ["perf", "record", "-e", "cpu-clock", "-F", str(hz), "--call-graph", call_graph,
                "--no-buildid-cache", "--no-bpf-event", "--control", "fd:0,2",
                "-p", subject.pid_list()]

    script = ["perf", "script", "-i", "perf.data", "--no-inline", "-F", "comm,ip,sym"]
    return Profiler(name, record, b"ack\n", stacks.parse_perf_script, script, stdin=b"ping\n")


def bpftrace() -> Profiler:
    def record(subject: Subject, hz: int) -> Command:
        return ["bpftrace", "-e", f"profile:hz:{hz} /cgroup == {subject.cgroup.stat().st_ino}/ "
                                  "{ @[kstack, ustack] = count(); }"]

    # By default it reads a file's symbols again for each stack, and drops stacks beyond 4,096.
    return Profiler("bpftrace", record, b"PROBES_ATTACHED", stacks.parse_bpftrace, environment={
        "BPFTRACE_CACHE_USER_SYMBOLS": "1", "BPFTRACE_MAP_KEYS_MAX": "16384",
        "__BPFTRACE_NOTIFY_PROBES_ATTACHED": "1"})


def py_spy() -> Profiler:
    def record(subject: Subject, hz: int) -> Command:
        return ["sh", "-c", 'exec "$@" >&2', "sh", "py-spy", "record", "--format", "raw",
                "-r", str(hz), "-p", subject.pid_list(), "-o", "profile"]

    return Profiler(PY_SPY, record, b"Sampling", stacks.parse_collapsed)


def offcputime() -> Profiler:
    return Profiler(OFFCPUTIME, lambda subject, hz: [OFFCPUTIME, "-p", str(subject.pids[0])], b"",
                    stacks.parse_collapsed)


def bare_timer(program: Path) -> Profiler:
    return Profiler(BARE_TIMER, lambda subject, hz: [program, subject.pid_list(), str(hz)],
                    b"sampling", stacks.parse_collapsed)


def bare_listener(program: Path) -> Profiler:
    return Profiler(BARE_LISTENER, lambda subject, hz: [program], b"listening",
                    stacks.parse_collapsed)


def choose(names: list[str], program: Path, baseline: Path | None) -> list[Profiler]:
    known = [hostprof(HOSTPROF, program, "full"), hostprof("hostprof-fp", program, "fp"),
             perf(PERF_DWARF, "dwarf"), perf(PERF_FP, "fp"), bpftrace(), py_spy(), offcputime()]
    return [*(profiler for profiler in known if profiler.name in names),
            *([hostprof(BASELINE, baseline, "full")] if baseline else [])]
