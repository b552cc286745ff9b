"""The waits of Java, Python and Go: long ones that began before the run, and naps during it."""

import time

import pytest

from harness.languages import java
from harness.languages.go import STRIPPED, build_go
from harness.languages.python import every_python, functions, is_whole, python_command, running
from harness.stacks import TRUNCATED, has_run
from harness.times import SLEEP, US_PER_S, assert_time, assert_whole_run, ending_in
from harness.workloads import ENDLESS_MS

NAPS_S = 0.6
# The rest goes to waiting for a CPU, and to what is sampled before a runtime is recognized.
LEAST_NAPS_US = 150_000


def record(hostprof, workload):
    run = hostprof.start("--mode", "off-cpu", "-p", workload.pid)
    workload.release()
    time.sleep(NAPS_S)
    recording = run.stop()
    assert not recording.warnings
    return recording


@java.every_jdk
def test_java(hostprof, prepare, jdk):
    recording = record(hostprof, prepare(*java.java_command("Waits", ENDLESS_MS, jdk=jdk)))

    def inside(method):
        return recording.stacks.where(lambda stack: f"shop.Waits.{method}" in java.methods(stack))

    for method in ("sleepLong", "awaitNotice", "enterMonitor", "park"):
        assert inside(method), recording.stacks
        assert_whole_run(inside(method), recording, within=0.1)
        inside(method).assert_all(lambda stack: TRUNCATED not in stack
                                  and java.methods(stack)[0] == "java.lang.Thread.run")
    ending_in(inside("nap"), SLEEP).assert_all(
        lambda stack: java.methods(stack)[:3] == (
            "shop.Waits.main", "shop.Waits.nap", "java.lang.Thread.sleep"), LEAST_NAPS_US)


@every_python
def test_python(hostprof, prepare, python):
    recording = record(hostprof, prepare(*python_command("waits", python=python)))

    for function in ("sleep_long", "take_lock"):
        waits = running(recording.stacks, function)
        assert waits, recording.stacks
        assert_whole_run(waits, recording, within=0.1)
        waits.assert_all(lambda stack: is_whole(stack) and functions(stack)[-2].endswith("run"))
    ending_in(running(recording.stacks, "nap"), SLEEP).assert_all(
        lambda stack: is_whole(stack) and functions(stack) == ("<module>", "main", "nap"),
        LEAST_NAPS_US)


@pytest.mark.slow
@every_python
def test_thousands_of_python_threads(hostprof, prepare, python):
    """Each would search the interpreter's list of all, and most would miss the last deadline."""
    threads = 3000
    workload = prepare(*python_command("crowd", threads, python=python))

    recording = hostprof.record("--mode", "off-cpu", "-p", workload.pid, "-d", "300ms")

    assert_time(running(recording.stacks, "idle").where(is_whole),
                threads * recording.summary["duration_s"] * US_PER_S, within=0.02)


def test_go(hostprof, prepare, tmp_path):
    recording = record(hostprof, prepare(build_go(tmp_path, "waits", STRIPPED)))
    reading = recording.stacks.holding("main.readForever")

    assert reading, recording.stacks
    assert_whole_run(reading, recording, within=0.1)
    reading.assert_all(lambda stack: stack[1] == "runtime.goexit")
    ending_in(recording.stacks.holding("main.nap"), SLEEP).assert_all(
        lambda stack: has_run(stack, ("runtime.goexit", "runtime.main", "main.main", "main.nap")),
        LEAST_NAPS_US)
