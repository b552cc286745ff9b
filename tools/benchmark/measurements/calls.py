"""How much the counting of a system call slows a loop of the cheapest one.

The rate is by the loop's own CPU time, which includes the BPF programs.
"""

import time
from dataclasses import replace
from functools import partial

from benchmark import profilers
from benchmark.processes import on_cpu
from benchmark.profilers import Profiler
from benchmark.recording import record
from benchmark.results import Figures, Results
from benchmark.rounds import SETTLE_S, Plan, take_turns
from benchmark.workloads import Stage, build, new_stage

ANOTHER, ITSELF = "syscall:fsync", "syscall:getppid"
WINDOW_S = 0.2


def prepare(plan: Plan, stage: Stage) -> None:
    stage.work.prepare([*on_cpu(0), build("syscall_loop", plan.folder),
                        str(round(1000 * (plan.seconds or WINDOW_S)))])


def play(stage: Stage) -> float:
    return float(stage.work.started[0].communicate()[0].split()[-1])


def pair(plan: Plan, profiler: Profiler, number: int) -> Figures:
    def bare() -> Figures:
        with new_stage(plan.folder) as stage:
            prepare(plan, stage)
            return {"bare": play(stage)}

    def profiled() -> Figures:
        with new_stage(plan.folder) as stage:
            prepare(plan, stage)
            # So that hostprof does not end with the loop.
            stage.work.start(["sleep", "infinity"])
            with record(profiler, stage.subject(), 0) as recording:
                time.sleep(SETTLE_S)
                rate = play(stage)
                recording.stop()
        return {"profiled": rate}

    return bare() | profiled() if number % 2 else profiled() | bare()


def counting(event: str, ours: Profiler) -> Profiler:
    return replace(ours, record=lambda subject, hz: [ours.program, "-e", event,
                                                     "-p", subject.pid_list()])


def measure(plan: Plan, results: Results) -> None:
    for event in (ANOTHER, ITSELF):
        take_turns(results, "calls", event,
                   [counting(event, ours) for ours in plan.named(profilers.HOSTPROF)],
                   range(plan.pairs or 30), partial(pair, plan))
