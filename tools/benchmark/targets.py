"""Holds the results against the targets. A target whose spread straddles it is unresolved."""

import operator
from collections.abc import Callable, Iterator
from typing import NamedTuple

from benchmark.estimates import LEAST_PAIRS, Estimate, median_and_range, percent_lost, ratio
from benchmark.measurements import agent, calls, crowd, heap, tracking, waits
from benchmark.measurements.sampling import HEADLINE, USUAL_STACK
from benchmark.profilers import HOSTPROF, OFFCPUTIME, PERF_DWARF, PERF_FP, PY_SPY, WITH_WAKERS
from benchmark.results import Results
from benchmark.workloads import EXECS, PROFILED, PYTHONS, SCRIPTS

MET, MISSED, UNRESOLVED, NOT_MEASURED = "met", "missed", "unresolved", "not measured"
MOST_PERCENT_LOST = {"redis": 1, "execs": 3, "container-execs": 3}
MOST_SAMPLE_US = {"javac": 50, **dict.fromkeys(SCRIPTS, 40)}
AIM_PERCENT_COMPLETE = 99.9
AIM_SAMPLE_US = {"javac": 25}
# A thread is born a moment after its creator has read the clock.
CROWD_CLOCK_ERROR_PERCENT = 0.1


class Target(NamedTuple):
    name: str
    measured: Estimate | None
    layout: str
    must: str
    must_verdict: str
    aim: str
    aim_verdict: str


def at_most(measured: Estimate | None, limit: float) -> str:
    if not measured:
        return NOT_MEASURED
    return MET if measured.high <= limit else MISSED if measured.low > limit else UNRESOLVED


def at_least(measured: Estimate | None, limit: float) -> str:
    return at_most(measured and Estimate(-measured.value, -measured.high, -measured.low), -limit)


def within_noise(lost: Estimate | None, must: float) -> str:
    """An interval that holds zero says nothing, if it holds the must as well."""
    if lost and lost.low > 0:
        return MISSED
    return at_most(lost, must)


def spread(series: dict[int, float]) -> Estimate | None:
    return median_and_range(list(series.values())) if series else None


def by_round(compare: Callable[[float, float], float], ours: dict[int, float],
             theirs: dict[int, float]) -> Estimate | None:
    return spread({number: compare(ours[number], theirs[number])
                   for number in ours if number in theirs})


def against(rival: str, results: Results, measurement: str, case: str, key: str,
            own: str = HOSTPROF) -> Estimate | None:
    """A few rounds give their range, and many a confidence interval."""
    ours, theirs = (results.series(measurement, case, name, key) for name in (own, rival))
    rounds = [number for number in ours if number in theirs]
    if len(rounds) < LEAST_PAIRS:
        return by_round(operator.truediv, ours, theirs)
    return ratio([ours[number] for number in rounds], [theirs[number] for number in rounds])


def ceiling(name: str, measured: Estimate | None, layout: str, must: float,
            aim: float | None = None) -> Target:
    aim = aim or must
    return Target(name, measured, layout, f"{must:g}", at_most(measured, must),
                  f"{aim:g}", at_most(measured, aim))


def lost_in_pairs(results: Results, measurement: str, case: str, profiler: str) -> Estimate | None:
    bare, profiled = (list(results.series(measurement, case, profiler, key).values())
                      for key in ("bare", "profiled"))
    return percent_lost(bare, profiled) if bare else None


def throughput_lost(results: Results, measurement: str, workload: str) -> Estimate | None:
    """hostprof's threads take their share of the CPU, and the workload is slower in the rest."""
    in_pairs = lost_in_pairs(results, measurement, workload, HOSTPROF)
    share = spread(results.series("share", workload, HOSTPROF, "own_percent"))
    if not in_pairs or not share:
        return None
    return Estimate(*(own + lost * (1 - own / 100) for own, lost in zip(share, in_pairs)))


