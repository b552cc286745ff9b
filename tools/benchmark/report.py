"""Writes the results as Markdown, which also reads well on a terminal, and as JSON."""

import json
import math
from collections.abc import Iterator

from benchmark import profilers
from benchmark.estimates import Estimate, median_and_range
from benchmark.results import Results
from benchmark.targets import Target, against, lost_in_pairs

ROW_ORDER = [*profilers.NAMES, profilers.WITH_WAKERS, profilers.BASELINE, *profilers.FLOORS]
# For each measurement: its title, what its cases are, and each figure's heading and layout.
TABLES = {
    "cost": ("Cost and stacks", "Workload", {
        "samples": ("Samples", ".0f"), "complete": ("Complete, %", ".1f"),
        "named": ("Named, %", ".1f"), "named_frames": ("Named frames, %", ".1f"),
        "cpu_s": ("Own CPU, s", ".3f"), "peak_mb": ("Peak memory, MB", ".1f")}),
    "gaps": ("Time taken by a sample", "Stack", {
        "gap_us": ("Median gap, µs", ".2f"), "gap_p90_us": ("90th percentile, µs", ".2f"),
        "gaps": ("Gaps", ".0f")}),
    "interrupts": ("Time taken by a sample of a real program", "Workload", {
        "handler_us": ("In the timer's handler, µs", ".2f"), "gap_us": ("In all, µs", ".2f")}),
    "start": ("The start", "Workload", {
        "first_sample_ms": ("From launch to the first sample, ms", ".0f"),
        "cpu_ms": ("Own CPU without samples, ms", ".0f")}),
    "warm": ("Once it is warm", "Workload", {
        "sample_us": ("Own CPU for a sample, µs", ".1f"), "peak_mb": ("Peak memory, MB", ".1f")}),
    "waits": ("Round trips in off-CPU mode", "Workload", {
        "bare": ("A second, bare", ".0f"), "profiled": ("A second, profiled", ".0f")}),
    "calls": ("A loop of getppid, while calls are counted", "Counted", {
        "bare": ("A second, bare", ".0f"), "profiled": ("A second, profiled", ".0f")}),
    "heap": ("Commands while the heap is followed", "Workload", {
        "bare": ("A second, bare", ".0f"), "profiled": ("A second, profiled", ".0f")}),
    "crowd": ("Wall time of threads that start later", "Workload", {
        "true": ("With a true stack, %", ".2f"), "nowhere": ("Counted nowhere, %", ".2f"),
        "cpu_s": ("Own CPU, s", ".2f")}),
    "agent": ("The agent", "Workload", {
        "peak_mb": ("Peak memory, MB", ".1f"), "own_percent": ("Share of all CPUs, %", ".3f"),
        "start_s": ("Own CPU to the first file, s", ".2f")}),
    "throughput": ("Throughput, without hostprof's threads", "Workload", {
        "bare": ("A second, bare", ".0f"), "profiled": ("A second, profiled", ".0f")}),
    "tracking": ("Execs without samples or hostprof's threads", "Workload", {
        "bare": ("A second, with the bare listener", ".0f"),
        "profiled": ("A second, followed", ".0f")}),
    "share": ("hostprof's threads, once it has settled", "Workload", {
        "own_percent": ("Share of the CPU, %", ".2f")}),
}


def cell(estimate: Estimate | None, layout: str) -> str:
    if not estimate:
        return ""
    value, low, high = (format(number, layout) for number in estimate)
    return value if low == high else f"{value} ({low} to {high})"


def table(title: str, rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows)]
    rows = [rows[0], ["-" * width for width in widths], *rows[1:]]
    lines = ["| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in rows]
    return "\n".join([f"### {title}", "", *lines])


def figure_rows(results: Results, measurement: str) -> Iterator[list[str]]:
    _, kind, columns = TABLES[measurement]
    has_pairs = "bare" in columns
    yield [kind, "Profiler", "Rounds", *(heading for heading, _ in columns.values()),
           *(["Lost, %"] if has_pairs else [])]
    for case, by_profiler in results.figures[measurement].items():
        for name in filter(by_profiler.__contains__, ROW_ORDER):
            rounds = by_profiler[name].values()
            yield [case, name, str(len(rounds)),
                   *(cell(median_and_range([figures[key] for figures in rounds]), layout)
                     for key, (_, layout) in columns.items()),
                   *([cell(lost_in_pairs(results, measurement, case, name), ".2f")]
                     if has_pairs else [])]


def baseline_rows(results: Results) -> Iterator[list[str]]:
    for measurement, cases in results.figures.items():
        for case in cases:
            for key, (heading, _) in TABLES[measurement][2].items():
                theirs = results.series(measurement, case, profilers.BASELINE, key)
                if theirs and all(theirs.values()):
                    ratio = against(profilers.BASELINE, results, measurement, case, key)
                    yield [measurement, case, heading, cell(ratio, ".2f")]


def target_rows(targets: list[Target]) -> Iterator[list[str]]:
    yield ["Target", "hostprof", "Must", "Aim"]
    for target in targets:
        if target.measured:
            yield [target.name, cell(target.measured, target.layout),
                   f"{target.must}: {target.must_verdict}", f"{target.aim}: {target.aim_verdict}"]


def as_markdown(machine: dict[str, str], results: Results, targets: list[Target]) -> str:
    parts = [table("Machine", [["What", "Which"], *([*row] for row in machine.items())])]
    parts += [table(TABLES[measurement][0], list(figure_rows(results, measurement)))
              for measurement in results.figures]
    if rows := list(baseline_rows(results)):
        headings = ["Measurement", "Case", "Figure", "Ratio"]
        parts += [table("Against the baseline", [headings, *rows])]
    if results.failures:
        parts += ["### Failures", "\n".join(f"- {' '.join(failure.split())}"
                                            for failure in results.failures)]
    return "\n\n".join([*parts, table("Targets", list(target_rows(targets)))]) + "\n"


def as_json(machine: dict[str, str], results: Results, targets: list[Target]) -> str:
    def describe(target: Target) -> dict[str, object]:
        measured = target.measured and {key: number if math.isfinite(number) else None
                                        for key, number in target.measured._asdict().items()}
        return {"name": target.name, "measured": measured,
                "must": {"limit": target.must, "verdict": target.must_verdict},
                "aim": {"limit": target.aim, "verdict": target.aim_verdict}}

    return json.dumps({"machine": machine, "rounds": results.figures, "failures": results.failures,
                       "targets": list(map(describe, targets))}, indent=1) + "\n"
