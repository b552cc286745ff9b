"""What it costs to sample the CPU: in all, for each sample, and at the start."""

import statistics
import time
from functools import partial

from benchmark import Failure, clocks, profilers, quality, workloads
from benchmark.processes import on_cpu, release
from benchmark.profilers import Profiler
from benchmark.recording import record
from benchmark.results import Figures, Results
from benchmark.rounds import SETTLE_S, Plan, noting_failure, take_turns
from benchmark.usage import MB, cpu_seconds
from benchmark.workloads import Stage, build, new_stage

RATE_HZ = 999
HEADLINE = "python"
LONG_S = 10
SHORT_S = 2
WARM_S = 15
# Near 999 Hz, but with a period that no kernel's tick can be taken for.
GAP_RATE_HZ = 1099
GAP_S = 0.5
LEAST_GAPS = 20
USUAL_STACK = "30 frames, 6 KB"
# Frames, and the bytes of each one's locals.
GAP_STACKS = {USUAL_STACK: (30, 144), "100 frames, 32 KB": (100, 272)}
# After the first few rounds only these go on, with the usual stack, to resolve the target.
COMPARED = (*profilers.BUILDS, profilers.PERF_DWARF, profilers.BARE_TIMER)
FEW_GAP_ROUNDS = 5
GAP_ROUNDS = 40


def profile_once(stage: Stage, seconds: float, profiler: Profiler, _: int) -> Figures:
    with record(profiler, stage.subject(), RATE_HZ) as recording:
        time.sleep(seconds)
        profile = recording.finish()
    stage.check_alive()
    return {"cpu_s": recording.cpu_s, "peak_mb": recording.peak_bytes / MB,
            **quality.judge(profile)}


def cost(plan: Plan, results: Results) -> None:
    for name in [name for name in plan.workloads if name in workloads.PROFILED]:
        is_python = name in workloads.PYTHONS
        seconds = plan.seconds or (LONG_S if is_python else SHORT_S)
        rivals = plan.general() + plan.named(profilers.PY_SPY if is_python else "")
        with noting_failure(results, f"cost, {name}"), new_stage(plan.folder) as stage:
            workloads.PROFILED[name](stage)
            take_turns(results, "cost", name, rivals, range(plan.rounds or 3),
                       partial(profile_once, stage, seconds))


def gaps_once(plan: Plan, stack: tuple[int, int], profiler: Profiler, _: int) -> Figures:
    with new_stage(plan.folder) as stage:
        reader = stage.work.prepare([*on_cpu(-1), build("clock_gaps", plan.folder),
                                     *map(str, stack), str(round(1000 * GAP_S))])
        with record(profiler, stage.subject(), GAP_RATE_HZ, on_cpu(0)):
            time.sleep(SETTLE_S)
            printed = reader.communicate()[0].decode()
    lengths = clocks.sample_gaps_ns(clocks.parse_gaps(printed), GAP_RATE_HZ)
    if len(lengths) < LEAST_GAPS:
        raise Failure(f"only {len(lengths)} gaps came at the rate of the samples")
    return {"gap_us": statistics.median(lengths) / 1000, "gaps": len(lengths),
            "gap_p90_us": statistics.quantiles(lengths, n=10)[-1] / 1000}


def gaps(plan: Plan, results: Results) -> None:
    rivals = [*plan.general(), profilers.bare_timer(build("bare_timer", plan.folder))]
    compared = [rival for rival in rivals if rival.name in COMPARED]
    rounds = plan.rounds or GAP_ROUNDS
    for name, stack in GAP_STACKS.items():
        measure = partial(gaps_once, plan, stack)
        take_turns(results, "gaps", name, rivals, range(min(rounds, FEW_GAP_ROUNDS)), measure)
        if name == USUAL_STACK and rounds > FEW_GAP_ROUNDS:
            take_turns(results, "gaps", name, compared, range(FEW_GAP_ROUNDS, rounds), measure)


def start_once(plan: Plan, profiler: Profiler, _: int) -> Figures:
    program, origin_ms = build("clock_face", plan.folder), int(1000 * time.monotonic())
    with new_stage(plan.folder) as stage:
        release(stage.work.prepare([program, str(origin_ms)]))
        with record(profiler, stage.subject(), RATE_HZ) as recording:
            time.sleep(SETTLE_S)
            first_ms = origin_ms + clocks.earliest_ms(recording.finish())
    with new_stage(plan.folder) as stage:
        stage.work.prepare([program, str(origin_ms)])
        with record(profiler, stage.subject(), RATE_HZ) as empty:
            empty.stop()
    return {"first_sample_ms": first_ms - 1000 * recording.launched_s, "cpu_ms": 1000 * empty.cpu_s}


def start(plan: Plan, results: Results) -> None:
    take_turns(results, "start", "clock", plan.general(), range(plan.rounds or 9),
               partial(start_once, plan))


def warm_once(plan: Plan, workload: str, profiler: Profiler, _: int) -> Figures:
    """The second half of a recording that begins with its workload."""
    seconds = plan.seconds or (SHORT_S if workload == "shell" else WARM_S)
    with new_stage(plan.folder) as stage:
        workloads.COLD[workload](stage)
        with record(profiler, stage.subject(), RATE_HZ) as recording:
            time.sleep(seconds)
            own, theirs = -cpu_seconds(recording.pid()), -stage.work.cpu_seconds()
            time.sleep(seconds)
            own, theirs = own + cpu_seconds(recording.pid()), theirs + stage.work.cpu_seconds()
            recording.stop()
        stage.check_alive()
    return {"sample_us": 1e6 * own / (theirs * RATE_HZ), "peak_mb": recording.peak_bytes / MB}


def warm(plan: Plan, results: Results) -> None:
    chosen = [name for name in plan.workloads if name in workloads.COLD]
    for name in ["shell", *chosen] if chosen else []:
        take_turns(results, "warm", name, plan.named(*profilers.BUILDS), range(plan.rounds or 2),
                   partial(warm_once, plan, name))