def completeness(results: Results, workload: str) -> Target:
    ours, dwarf, fp = (results.series("cost", workload, profiler, "complete")
                       for profiler in (HOSTPROF, PERF_DWARF, PERF_FP))
    best = {number: max(share, fp.get(number, 0)) for number, share in dwarf.items()}
    theirs = spread(best)
    return Target(f"Complete stacks on {workload}, %", spread(ours), ".2f",
                  f"perf's {theirs.value:.2f}" if theirs else "perf's",
                  at_least(by_round(operator.sub, ours, best), 0),
                  str(AIM_PERCENT_COMPLETE), at_least(spread(ours), AIM_PERCENT_COMPLETE))


def judge(results: Results) -> Iterator[Target]:
    yield ceiling("Own CPU on python, against perf-dwarf",
                  against(PERF_DWARF, results, "cost", HEADLINE, "cpu_s"), ".3f", 0.1, 0.05)
    yield ceiling("Time taken by a sample, against perf-dwarf",
                  against(PERF_DWARF, results, "gaps", USUAL_STACK, "gap_us"), ".2f", 1.25, 1)
    yield ceiling("Peak memory on python, MB",
                  spread(results.series("cost", HEADLINE, HOSTPROF, "peak_mb")), ".1f", 16, 12)
    for workload, must in MOST_PERCENT_LOST.items():
        lost = throughput_lost(results, "throughput", workload)
        yield Target(f"Throughput lost by {workload}, %", lost, ".2f", str(must),
                     at_most(lost, must), "within noise", within_noise(lost, must))
    for case in (tracking.case_of(name, hz) for name in EXECS for hz in tracking.RATES_HZ):
        yield ceiling(f"Lost beyond the bare listener by {case}, samples aside, %",
                      throughput_lost(results, "tracking", case), ".1f", 4, 1)
    for workload in PYTHONS:
        yield ceiling(f"Own CPU on {workload}, against py-spy",
                      against(PY_SPY, results, "cost", workload, "cpu_s"), ".3f", 0.1)
    for workload, must in MOST_SAMPLE_US.items():
        theirs, shell = (results.series("warm", case, HOSTPROF, "peak_mb")
                         for case in (workload, "shell"))
        yield ceiling(f"Own CPU for a sample of {workload}, µs",
                      spread(results.series("warm", workload, HOSTPROF, "sample_us")), ".0f", must,
                      AIM_SAMPLE_US.get(workload))
        yield ceiling(f"More memory on {workload} than on a shell, MB",
                      by_round(operator.sub, theirs, shell), ".1f", 16)
    for workload in SCRIPTS:
        yield ceiling(f"Time taken by a sample of {workload}, against perf-dwarf",
                      against(PERF_DWARF, results, "interrupts", workload, "gap_us"), ".2f", 1.5)
    for how, ours in (("in off-CPU mode", HOSTPROF), ("with --wakers", WITH_WAKERS)):
        kept = against(OFFCPUTIME, results, "waits", waits.CASE, "profiled", ours)
        yield Target(f"Round trips {how}, against offcputime", kept, ".2f",
                     "1", at_least(kept, 1), "1", at_least(kept, 1))
    yield ceiling("Lost by a loop of one system call while another is counted, %",
                  lost_in_pairs(results, "calls", calls.ANOTHER, HOSTPROF), ".1f", 10)
    kept = against(heap.RIVAL, results, "heap", heap.CASE, "profiled")
    yield Target("Commands of redis with --mode heap, against bpftrace", kept, ".2f",
                 "1", at_least(kept, 1), "1", at_least(kept, 1))
    true = spread(results.series("crowd", crowd.BUSY, HOSTPROF, "true"))
    yield Target(f"Time of {crowd.BUSY} with a true stack, %", true, ".2f",
                 "98", at_least(true, 98), "99.9", at_least(true, 99.9))
    yield ceiling(f"Time of {crowd.LATE} that is counted nowhere, %",
                  spread(results.series("crowd", crowd.LATE, HOSTPROF, "nowhere")), ".2f",
                  CROWD_CLOCK_ERROR_PERCENT)
    peak, share = (spread(results.series("agent", agent.CASE, HOSTPROF, key))
                   for key in ("peak_mb", "own_percent"))
    yield ceiling("Peak memory of the agent, MB", peak, ".1f", 64)
    yield ceiling("The agent's share of all CPUs, %", share, ".3f", 0.3)
    for workload in PROFILED:
        yield completeness(results, workload)
