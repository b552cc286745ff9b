"""How much of the time of a crowd of threads a wall-clock profile has. They start after it."""

import json
from dataclasses import replace
from functools import partial

from benchmark import profilers
from benchmark.profilers import Profiler
from benchmark.recording import record
from benchmark.results import Figures, Results
from benchmark.rounds import Plan, take_turns
from benchmark.workloads import build, new_stage

RATE_HZ = 99
SECONDS = 6
BUSY, LATE = "2,000 busy threads", "10,000 threads that sleep"
# Threads, and the microseconds of each nap.
CROWDS = {BUSY: (2000, 2000), LATE: (10000, 1_000_000)}


def in_wall_mode(ours: Profiler) -> Profiler:
    return replace(ours, record=lambda subject, hz: [*ours.record(subject, hz), "--mode", "wall",
                                                     "--summary", "summary"])


def is_true(stack: str) -> bool:
    return "[unknown]" not in stack and "[truncated]" not in stack


def once(plan: Plan, threads: int, nap_us: int, profiler: Profiler, _: int) -> Figures:
    milliseconds = round(1000 * (plan.seconds or SECONDS))
    with new_stage(plan.folder) as stage:
        crowd = stage.work.prepare([build("crowd", plan.folder),
                                    *map(str, (threads, milliseconds, nap_us))])
        # So that a profiler of the process alone does not end with it.
        stage.work.start(["sleep", "infinity"])
        with record(profiler, stage.subject(), RATE_HZ) as recording:
            lives_us = int(crowd.communicate()[0].split()[1])
            recording.stop()
            lost_s = json.loads((recording.folder / "summary").read_text())["time"]["lost_s"]
            lines = [line.rpartition(" ") for line in
                     (recording.folder / "profile").read_text().splitlines()
                     if line.startswith("crowd;")]
    counted_us = 1e6 * lost_s + sum(int(us) for _, _, us in lines)
    return {"true": 100 * sum(int(us) for stack, _, us in lines if is_true(stack)) / lives_us,
            "nowhere": 100 * (1 - counted_us / lives_us), "cpu_s": recording.cpu_s}


def measure(plan: Plan, results: Results) -> None:
    builds = list(map(in_wall_mode, plan.named(*profilers.BUILDS)))
    for case, (threads, nap_us) in CROWDS.items():
        take_turns(results, "crowd", case, builds, range(plan.rounds or 3),
                   partial(once, plan, threads, nap_us))
