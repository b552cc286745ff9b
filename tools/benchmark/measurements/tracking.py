"""What it costs a storm of execs that hostprof follows it, the samples aside.

The workload and hostprof share the last CPU, and only the first is sampled. The floor is the bare
listener, since the kernel works out each mapping's path for any that there is.
"""

import os
import time
from dataclasses import replace
from functools import partial

from benchmark import profilers, workloads
from benchmark.measurements.throughput import (SHARE_S, STEADY_AFTER_S, clock_without, rate_of,
                                               share_once)
from benchmark.processes import on_cpu
from benchmark.profilers import Profiler
from benchmark.recording import record
from benchmark.results import Results
from benchmark.rounds import SETTLE_S, Plan, noting_failure, take_turns
from benchmark.workloads import Progress, Stage, build, new_stage

RATES_HZ = (19, 99, 999)
WINDOW_S = 0.15
ROUNDS = 100


def case_of(workload: str, hz: int) -> str:
    return f"{workload}, {hz} Hz"


def on_first_cpu_only(ours: Profiler) -> Profiler:
    first = str(min(os.sched_getaffinity(0)))
    return replace(ours, record=lambda subject, hz: [*ours.record(subject, hz), "-C", first])


def window(stage: Stage, progress: Progress, profiler: Profiler, hz: int) -> float:
    with record(profiler, stage.subject(), hz, stage.prefix) as recording:
        time.sleep(SETTLE_S)
        rate = rate_of(progress, clock_without(recording.pid()), WINDOW_S)
        recording.stop()
    return rate


def in_rounds(plan: Plan, results: Results, name: str, stage: Stage, progress: Progress,
              builds: list[Profiler]) -> None:
    floor = (profilers.bare_listener(build("bare_listener", plan.folder)), 0)
    turns = [(ours, hz) for ours in builds for hz in RATES_HZ]
    for number in range(plan.pairs or ROUNDS):
        first = number % (len(turns) + 1)
        rates = {(profiler.name, hz): window(stage, progress, profiler, hz)
                 for profiler, hz in [*turns[first:], floor, *turns[:first]]}
        for ours, hz in turns:
            results.add("tracking", case_of(name, hz), ours.name, number,
                        {"bare": rates[profilers.BARE_LISTENER, 0],
                         "profiled": rates[ours.name, hz]})


def shares(plan: Plan, results: Results, name: str, stage: Stage, ours: Profiler) -> None:
    for hz in RATES_HZ:
        with record(ours, stage.subject(), hz, stage.prefix) as recording:
            time.sleep(plan.seconds or STEADY_AFTER_S)
            take_turns(results, "share", case_of(name, hz), [ours], range(plan.rounds or 3),
                       partial(share_once, stage, recording.pid(), plan.seconds or SHARE_S / 2))
            recording.stop()


def measure(plan: Plan, results: Results) -> None:
    builds = list(map(on_first_cpu_only, plan.named(*profilers.BUILDS)))
    for name in [name for name in plan.workloads if name in workloads.EXECS and builds]:
        with (noting_failure(results, f"tracking, {name}"),
              new_stage(plan.folder, on_cpu(-1)) as stage):
            in_rounds(plan, results, name, stage, workloads.EXECS[name](stage), builds)
            for ours in builds:
                shares(plan, results, name, stage, ours)
