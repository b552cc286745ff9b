"""How much a profiler of off-CPU time slows two threads that pass a byte to and fro.

They share one CPU, where switches cost the most. The rate is by their own CPU time, which includes
the BPF programs, so other work on the machine matters little.
"""

import re
import time
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from benchmark import profilers
from benchmark.processes import on_cpu, wait_until
from benchmark.profilers import Profiler
from benchmark.recording import record
from benchmark.results import Figures, Results
from benchmark.rounds import SETTLE_S, Plan, take_turns
from benchmark.workloads import Stage, build, new_stage

RATE_HZ = 99
CASE = "ping-pong"


def holds_link(pid: int) -> bool:
    """offcputime does not say when it has begun."""
    with suppress(OSError):
        return any(re.search("^link_type", path.read_text(), re.M)
                   for path in Path(f"/proc/{pid}/fdinfo").iterdir())
    return False


def prepare(plan: Plan, stage: Stage) -> None:
    # Threads, since offcputime takes one pid. The rate comes on stderr.
    stage.work.prepare(["sh", "-c", 'exec "$@" 2>&1', "sh", *on_cpu(0),
                        build("ping_pong", plan.folder), str(round(1000 * (plan.seconds or 1))),
                        "threads"])


def play(plan: Plan, stage: Stage) -> float:
    before = stage.work.cpu_seconds()
    printed = stage.work.started[0].communicate()[0].decode()
    trips = float(re.findall(r"^\d+$", printed, re.M)[0]) * (plan.seconds or 1)
    return trips / (stage.work.cpu_seconds() - before)


def pair(plan: Plan, profiler: Profiler, number: int) -> Figures:
    def bare() -> Figures:
        with new_stage(plan.folder) as stage:
            prepare(plan, stage)
            return {"bare": play(plan, stage)}

    def profiled() -> Figures:
        with new_stage(plan.folder) as stage:
            prepare(plan, stage)
            # So that a profiler of the process alone does not end with it.
            stage.work.start(["sleep", "infinity"])
            with record(profiler, stage.subject(), RATE_HZ) as recording:
                wait_until(lambda: holds_link(recording.pid()), f"{profiler.name} has attached")
                time.sleep(SETTLE_S)
                rate = play(plan, stage)
                recording.stop()
                if "pipe_read" not in (recording.folder / "profile").read_text():
                    raise recording.failure("did not see the waits")
        return {"profiled": rate}

    return bare() | profiled() if number % 2 else profiled() | bare()


def in_off_cpu_mode(ours: Profiler, *options: str) -> Profiler:
    return replace(ours, name=" ".join([ours.name, *options]),
                   record=lambda subject, hz: [ours.program, "--mode", "off-cpu", *options,
                                               "-p", subject.pid_list()],
                   says_when_sampling=b"")


def measure(plan: Plan, results: Results) -> None:
    rivals = [*map(in_off_cpu_mode, plan.named(*profilers.BUILDS)),
              *(in_off_cpu_mode(ours, "--wakers") for ours in plan.named(profilers.HOSTPROF)),
              *plan.named(profilers.OFFCPUTIME)]
    take_turns(results, "waits", CASE, rivals, range(plan.pairs or 20), partial(pair, plan))
