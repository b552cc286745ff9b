"""Judges a soak that has ended. Each check gives its figures, whether it passes or not."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import median

from soak_test.agent import KEEP_BYTES, Reading
from soak_test.intervals import KINDS, Interval

MB = 1e6
MAX_DESCRIPTOR_GROWTH = 3
MAX_THREAD_GROWTH = 1
MAX_LOST_SHARE = 0.01
MAX_LATENESS_S = 10
# Intervals are placed by the wall clock, which may be slewed.
MAX_SEAM_NS = 10_000_000

Verdict = tuple[str, bool, str]  # the check, whether it passed, and the figures


@dataclass
class Evidence:
    readings: list[Reading]
    intervals: list[Interval]
    interval_s: float
    summary: Counter[str]  # taken, written and lost
    file_sizes: list[int]  # of those that were kept
    pushed_totals: list[int]
    otlp_parts: int
    push_faults: int
    failures: list[str]
    status: int
    log: str
    kinds: tuple[str, ...] = KINDS  # of load


def check_flatness(readings: list[Reading], max_growth_mb: float) -> Iterator[Verdict]:
    """Caches fill in the first half. After that, the last quarter must be like the third."""
    count = len(readings)
    if count < 8:
        yield "readings", False, f"only {count}"
        return
    series: list[tuple[str, list[float], float]] = [
        ("memory", [reading.memory_bytes / MB for reading in readings], max_growth_mb),
        ("descriptors", [reading.descriptors for reading in readings], MAX_DESCRIPTOR_GROWTH),
        ("threads", [reading.threads for reading in readings], MAX_THREAD_GROWTH)]
    for name, values, limit in series:
        medians = [median(values[count * i // 4:count * (i + 1) // 4]) for i in range(4)]
        growth = medians[3] - medians[2]
        yield name, growth <= limit, (
            f"{', '.join(f'{value:.4g}' for value in medians)} by quarter, {max(values):.4g} at "
            f"most; the last grew by {growth:.2g} (limit {limit:g})")


def is_balanced(interval: Interval) -> bool:
    account = interval.account
    return (account["taken"] == account["written"] + account["lost"]
            and interval.total == account.get("microseconds", account["written"]))


def check_account(evidence: Evidence) -> Iterator[Verdict]:
    intervals, summary = evidence.intervals, evidence.summary
    wrong = [interval for interval in intervals if not is_balanced(interval)]
    yield "balance", bool(intervals) and not wrong, (
        f"{len(intervals) - len(wrong)} of {len(intervals)} intervals"
        + "".join(f"; {dict(each.account)} holds {each.total}" for each in wrong[:3]))

    sums = {key: sum(interval.account[key] for interval in intervals)
            for key in ("taken", "written", "lost")}
    yield "summary", all(summary[key] == sums[key] for key in sums), (
        f"{dict(summary)}; the intervals have {sums}")
    yield "losses", sums["lost"] <= MAX_LOST_SHARE * sums["taken"], (
        f"{sums['lost']} of {sums['taken']} samples")

    seam_ns = max((abs(after.start_ns - before.start_ns - before.duration_ns)
                   for before, after in zip(intervals, intervals[1:])), default=0)
    longest_s = max((interval.duration_ns for interval in intervals), default=0) / 1e9
    yield "cuts", seam_ns <= MAX_SEAM_NS and longest_s <= evidence.interval_s + MAX_LATENESS_S, (
        f"the longest interval took {longest_s:.1f} s; the widest seam is {seam_ns / 1e6:.1f} ms")


def check_names(intervals: list[Interval], kinds: tuple[str, ...]) -> Iterator[Verdict]:
    """An agent that has worn out would still show the load of its first minutes."""
    def count(kind: str, part: list[Interval]) -> int:
        return len({number for interval in part for number in interval.named[kind]})

    late = intervals[len(intervals) // 2:]
    yield "names", all(count(kind, late) for kind in kinds), ", ".join(
        f"{kind} {count(kind, intervals)} ({count(kind, late)} late)" for kind in kinds)
    misnamed = [text for interval in intervals for text in interval.misnamed]
    yield "wrong names", not misnamed, "; ".join([str(len(misnamed)), *misnamed[:3]])


def check_deliveries(evidence: Evidence) -> Iterator[Verdict]:
    sizes, parts = evidence.file_sizes, len(evidence.pushed_totals)
    yield "files", len(sizes) == 1 or 0 < sum(sizes) <= KEEP_BYTES, (
        f"{len(sizes)} of {len(evidence.intervals)} kept, in {sum(sizes)} of {KEEP_BYTES} bytes")
    pushed, written = sum(evidence.pushed_totals), sum(each.total for each in evidence.intervals)
    yield "pushes", pushed == written and parts == evidence.otlp_parts, (
        f"{pushed} of {written} counts came in {parts} parts, and {evidence.otlp_parts} parts by "
        f"OTLP, through {evidence.push_faults} faults")


def check_all(evidence: Evidence, max_growth_mb: float) -> Iterator[Verdict]:
    yield from check_flatness(evidence.readings, max_growth_mb)
    yield from check_account(evidence)
    yield from check_names(evidence.intervals, evidence.kinds)
    yield from check_deliveries(evidence)
    failures = evidence.failures
    yield "load and requests", not failures, "; ".join([f"{len(failures)} failed", *failures[:3]])
    yield "exit", evidence.status == 0, f"status {evidence.status}"
    reports = re.findall(r".*(?:Sanitizer|runtime error:).*", evidence.log)
    yield "sanitizers", not reports, "; ".join([f"{len(reports)} lines", *reports[:3]])
