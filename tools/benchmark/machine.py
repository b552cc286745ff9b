"""What the machine lacks for a run, and what a reader of the figures must know of it."""

import os
import platform
import re
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

from benchmark.processes import Command, in_pid_namespace, own_cgroup
from benchmark.workloads import FPM, NGINX

ALWAYS_NEEDED = ["gcc", "pgrep", "taskset", "time", "nsenter", "unshare"]
NEEDED = {"perf-dwarf": ["perf"], "perf-fp": ["perf"], "bpftrace": ["bpftrace"],
          "py-spy": ["py-spy"], "offcputime": ["offcputime"],
          "redis": ["redis-check-rdb", "redis-benchmark"], "javac": ["java", "javac"],
          "nginx": ["wrk", shutil.which("nginx") or str(NGINX)],
          "typescript": ["node", "tsc"], "rubocop": ["rubocop"], "mediawiki": ["php", str(FPM)]}


def first_line(command: Command) -> str:
    return subprocess.run(command, capture_output=True, text=True).stdout.partition("\n")[0]


def lacks_package(name: str) -> bool:
    query = ["dpkg-query", "-W", "-f", "${db:Status-Status}\n", name]
    return bool(shutil.which(query[0])) and first_line(query) != "installed"


def obstacles(hostprof: Path, chosen: list[str]) -> Iterator[str]:
    """chosen has the names of profilers and workloads."""
    if not shutil.which(hostprof):
        yield f"{hostprof} is missing; 'make' builds it"
    needed = {*ALWAYS_NEEDED, *(program for name in chosen for program in NEEDED.get(name, []))}
    missing = sorted(Path(program).name for program in needed if not shutil.which(program))
    # Only it names the roots of threads and of the loader.
    if {"gcc", "javac"} & set(chosen) and lacks_package("libc6-dbg"):
        missing.append("libc6-dbg")
    if missing:
        yield f"missing: {', '.join(missing)}; 'sudo tools/bench --install' gets what is needed"
    cgroup = own_cgroup()
    if os.geteuid() != 0:
        yield "the profilers need root; run it with sudo"
    elif not cgroup or not os.access(cgroup, os.W_OK):
        yield "cgroup2 is not mounted, or read-only; the workloads need a cgroup of their own"
    for name in ("bpftrace", "offcputime"):
        if name in chosen and in_pid_namespace():
            yield (f"in a PID namespace {name} would look at the wrong processes; "
                   "leave it out of --profilers")


def describe(hostprof: Path, chosen: list[str]) -> dict[str, str]:
    models = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    programs = [str(hostprof), *(name for name in ("perf", "bpftrace", "py-spy")
                                 if any(name in NEEDED.get(one, []) for one in chosen))]
    return {"CPUs": f"{len(os.sched_getaffinity(0))} of {models[0] if models else 'no name'}, "
                    f"{platform.machine()}",
            "System": f"{platform.freedesktop_os_release()['PRETTY_NAME']}, "
                      f"Linux {platform.release().partition('-')[0]}",
            "Profilers": ", ".join(first_line([program, "--version"]) for program in programs),
            "Load average before the run": f"{os.getloadavg()[0]:.1f}"}
