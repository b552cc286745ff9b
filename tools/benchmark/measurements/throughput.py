"""What a workload gets done with and without hostprof. All share one CPU.

hostprof's threads work in batches, which a short window would miss. So pairs of windows leave their
time out, and their share comes from a long recording.
"""

import math
import operator
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial

from benchmark import Failure, profilers, workloads
from benchmark.processes import on_cpu
from benchmark.profilers import Profiler, Subject
from benchmark.recording import Recording, record
from benchmark.results import Figures, Results
from benchmark.rounds import SETTLE_S, Plan, noting_failure, take_turns
from benchmark.switch import Switch, switch_of
from benchmark.usage import cpu_seconds
from benchmark.workloads import Progress, Stage, build, new_stage

RATE_HZ = 99
WINDOW_S = 0.3
PAIRS = 100
# These map no code, so all that hostprof costs them in the kernel ends with its sampling. A VM's
# speed drifts, and brief windows with nothing between them see far less of that.
SWITCHED = ("redis",)
SWITCHED_WINDOW_S = 3 / RATE_HZ
SWITCHED_PAIRS = 1500
# By then hostprof has read what it reads only once.
STEADY_AFTER_S = 3
SHARE_S = 4


def record_all(stage: Stage, profiler: Profiler) -> AbstractContextManager[Recording]:
    """The clients too, since they share the CPU."""
    everyone = [process.pid for process in stage.work.started + stage.clients.started]
    return record(profiler, Subject(everyone, stage.work.cgroup), RATE_HZ, stage.prefix)


def rate_of(progress: Progress, clock: Callable[[], float], seconds: float) -> float:
    before, began = progress(), clock()
    time.sleep(seconds)
    done = progress() - before
    if not done:
        raise Failure("the workload stands still")
    return done / (clock() - began)


def clock_without(pid: int) -> Callable[[], float]:
    return lambda: time.monotonic() - cpu_seconds(pid)


def worked_seconds(stage: Stage) -> float:
    return stage.work.cpu_seconds() + stage.clients.cpu_seconds()


def check_samples(recording: Recording, sampled_s: float, worked_share: float) -> None:
    """A profiler that took too few would seem cheap, and one that ignored the switch free."""
    samples, due = recording.finish().total(), sampled_s * worked_share * RATE_HZ
    # Where others use the CPU too, chance decides whom a sample finds.
    deviation = math.sqrt(due * max(0, 1 - worked_share))
    if abs(samples - due) >= max(0.3 * due, 4 * deviation) or not samples:
        raise recording.failure(f"took {samples} samples, where {due:.0f} were due")


def restarted_pair(stage: Stage, progress: Progress, profiler: Profiler, number: int) -> Figures:
    def bare() -> Figures:
        time.sleep(SETTLE_S)
        return {"bare": rate_of(progress, time.monotonic, WINDOW_S)}

    def profiled() -> Figures:
        with record_all(stage, profiler) as recording:
            clock, began = clock_without(recording.pid()), time.monotonic()
            worked_s = worked_seconds(stage)
            time.sleep(SETTLE_S)
            rate = rate_of(progress, clock, WINDOW_S)
            if profiler.name in profilers.FLOORS:
                recording.stop()
            else:
                passed_s = time.monotonic() - began
                check_samples(recording, passed_s, (worked_seconds(stage) - worked_s) / passed_s)
            return {"profiled": rate}

    return bare() | profiled() if number % 2 else profiled() | bare()


def switched_pair(switch: Switch, pid: int, progress: Progress, _: Profiler,
                  number: int) -> Figures:
    figures = {}
    for key in ("bare", "profiled") if number % 2 else ("profiled", "bare"):
        switch.turn(key == "profiled")
        figures[key] = rate_of(progress, clock_without(pid), SWITCHED_WINDOW_S)
    return figures


def share_once(stage: Stage, pid: int, seconds: float, _: Profiler, number: int) -> Figures:
    def used() -> tuple[float, float]:
        return cpu_seconds(pid), worked_seconds(stage)

    before = used()
    time.sleep(seconds)
    own, theirs = map(operator.sub, used(), before)
    stage.check_alive()
    return {"own_percent": 100 * own / (own + theirs)}


def in_one_recording(plan: Plan, results: Results, name: str, stage: Stage, progress: Progress,
                     ours: Profiler) -> None:
    with record_all(stage, ours) as recording:
        pid, began = recording.pid(), time.monotonic()
        worked_s, off_s = worked_seconds(stage), 0.0
        time.sleep(STEADY_AFTER_S)
        take_turns(results, "share", name, [ours], range(plan.rounds or 3),
                   partial(share_once, stage, pid, plan.seconds or SHARE_S))
        if name in SWITCHED:
            with switch_of(pid) as switch:
                take_turns(results, "throughput", name, [ours],
                           range(plan.pairs or SWITCHED_PAIRS),
                           partial(switched_pair, switch, pid, progress))
            off_s = switch.off_s
        passed_s = time.monotonic() - began
        check_samples(recording, passed_s - off_s, (worked_seconds(stage) - worked_s) / passed_s)


def measure(plan: Plan, results: Results) -> None:
    builds = plan.named(*profilers.BUILDS)
    for name in [name for name in plan.workloads if name in workloads.COUNTED and builds]:
        with (noting_failure(results, f"throughput, {name}"),
              new_stage(plan.folder, on_cpu(-1)) as stage):
            progress = workloads.COUNTED[name](stage)
            if name not in SWITCHED:
                floor = profilers.bare_listener(build("bare_listener", plan.folder))
                take_turns(results, "throughput", name, [*builds, floor],
                           range(plan.pairs or PAIRS), partial(restarted_pair, stage, progress))
            for ours in builds:
                in_one_recording(plan, results, name, stage, progress, ours)
