"""Classes that are unloaded while their samples wait, with and without the JVM's perf data."""

import re

import pytest

from harness.languages.java import JDKS, NEWER_JDKS, java_command, methods, on_jdks
from harness.processes import let_work
from harness.stacks import TRUNCATED, UNKNOWN

NO_PERF_DATA = "-XX:-UsePerfData"


def legs_of(stack):
    return {match[1] for name in methods(stack)
            if (match := re.fullmatch(r"shop\.Leg(\d+)\.run", name))}


def thread_of(stack):
    return next(match[1] for frame in stack if (match := re.match(r"leg(\d+)", frame)))


@on_jdks(*JDKS, *NEWER_JDKS)
@pytest.mark.parametrize("flag", [NO_PERF_DATA, "-XX:+UsePerfData"])
def test_unloaded_class_never_gets_its_successors_name(hostprof, prepare, jdk, flag):
    workload = prepare(*java_command("Relay", 2000, jdk=jdk, flags=["-Xmx64m", flag]))
    let_work(workload.pid, 0.3)  # so that even the first samples are of classes that go

    stacks = hostprof.follow(workload, "--group-by", "thread").stacks

    legs = stacks.where(lambda stack: any(frame.startswith("leg") for frame in stack))
    legs.where(legs_of).assert_all(lambda stack: legs_of(stack) == {thread_of(stack)}, at_least=10)


@on_jdks(*JDKS, *NEWER_JDKS)
def test_jvm_without_perf_data_keeps_its_names(hostprof, prepare, jdk):
    """javac collects garbage and runs new code all the time, so many frames are seen only once."""
    workload = prepare(*java_command("Compile", 2500, jdk=jdk, flags=[NO_PERF_DATA]))

    stacks = hostprof.follow(workload).stacks.under("java").with_user_stack().where(
        lambda stack: methods(stack) or TRUNCATED in stack or UNKNOWN in stack)

    stacks.assert_most(lambda stack: TRUNCATED not in stack and UNKNOWN not in stack, share=0.9,
                       at_least=100)
