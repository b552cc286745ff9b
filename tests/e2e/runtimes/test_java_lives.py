"""JVMs that start, end, are locked down, or are of a kind that hostprof does not know."""

import re
import signal
import subprocess

import pytest

from harness.languages.java import build_java, every_jdk, java_command, java_home, methods
from harness.processes import let_work, with_private_mounts
from harness.stacks import UNKNOWN
from harness.workloads import ENDLESS_MS

CHAIN = tuple(f"shop.Chain.{name}" for name in ("main", "round", "outer", "middle", "inner"))


def in_chain(stacks):
    return stacks.where(lambda stack: methods(stack) == CHAIN)


@every_jdk
def test_jvm_that_is_killed_keeps_its_names(hostprof, prepare, jdk):
    workload = prepare(*java_command("Chain", ENDLESS_MS, jdk=jdk, flags=["-Xint"]))
    run = hostprof.start("-p", workload.pid)
    let_work(workload.release().pid, 0.7)
    workload.process.send_signal(signal.SIGKILL)

    stacks = run.finish().stacks.under("java").with_user_stack()

    assert in_chain(stacks).total() >= 100, stacks
    nameless = stacks.where(lambda stack: methods(stack)[:1] != CHAIN[:1])
    assert nameless.total() <= 0.15 * hostprof.rate_hz, nameless


@every_jdk
def test_jvm_from_its_start_to_its_end(hostprof, jdk):
    recording = hostprof.record("--", "sh", "-c", '"$@" >/dev/null', "sh",
                                *java_command("Chain", 700, jdk=jdk, flags=["-Xrs"]))

    assert in_chain(recording.stacks).total() >= 30, recording.stacks
    assert not [line for line in recording.warnings if "JVM" in line]


@every_jdk
def test_jvm_that_ends_before_symbols_can_be_loaded(hostprof, jdk):
    """The kernel's symbols and libc's lines together take longer to load than this JVM lives."""
    recording = hostprof.record("--lines", "--", "sh", "-c", '"$@" >/dev/null', "sh",
                                *java_command("Chain", 100, jdk=jdk, flags=["-Xint"]))

    named = recording.stacks.where(lambda stack: any(
        name.startswith("shop.Chain.round (") for name in methods(stack)))
    nameless = recording.stacks.under("java").where(lambda stack: UNKNOWN in stack)
    assert named.total() > nameless.total(), recording.stacks


@every_jdk
@pytest.mark.parametrize("program", ["Chain", pytest.param("Compile", marks=pytest.mark.slow),
                                     pytest.param("Churn", marks=pytest.mark.slow)])
def test_output_is_the_same_when_profiled(hostprof, children, jdk, program):
    def output():
        process = children.start(java_command(program, 1000, jdk=jdk), stdout=subprocess.PIPE,
                                 stderr=subprocess.PIPE)
        return *process.communicate(), process.returncode

    alone = output()
    run = hostprof.start()
    profiled = output()
    stacks = run.stop().stacks

    assert profiled == alone and alone[-1] == 0
    assert stacks.where(lambda stack: f"shop.{program}.main" in methods(stack)), stacks


@pytest.fixture
def unknown_jvm(prepare, tmp_path):
    """A JVM that works as ever, but whose tables call the code heap's fields by other names."""
    library = (java_home() / "lib/server/libjvm.so").resolve()
    changed, count = re.subn(rb"_(segmap|log2_segment_size)\0", lambda name: name[0].upper(),
                             library.read_bytes())
    assert count >= 2
    (tmp_path / "libjvm.so").write_bytes(changed)
    classes = build_java()  # which the new /tmp would hide, if the tree lies there
    swap = with_private_mounts(
        f"mount --bind {tmp_path}/libjvm.so {library}; cd {classes}; mount -t tmpfs none /tmp; "
        f"mkdir -p {classes}; mount --no-canonicalize --bind . {classes}")
    return prepare(*swap, *java_command("Chain", ENDLESS_MS, 20_000, flags=[
        "-Xbatch", "-XX:-TieredCompilation", "-XX:-Inline", "-XX:+PreserveFramePointer"]))


def record_work(hostprof, workload):
    """For a span of its CPU time, so that a busy host gives as many samples as an idle one."""
    run = hostprof.start("-p", workload.pid)
    let_work(workload.release().pid, 1)
    return run.stop()


def test_unknown_jvm_has_native_frames_and_one_warning(hostprof, unknown_jvm):
    recording = record_work(hostprof, unknown_jvm)

    recording.stacks.assert_all(lambda stack: not methods(stack))
    recording.stacks.holding("native_spin").assert_all(
        lambda stack: stack[stack.index("native_spin") - 2:][:2] == (
            UNKNOWN, "Java_shop_Chain_inNative"), at_least=20)
    assert len([line for line in recording.warnings if "JVM" in line]) == 1, recording.log


def test_unknown_jvm_is_named_by_its_perf_map(hostprof, unknown_jvm):
    pid = str(unknown_jvm.pid)
    subprocess.run(["nsenter", "--mount", "--target", pid, java_home() / "bin/jcmd", pid,
                    "Compiler.perfmap"], check=True)

    recording = record_work(hostprof, unknown_jvm)

    called = recording.stacks.holding(*(f"long shop.Chain.{name}(long, int)_[j]"
                                        for name in ("outer", "middle", "inner")))
    assert called.total() >= 50, recording.stacks
