"""Profiles of microseconds, and the workloads' own account of their time."""

from collections import defaultdict
from dataclasses import dataclass

from harness.stacks import Stacks

SLEEP, IO_WAIT, RUNNABLE, THROTTLED = "[sleep]", "[io-wait]", "[runnable]", "[throttled]"
WAITS = (SLEEP, IO_WAIT, RUNNABLE, THROTTLED)
WOKEN_BY, INTERRUPT = "[woken by]", "[interrupt]"
US_PER_S = 1_000_000


def waiter_half(stack):
    return stack[:stack.index(WOKEN_BY)] if WOKEN_BY in stack else stack


def wakers(stacks):
    """The other halves, each from its thread's name."""
    found = Stacks()
    for stack, count in stacks.holding(WOKEN_BY).items():
        found[stack[stack.index(WOKEN_BY) + 1:]] += count
    return found


def ending_in(stacks, *leaves):
    return stacks.where(lambda stack: waiter_half(stack)[-1] in leaves)


def on_cpu(stacks):
    return stacks.where(lambda stack: waiter_half(stack)[-1] not in WAITS)


@dataclass
class Stopwatch:
    wall_us: int = 0
    cpu_us: int = 0

    @property
    def off_cpu_us(self):
        return self.wall_us - self.cpu_us


def read_stopwatches(output):
    """By function, from the lines that stopwatch.h prints."""
    watches = defaultdict(Stopwatch)
    for function, wall_us, cpu_us in map(str.split, output.splitlines()):
        watches[function].wall_us += int(wall_us)
        watches[function].cpu_us += int(cpu_us)
    return dict(watches)


def assert_time(stacks, true_us, within=0.1):
    print(f"{stacks.total()} µs for a true {true_us:.0f}")
    assert abs(stacks.total() - true_us) <= within * true_us, f"not {true_us:.0f} µs: {stacks!r}"


def assert_whole_run(stacks, recording, within=0.05):
    assert_time(stacks, recording.summary["duration_s"] * US_PER_S, within)
