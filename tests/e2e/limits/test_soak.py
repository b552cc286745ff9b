"""tools/soak: a short run of it, and that each of its checks can fail."""

import re
import subprocess
from collections import Counter
from dataclasses import replace

import pytest

from soak_test.agent import KEEP_BYTES, Reading
from soak_test.checks import Evidence, check_all
from soak_test.intervals import KINDS, Interval
from soak_test.pprof import Sample
from harness import debian
from harness.languages import dotnet
from harness.paths import BUILD, HOSTPROF, TREE

SECOND_NS = 10**9


def failed_in_soak(program, *options):
    """The caches are still filling in so short a run, so memory may grow."""
    debian.unpacked("luajit"), debian.unpacked("erlang-base"), dotnet.root(dotnet.SDK)
    result = subprocess.run([TREE / "tools/soak", program, "--seconds", "40", "--interval", "5",
                             "--max-growth", "100", *options], stdout=subprocess.PIPE, text=True)
    print(result.stdout)
    failed = re.findall(r"(?m)^FAILED ([^:]+):", result.stdout)
    assert result.returncode == (1 if failed else 0)
    return failed


@pytest.mark.slow
@pytest.mark.usefixtures("hostprof")
@pytest.mark.parametrize("mode", ["cpu", "wall"])
def test_a_short_soak(mode):
    assert failed_in_soak(HOSTPROF, "--mode", mode) == []


@pytest.mark.slow
@pytest.mark.usefixtures("hostprof")
@pytest.mark.parametrize("sanitizer", ["asan", "tsan"])
def test_sanitizers_are_silent_in_a_short_soak(sanitizer):
    program = BUILD / sanitizer / "hostprof"
    if not program.exists():
        pytest.skip(f"needs make {sanitizer}")

    # The other checks depend on the speed of a program that is now ten times slower.
    assert not {"sanitizers", "exit", "balance", "wrong names"} & set(
        failed_in_soak(program, "--mode", "wall"))


@pytest.mark.slow
@pytest.mark.usefixtures("hostprof")
def test_a_soak_notices_that_stacks_are_missing(tmp_path):
    wrapper = tmp_path / "wrapper"
    wrapper.write_text(f'#!/bin/sh\nexec {HOSTPROF} "$@" --kernel-only\n')
    wrapper.chmod(0o755)

    assert "names" in failed_in_soak(wrapper, "--seconds", "10")


def interval(number, *samples, kinds=KINDS, **changes):
    made = Interval(number * SECOND_NS, SECOND_NS, Counter(taken=100, written=100), 100)
    for kind in kinds:
        made.named[kind].add("00000001")
    for sample in samples:
        made.note(sample)
    return replace(made, **changes)


def readings(memory=0, descriptors=0, threads=0):
    """Each grows by so much a reading."""
    return [Reading(i, 10**7 + i * memory, 90 + i * descriptors, 8 + i * threads)
            for i in range(40)]


def last(*samples, **changes):
    return {"intervals": [interval(0), interval(1, *samples, **changes)]}


def sample(process, function, container=None):
    return Sample([function], {"process.executable.name": process,
                               "k8s.container.name": container})


SOUND = Evidence(readings=readings(), **last(), interval_s=1,
                 summary=Counter(taken=200, written=200), file_sizes=[9, 9],
                 pushed_totals=[150, 50], otlp_parts=2, push_faults=1, failures=[], status=0,
                 log="hostprof: sampling")


@pytest.mark.parametrize("check, changes", [
    (None, last(sample("boxed-00000007", "soak_native_00000007", "soak-00000007"))),
    ("readings", {"readings": []}),
    ("memory", {"readings": readings(memory=100_000)}),
    ("descriptors", {"readings": readings(descriptors=1)}),
    ("threads", {"readings": readings(threads=1)}),
    ("balance", {**last(total=99), "pushed_totals": [150, 49]}),
    ("summary", {"summary": Counter(taken=201, written=200)}),
    ("losses", {**last(account=Counter(taken=105, written=100, lost=5)),
                "summary": Counter(taken=205, written=200, lost=5)}),
    ("cuts", last(duration_ns=80 * SECOND_NS)),
    ("cuts", last(start_ns=2 * SECOND_NS)),
    ("names", last(kinds=KINDS[1:])),
    ("wrong names", last(sample("native-00000007", "soak_native_00000006"))),
    ("wrong names", last(sample("boxed-00000007", "soak_native_00000007", "soak-00000006"))),
    ("files", {"file_sizes": [KEEP_BYTES, 1]}),
    ("pushes", {"pushed_totals": [150, 49]}),
    ("pushes", {"otlp_parts": 1}),
    ("load and requests", {"failures": ["/healthz gave status 503"]}),
    ("exit", {"status": -11}),
    ("sanitizers", {"log": "WARNING: ThreadSanitizer: data race (pid=34)"}),
    ("sanitizers", {"log": "src/a.c:1:2: runtime error: signed integer overflow"}),
])
def test_each_fault_fails_its_check_alone(check, changes):
    verdicts = check_all(replace(SOUND, **changes), max_growth_mb=0.5)

    assert [name for name, passed, _ in verdicts if not passed] == ([check] if check else [])
