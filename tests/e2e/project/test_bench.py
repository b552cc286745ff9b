"""The benchmark: its readers, its rule for stacks, its statistics and its verdicts."""

import json
import math
import random
import subprocess
import time

import pytest

from benchmark import Failure, clocks, estimates, quality, report, stacks, targets, usage, wiki
from benchmark.measurements import interrupts
from benchmark.measurements.sampling import USUAL_STACK
from benchmark.processes import own_cgroup
from benchmark.results import Results
from benchmark.stacks import Profile, Stack
from benchmark.switch import switch_of
from harness import debian
from harness.paths import HOSTPROF, TREE
from harness.workloads import ENDLESS_MS, twin
from runtimes.test_php import php_package

BENCH = TREE / "tools/bench"

COLLAPSED = """\
app;_start;__libc_start_main;app+0x4a10;operator new;entry_SYSCALL_64_[k];vfs_read_[k] 2
app;[truncated];[unknown];work 1
app;[exit];do_exit_[k] 1
"""
PERF_SAMPLE = """\
app
\tffffffff81eeb94c vfs_read
\tffffffff8100013e entry_SYSCALL_64
\t           3f190 operator new
\t          22c8a1 [unknown]
\t           27304 __libc_start_main@@GLIBC_2.34
\t          227bd0 _start

"""
PERF_SCRIPT = 2 * PERF_SAMPLE + """\
app
\t          1a8540 work
\tffffffffffff0000 [unknown]
\tffffffffffffffff [unknown]

app
\tffffffff81000000 do_exit

"""
BPFTRACE = """\
Attaching 1 probe...

@[, \n    work+837
    0x7fcd81df7440
]: 1
@[
    do_exit+5
, ]: 1
@[
    vfs_read+125
    entry_SYSCALL_64+118
, \n    operator new+16
    0x5e1b20
    __libc_start_main+133
    _start+33
]: 2
"""


@pytest.mark.parametrize("parse, text", [
    pytest.param(stacks.parse_collapsed, COLLAPSED, id="hostprof"),
    pytest.param(stacks.parse_perf_script, PERF_SCRIPT, id="perf"),
    pytest.param(stacks.parse_bpftrace, BPFTRACE, id="bpftrace"),
])
def test_the_same_samples_read_the_same_from_each_profiler(parse, text):
    assert parse(text.splitlines(keepends=True)) == {
        Stack(("_start", "__libc_start_main", "?", "operator new"),
              ("entry_SYSCALL_64", "vfs_read")): 2,
        Stack(("?", "work"), ()): 1,
        Stack((), ("do_exit",)): 1}


@pytest.mark.parametrize("frames, is_complete", [
    pytest.param("_start __libc_start_main main", True, id="program"),
    pytest.param("? __libc_start_main ? work", True, id="stripped program"),
    pytest.param("__libc_start_call_main main", True, id="frame pointers"),
    pytest.param("clone3 start_thread work", True, id="thread"),
    pytest.param("main work", False, id="cut short"),
    pytest.param("spawn helper clone3", False, id="a root's name at the leaf"),
    pytest.param("", False, id="no user frames"),
])
def test_complete_stacks_begin_at_a_known_root(frames, is_complete):
    assert quality.is_complete(Stack(tuple(frames.split()), ())) == is_complete


def test_hostprofs_own_verdict_counts_for_nothing():
    assert quality.judge(stacks.parse_collapsed(["app;main;work 1"]))["complete"] == 0


def test_shares_leave_out_only_what_can_have_no_user_stack():
    profile = Profile({Stack(("_start", "main"), ()): 5, Stack(("_start", "?"), ()): 3,
                       Stack((), ("vfs_read",)): 2, Stack((), ("do_exit",)): 90})

    assert quality.judge(profile) == {"samples": 100, "complete": 80, "named": 50,
                                      "named_frames": 100 * 13 / 16}
    with pytest.raises(Failure):
        quality.judge(Profile())


