"""The agent beside many processes, busy CPUs and constant churn, in a PID namespace of theirs."""

import os
import sys
import time
from functools import partial

from benchmark import SOURCES, profilers
from benchmark.processes import wait_until
from benchmark.profilers import Profiler
from benchmark.results import Figures, Results
from benchmark.rounds import Plan, take_turns
from benchmark.usage import MB, child_of, cpu_seconds, status_bytes, uncounted_bytes
from benchmark.workloads import new_stage

CASE = "busy host"
PROCESSES = 1000
NEW_PROCESSES_A_SECOND = 20
INTERVAL_S = 10
INTERVALS = 4


def run_once(plan: Plan, ours: Profiler, number: int) -> Figures:
    cpus, interval_s = len(os.sched_getaffinity(0)), plan.seconds or INTERVAL_S
    output = plan.folder / f"{ours.name}-{number}"
    with new_stage(plan.folder) as stage:
        host = stage.work.prepare(["unshare", "--pid", "--fork", "--kill-child", "--mount-proc",
                                   sys.executable, SOURCES / "bench/busy_host.py", str(PROCESSES),
                                   str(cpus), str(NEW_PROCESSES_A_SECOND)])
        entry = stage.clients.start(["nsenter", "--target", str(child_of(host.pid)), "--pid",
                                     "--mount", ours.program, "agent", "-q", "--output-dir", output,
                                     "--interval", str(interval_s)])

        def has_written() -> bool:
            stage.check_alive()
            return any(path.is_file() for path in output.rglob("*"))

        wait_until(has_written, "the agent has written its first interval")
        pid = child_of(entry.pid)
        start_s, began = cpu_seconds(pid), time.monotonic()
        time.sleep(INTERVALS * interval_s)
        share = (cpu_seconds(pid) - start_s) / (time.monotonic() - began) / cpus
        return {"peak_mb": (status_bytes(pid, "VmHWM") + uncounted_bytes(pid)) / MB,
                "own_percent": 100 * share, "start_s": start_s}


def measure(plan: Plan, results: Results) -> None:
    take_turns(results, "agent", CASE, plan.named(*profilers.BUILDS), range(plan.rounds or 1),
               partial(run_once, plan))
