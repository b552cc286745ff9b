"""Virtual threads whose outer frames are still frozen on the heap."""

import pytest

from harness.languages.java import NEWER_JDKS, java_command, methods
from harness.stacks import TRUNCATED, UNKNOWN
from runtimes.test_java import MODES, is_whole

pytestmark = pytest.mark.slow

JDKS = (21, 25, *NEWER_JDKS)
CARRIER = ("java.util.concurrent.ForkJoinWorkerThread.run", "jdk.internal.vm.Continuation.run",
           "jdk.internal.vm.Continuation.enterSpecial", "jdk.internal.vm.Continuation.enter",
           "java.lang.VirtualThread.run")
COLLECTED = ["-Xmx256m"]
FLAGS = {**{mode: MODES[mode] for mode in ("default", "interpreter", "c1", "no_inlining")},
         "zgc": [*COLLECTED, "-XX:+UseZGC"],
         "shenandoah": [*COLLECTED, "-XX:+UseShenandoahGC"],
         "wide_references": [*COLLECTED, "-XX:+UseParallelGC", "-XX:-UseCompressedOops",
                             "-XX:+UseCountedLoopSafepoints"]}


def own_methods(stack):
    return tuple(name.rpartition(".")[2] for name in methods(stack)
                 if name.startswith("shop.Parked.") and "lambda" not in name)


def chain_of(stack, depth):
    """The one that leads to the work that the stack is in, or None."""
    for side in ("west", "east"):
        if f"{side}Work" in own_methods(stack):
            return ("serve", *[f"{side}Descend"] * depth, f"{side}Work")
    return None


def assert_parked(stacks, depth, at_least=200):
    def is_true(stack):
        """A stack that is cut has a part of the chain."""
        names = tuple(name for name in own_methods(stack) if name != "pause")
        return names == chain_of(stack, depth)[-len(names) if TRUNCATED in stack else 0:]

    def is_on_carrier(stack):
        return is_whole(stack) and tuple(
            name for name in methods(stack) if name in CARRIER) == CARRIER

    working = stacks.where(lambda stack: chain_of(stack, depth))
    working.where(lambda stack: UNKNOWN not in stack).assert_all(is_true)
    working.assert_most(is_on_carrier, share=0.98, at_least=at_least)


@pytest.mark.parametrize("jdk", JDKS)
@pytest.mark.parametrize("flags", FLAGS)
def test_frozen_frames(hostprof, jdk, flags):
    command = java_command("Parked", 2500, 4, "yield", jdk=jdk, flags=FLAGS[flags])

    assert_parked(hostprof.record("--", *command).stacks, 4)


@pytest.mark.parametrize("jdk", JDKS)
@pytest.mark.parametrize("depth, how", [(4, "park"), (4, "lock"), (150, "yield")])
def test_other_ways_to_be_frozen(hostprof, prepare, jdk, depth, how):
    jvm = prepare(*java_command("Parked", 2000, depth, how, jdk=jdk))

    assert_parked(hostprof.follow(jvm, "-F", 2999).stacks, depth)


def test_frozen_frames_count_towards_the_cap(hostprof, prepare):
    jvm = prepare(*java_command("Parked", 1000, 400, "yield", jdk=25, flags=["-Xint"]))

    recording = hostprof.follow(jvm, "--stack-bytes", "16K")

    working = recording.stacks.where(lambda stack: chain_of(stack, 400))
    working.assert_all(lambda stack: TRUNCATED in stack, at_least=100)
    assert recording.summary["samples"]["truncated"]["stack_cap"] >= 0.9 * working.total()