def test_gaps_of_samples_are_told_from_ticks_and_other_work():
    samples = [(round(number * 1e9 / 1099), 7000) for number in range(500)]
    ticks = [(number * 1_000_000 + 123_456, 2000) for number in range(450)]
    others = [(start_ns, 3000) for start_ns in random.Random(1).sample(range(450_000_000), 200)]

    def found(gaps):
        return clocks.sample_gaps_ns([clocks.Gap(*gap) for gap in sorted(gaps)], 1099)

    assert found(samples + ticks + others).count(7000) == 498
    assert len(found(samples + ticks + others)) < 520
    assert not found(ticks + others)


def test_a_gap_that_follows_at_once_is_part_of_the_same():
    assert clocks.parse_gaps("1000 5000\n6100 900\n20000 500\n") == [(1000, 6000), (20000, 500)]


def test_a_handler_lasts_from_its_entry_to_its_exit():
    text = "".join(f" {time}:  timer:hrtimer_expire_{edge}: \n" for time, edge in [
        ("7.000000100", "exit"), ("7.999999000", "entry"), ("8.000001000", "exit"),
        ("8.000002000", "exit")])

    assert interrupts.parse_handlers(text) == [(7_999_999_000, 2000)]


def test_the_earliest_time_is_read_from_whole_spellings():
    def spell(digits):
        return Stack(("main", *(f"digit_{digit}" for digit in digits), "hold"), ())

    assert clocks.earliest_ms(Profile(map(spell, ["00210", "00125", "001"]))) == 125


def test_memory_counts_each_map_and_buffer_once():
    table = "map_type:\t1\nmax_entries:\t9\nmemlock:\t5000\nmap_id:\t1\n"
    ring = "map_type:\t27\nmax_entries:\t65536\nmemlock:\t0\nmap_id:\t2\n"
    smaps = "".join(f"0-1 rw-s 0 00:0f 7 {name}\nSize: {size} kB\nRss: {resident} kB\n"
                    for name, size, resident in [("anon_inode:bpf-map", 128, 96),
                                                 ("/usr/bin/perf", 900, 800),
                                                 ("anon_inode:[perf_event]", 516, 4)])

    assert (usage.bytes_beyond_resident([table, table, ring, "pos:\t0\n"], smaps)
            == 5000 + 65536 + 1024 * (512 - 96))


def test_the_interval_holds_the_true_loss_about_as_often_as_it_claims(monkeypatch):
    monkeypatch.setattr(estimates, "RESAMPLES", 300)
    draw = random.Random(1)

    def estimate():
        bare = [draw.uniform(500, 1500) for _ in range(40)]
        return estimates.percent_lost(bare, [rate * draw.gauss(0.98, 0.02) for rate in bare])

    found = [estimate() for _ in range(100)]
    assert 88 <= sum(low <= 2 <= high for _, low, high in found) < 100
    assert all(high - low < 2.5 for _, low, high in found)


def test_few_pairs_bound_nothing():
    assert estimates.percent_lost([100] * 3, [99] * 3) == (pytest.approx(1), -math.inf, math.inf)


def verdicts(measurement, case, key, by_profiler, results=None):
    results = results or Results()
    for profiler, values in by_profiler.items():
        for number, value in enumerate(values):
            results.add(measurement, case, profiler, number, {key: value})
    [target] = [target for target in targets.judge(results) if target.measured]
    return target.must_verdict, target.aim_verdict


@pytest.mark.parametrize("ours, expected", [
    ([9, 10, 9], ("met", "met")),
    ([9, 11, 12], ("met", "unresolved")),
    ([11, 13, 12], ("unresolved", "missed")),
    ([13, 14, 13], ("missed", "missed")),
])
def test_a_verdict_needs_every_round(ours, expected):
    assert verdicts("gaps", USUAL_STACK, "gap_us",
                    {"hostprof": ours, "perf-dwarf": [10] * 3}) == expected


@pytest.mark.parametrize("ours, expected", [
    ([6, 9, 9, 13], ("met", "unresolved")),
    ([8, 12, 13, 19], ("unresolved", "missed")),
    ([12, 15, 15, 18], ("missed", "missed")),
])
def test_many_rounds_give_an_interval(ours, expected):
    assert verdicts("gaps", USUAL_STACK, "gap_us",
                    {"hostprof": ours * 5, "perf-dwarf": [10] * 20}) == expected


