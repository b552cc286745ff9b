"""The time that a sample takes from a real program, which cannot read the clock for us.

The kernel's tracepoints time the timer's handler. What the interrupt takes besides is known from a
program that does read the clock.
"""

import re
import statistics
import subprocess
import time
from functools import partial

from benchmark import Failure, clocks, profilers, workloads
from benchmark.measurements.sampling import (GAP_RATE_HZ, GAP_STACKS, LEAST_GAPS, USUAL_STACK,
                                             gaps_once)
from benchmark.processes import on_cpu, release
from benchmark.profilers import Profiler
from benchmark.recording import record
from benchmark.results import Figures, Results
from benchmark.rounds import SETTLE_S, Plan, noting_failure, take_turns
from benchmark.workloads import ENDLESS_MS, Stage, build, new_stage

ROUNDS = 12
TRACED_S = 1
# perf mounts tracefs if it has to, which nobody else needs to see.
PERF = ["unshare", "--mount", "perf"]


def parse_handlers(text: str) -> list[clocks.Gap]:
    handlers, entered_ns = [], 0
    for seconds, nanoseconds, edge in re.findall(r"(\d+)\.(\d{9}): +timer:\w+_(entry|exit)", text):
        now_ns = int(seconds + nanoseconds)
        if edge == "exit" and entered_ns:
            handlers.append(clocks.Gap(entered_ns, now_ns - entered_ns))
        entered_ns = now_ns if edge == "entry" else 0
    return handlers


def handler_us(stage: Stage, profiler: Profiler) -> float:
    trace = stage.folder / "timers.data"
    with record(profiler, stage.subject(), GAP_RATE_HZ, on_cpu(0)):
        time.sleep(SETTLE_S)
        subprocess.run([*on_cpu(0), *PERF, "record", "--quiet", "--no-buildid", "--no-bpf-event",
                        "-e", "timer:hrtimer_expire_entry,timer:hrtimer_expire_exit", "-o", trace,
                        "-p", stage.subject().pid_list(), "sleep", str(TRACED_S)],
                       check=True)
    text = subprocess.check_output([*PERF, "script", "--ns", "-F", "time,event", "-i", trace],
                                   text=True)
    lengths = clocks.sample_gaps_ns(parse_handlers(text), GAP_RATE_HZ)
    if len(lengths) < LEAST_GAPS:
        raise Failure(f"only {len(lengths)} timers came at the rate of the samples")
    return statistics.median(lengths) / 1000


def beside_handler_us(plan: Plan) -> float:
    timer = profilers.bare_timer(build("bare_timer", plan.folder))
    stack = GAP_STACKS[USUAL_STACK]
    with new_stage(plan.folder) as stage:
        release(stage.work.prepare([*on_cpu(-1), build("clock_gaps", plan.folder),
                                    *map(str, stack), ENDLESS_MS]))
        inside_us = handler_us(stage, timer)
    return gaps_once(plan, stack, timer, 0)["gap_us"] - inside_us


def interrupt_once(stage: Stage, beside_us: float, profiler: Profiler, _: int) -> Figures:
    inside_us = handler_us(stage, profiler)
    return {"handler_us": inside_us, "gap_us": inside_us + beside_us}


def measure(plan: Plan, results: Results) -> None:
    rivals = plan.named(*profilers.BUILDS, profilers.PERF_DWARF)
    for name in [name for name in plan.workloads if name in workloads.SCRIPTS]:
        with (noting_failure(results, f"interrupts, {name}"),
              new_stage(plan.folder, on_cpu(-1)) as stage):
            beside_us = statistics.median(beside_handler_us(plan) for _ in range(3))
            workloads.PROFILED[name](stage)
            take_turns(results, "interrupts", name, rivals, range(plan.rounds or ROUNDS),
                       partial(interrupt_once, stage, beside_us))
