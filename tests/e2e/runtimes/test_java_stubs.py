"""Samples in the code that a JVM adds to a program's own: collectors' barriers, and intrinsics."""

import re

import pytest

from harness.languages.java import NEWER_JDKS, is_java, java_command, methods, on_jdks
from harness.stacks import Stacks
from runtimes.test_java import MODES, is_whole, of_main_thread

BARRIER = re.compile(r"[XZ]BarrierSetRuntime::|ShenandoahRuntime::|barrier.*_\[j\]")
BARRIER_CHAINS = [("read", "pick"), ("read", "weigh"), ("write", "pick"),
                  ("write", "renew", "Node.<init>")]
# The method of Intrinsics that each stub works for, and the classes that may stand in between.
STUBS = {
    "digest": (r"sha\d+_implCompress", r"java\.security\.MessageDigest|sun\.security\.provider\."),
    "encrypt": (r"counterMode|aescrypt", r"javax\.crypto\.|com\.sun\.crypto\.provider\."),
    "compute": (r"libm[A-Z]|d(pow|cos|log10|exp|tan)", r"java\.lang\.Math\."),
    "multiply": (r"multiplyToLen|squareToLen|mulAdd", r"java\.math\."),
    "encode": (r"updateBytesCRC32|(base64_)?encodeBlock", r"java\.util\.(zip\.CRC32|Base64)"),
    "classify": (r".*slow_subtype_check", r"$^"),
}

with_modern_jdks = on_jdks(17, 21, 25, *NEWER_JDKS)


def own_methods(stack, program):
    prefix = f"shop.{program}"
    return tuple(name[len(prefix) + 1:] for name in methods(stack) if name.startswith(prefix))


def follows(names, chain):
    """Whether the names are some of the chain, in its order. Inlined methods may be missing."""
    rest = iter(chain)
    return all(name in rest for name in names)


def is_from_main(stack, program):
    return is_whole(stack) and methods(stack)[:1] == (f"shop.{program}.main",)


def after_start(stacks, program):
    """Without the whole stacks of the JVM's own start and end."""
    return stacks.where(lambda stack: not is_whole(stack) or own_methods(stack, program))


def assert_barriers(stacks, at_least):
    stacks.assert_all(lambda stack: any(
        follows(own_methods(stack, "Barriers"), ("main", "round", *chain))
        for chain in BARRIER_CHAINS))
    stacks.assert_most(lambda stack: is_from_main(stack, "Barriers"), share=0.98, at_least=100)
    stacks.where(lambda stack: any(map(BARRIER.search, stack))).assert_most(
        lambda stack: is_from_main(stack, "Barriers"), share=0.98, at_least=at_least)


def in_stub(stacks, kind):
    return stacks.where(lambda stack: any(
        frame.endswith("_[j]") and not is_java(frame) and re.match(STUBS[kind][0], frame)
        for frame in stack))


def assert_stubs(stacks, kinds, at_least):
    def has_true_callers(stack, kind):
        return follows(own_methods(stack, "Intrinsics"), ("main", "work", kind)) and all(
            name.startswith("shop.") or re.match(STUBS[kind][1], name) for name in methods(stack))

    for kind in STUBS:
        in_stub(stacks, kind).assert_all(lambda stack: has_true_callers(stack, kind),
                                         at_least if kind in kinds else 0)
    stacks.assert_most(lambda stack: is_from_main(stack, "Intrinsics"), share=0.98, at_least=100)


@with_modern_jdks
@pytest.mark.parametrize("mode", ["c1", "c2"])
@pytest.mark.parametrize("collector", ["Z", "Shenandoah"])
def test_barriers(hostprof, jdk, mode, collector):
    """The JVM starts under the profiler, which can then tell that no code has been freed."""
    command = java_command("Barriers", 2500 if jdk == 17 else 8000, jdk=jdk,
                           flags=["-Xmx200m", f"-XX:+Use{collector}GC", *MODES[mode]])

    recording = hostprof.record("-F", 2999, "--", *command)

    assert_barriers(after_start(of_main_thread(recording), "Barriers"), at_least=5)


@pytest.mark.slow
@with_modern_jdks
@pytest.mark.parametrize("mode, kinds", [
    ("c1", ["compute", "classify"]),
    ("c2", ["digest", "encrypt", "compute", "multiply"])], ids=["c1", "c2"])
def test_intrinsics(hostprof, prepare, jdk, mode, kinds):
    jvm = prepare(*java_command("Intrinsics", 1500, 12_000, jdk=jdk,
                                flags=["-Xms256m", *MODES[mode]]))

    assert_stubs(of_main_thread(hostprof.follow(jvm, "-F", 2999)), kinds, at_least=5)


@pytest.mark.parametrize("stack", [
    ("java", "shop.Intrinsics.main_[j]", "shop.Intrinsics.encode_[j]", "sha1_implCompress_[j]"),
    ("java", "shop.Intrinsics.main_[j]", "java.util.Arrays.fill_[i]", "sha1_implCompress_[j]")])
def test_false_callers_of_stubs_are_noticed(stack):
    with pytest.raises(AssertionError, match="these are wrong"):
        assert_stubs(Stacks({stack: 1000}), ["digest"], at_least=1)
