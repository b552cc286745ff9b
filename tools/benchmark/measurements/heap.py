"""How much following the heap slows redis, which calls its allocator several times a command.

The rate is by the server's own CPU time, which includes the traps and the BPF programs.
"""

import re
import shutil
import subprocess
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

from benchmark import Failure, profilers
from benchmark.profilers import Profiler
from benchmark.recording import record
from benchmark.results import Figures, Results
from benchmark.rounds import SETTLE_S, Plan, take_turns
from benchmark.workloads import Progress, Stage, new_stage, redis

CASE = "redis"
RIVAL = "bpftrace"
WINDOW_S = 0.5
# As bcc's memleak, but spared the stacks that hostprof does not take either.
SCRIPT = """
uprobe:LIB:malloc { @size[tid] = arg0; }
uprobe:LIB:calloc { @size[tid] = arg0 * arg1; }
uprobe:LIB:realloc { @size[tid] = arg1; delete(@live[arg0]); }
uprobe:LIB:free { delete(@live[arg0]); }
uretprobe:LIB:malloc, uretprobe:LIB:calloc, uretprobe:LIB:realloc
/rand % 524288 < @size[tid]/ { @live[retval] = ustack; }
"""


def own_allocator(folder: Path) -> Path:
    """bpftrace puts its breakpoints in all who map a file, so the server gets a copy."""
    libraries = subprocess.check_output(["ldd", str(shutil.which("redis-check-rdb"))], text=True)
    found = re.search(r"=> (\S*libjemalloc\S*)", libraries)
    if not found:
        raise Failure("this redis has no shared jemalloc")
    (folder / "allocator").mkdir(exist_ok=True)
    return Path(shutil.copy(found[1], folder / "allocator"))


def rate(plan: Plan, stage: Stage, commands: Progress) -> float:
    time.sleep(SETTLE_S)
    commands_before, cpu_before = commands(), stage.work.cpu_seconds()
    time.sleep(plan.seconds or WINDOW_S)
    return (commands() - commands_before) / (stage.work.cpu_seconds() - cpu_before)


def pair(plan: Plan, rival: Profiler, number: int) -> Figures:
    library = own_allocator(plan.folder)
    profiler = replace(rival, record=lambda subject, hz: (
        [RIVAL, "-e", SCRIPT.replace("LIB", str(library))] if rival.name == RIVAL
        else [str(rival.program), "--mode", "heap", "-p", subject.pid_list()]))

    with new_stage(plan.folder) as stage:
        commands = redis(stage, ["env", f"LD_LIBRARY_PATH={library.parent}"])
        bare = rate(plan, stage, commands)
        with record(profiler, stage.subject(), 0) as recording:
            profiled = rate(plan, stage, commands)
            recording.stop()
    return {"bare": bare, "profiled": profiled}


def measure(plan: Plan, results: Results) -> None:
    if CASE in plan.workloads:
        take_turns(results, "heap", CASE, plan.named(profilers.HOSTPROF, RIVAL),
                   range(plan.pairs or 10), partial(pair, plan))