@pytest.mark.parametrize("ours, expected", [
    (100, ("met", "met")), (90, ("met", "missed")), (70, ("missed", "missed"))])
def test_completeness_is_held_against_the_better_mode_of_perf(ours, expected):
    assert verdicts("cost", "javac", "complete",
                    {"hostprof": [ours], "perf-dwarf": [10], "perf-fp": [80]}) == expected


@pytest.mark.parametrize("noise, own_percent, expected", [
    (0.5, 0.01, ("met", "met")),
    (0.1, 0.5, ("met", "missed")),
    (20, 0.01, ("unresolved", "unresolved")),
    (0.5, 2, ("missed", "missed")),
])
def test_lost_throughput_includes_the_profilers_threads(noise, own_percent, expected):
    results = Results()
    for number in range(20):
        results.add("throughput", "redis", "hostprof", number,
                    {"bare": 100, "profiled": 100 + noise * (-1) ** number})

    assert verdicts("share", "redis", "own_percent",
                    {"hostprof": [own_percent]}, results) == expected


def test_a_baseline_gives_a_ratio_for_each_figure():
    results = Results()
    for profiler, cpu_ms in {"hostprof": 30, "baseline": 60}.items():
        results.add("start", "clock", profiler, 0, {"first_sample_ms": 50, "cpu_ms": cpu_ms})

    assert [row[-1] for row in report.baseline_rows(results)] == ["1.00", "0.50"]


def test_a_cell_has_the_median_and_the_range():
    assert report.cell(estimates.median_and_range([3, 1, 10]), ".1f") == "3.0 (1.0 to 10.0)"


def test_the_switch_stops_the_sampling_and_starts_it_again(hostprof, prepare):
    unseen, seen = prepare(twin("first"), ENDLESS_MS), prepare(twin("other"), 100)
    run = hostprof.start()
    with switch_of(run.pid) as switch:
        switch.turn(False)
        unseen.release()
        # Not by its work: a CPU that is busy and silent for long has its event replaced.
        time.sleep(0.2)
        unseen.process.kill()
        unseen.process.wait()
    seen.release().wait()
    stacks = run.stop().stacks

    assert stacks.holding("other").total() > 30
    assert not stacks.holding("first").total()


def test_bench_says_what_is_missing(tmp_path):
    result = subprocess.run([BENCH, tmp_path / "hostprof"], env={"PATH": str(tmp_path)},
                            capture_output=True, text=True)

    assert result.returncode == 2
    assert "'make' builds it" in result.stderr
    assert "bpftrace" in result.stderr and "tools/bench --install" in result.stderr


@pytest.mark.slow
def test_a_short_run_of_every_measurement(hostprof, tmp_path):
    """bpftrace is left out, since the tests run in a PID namespace."""
    debian.unpacked(*wiki.PACKAGES)
    debian.unpacked(php_package("php{}-fpm"))
    before = set(own_cgroup().glob("hostprof-bench-*"))
    result = subprocess.run([BENCH, HOSTPROF, "-w", "python,execs,mediawiki", "--rounds", "1",
                             "-p", "hostprof,perf-dwarf,perf-fp", "--seconds", "1", "--pairs", "2",
                             "--json", tmp_path / "out.json", "--markdown", tmp_path / "out.md"],
                            capture_output=True, text=True)

    written = json.loads((tmp_path / "out.json").read_text())
    assert not written["failures"]
    assert list(written["rounds"]) == ["cost", "gaps", "interrupts", "start", "warm", "throughput",
                                       "share", "tracking", "waits", "crowd", "calls", "agent"]
    python = {name: rounds["0"] for name, rounds in written["rounds"]["cost"]["python"].items()}
    assert python["hostprof"]["complete"] > 95 and python["perf-dwarf"]["complete"] > 95
    assert all(figures["cpu_s"] > 0 and figures["peak_mb"] > 1 for figures in python.values())
    assert result.returncode == any(target["must"]["verdict"] == "missed"
                                    for target in written["targets"])
    assert result.stdout == (tmp_path / "out.md").read_text()
    assert set(own_cgroup().glob("hostprof-bench-*")) <= before
