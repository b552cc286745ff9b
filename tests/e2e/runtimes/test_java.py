"""Java stacks, judged by the calls that the workloads are known to make."""

import re

import pytest

from harness.languages.java import (JAVA_SOURCES, JDKS, NEWER_JDKS, every_jdk,
                                    is_java, java_command, java_container, methods, on_jdks)
from harness.stacks import TRUNCATED, UNKNOWN, has_run


def chain(*names):
    return tuple(f"shop.Chain.{name}" for name in ("main", "round", *names))


PLAIN = chain("outer", "middle", "inner")
NATIVE = chain("enterNative", "inNative")
CALLED_BACK = chain("enterNative", "inNative", "calledBack", "inner")
READ = (*chain("readZeros"), "java.io.FileInputStream.read", "java.io.FileInputStream.readBytes")
COPY = chain("copy")

# With -Xbatch, a method is compiled before it runs on, so the warm-up leaves nothing to chance.
WARM_UP_ROUNDS = 15_000
C2 = ["-Xbatch", "-XX:-TieredCompilation"]
MODES = {"default": [],
         "interpreter": ["-Xint"],
         "c1": ["-Xbatch", "-XX:TieredStopAtLevel=1"],
         "c2": C2,
         "no_inlining": [*C2, "-XX:-Inline"]}


def of_main_thread(recording):
    """Its samples outside Java, as the JVM ends, are left out; those that lost their way stay."""
    return recording.stacks.under("java").with_user_stack().where(
        lambda stack: methods(stack) or TRUNCATED in stack or UNKNOWN in stack)


def is_whole(stack):
    return TRUNCATED not in stack and UNKNOWN not in stack


def assert_chains(stacks):
    """Whatever reaches the end of a chain got there by it, and each chain has its samples."""
    def ending(*names):
        return stacks.where(lambda stack: is_whole(stack) and methods(stack)[-len(names):] == names)

    ending("shop.Chain.inner").assert_all(lambda stack: methods(stack) in (PLAIN, CALLED_BACK))
    ending(*PLAIN[-2:]).assert_all(lambda stack: methods(stack) == PLAIN, at_least=20)
    ending(*CALLED_BACK[-2:]).assert_all(
        lambda stack: methods(stack) == CALLED_BACK and "Java_shop_Chain_inNative" in stack,
        at_least=20)
    stacks.holding("native_spin").where(is_whole).assert_all(
        lambda stack: methods(stack) == NATIVE and has_run(
            stack, ["shop.Chain.inNative_[j]", "Java_shop_Chain_inNative", "native_spin"]),
        at_least=5)
    stacks.holding("vfs_read_[k]").where(
        lambda stack: "shop.Chain.readZeros" in methods(stack)).assert_all(
            lambda stack: methods(stack) == READ)
    stacks.assert_most(lambda stack: is_whole(stack) and methods(stack)[:1] == PLAIN[:1],
                       share=0.95, at_least=200)


@every_jdk
@pytest.mark.parametrize("mode", MODES)
def test_known_chain_in_a_container(hostprof, prepare, containers, jdk, mode):
    # The interpreter is so slow that the chains which leave Java get few of the samples.
    work_ms = 4000 if mode == "interpreter" else 1000
    container = java_container(containers, "Chain", work_ms, WARM_UP_ROUNDS, jdk=jdk,
                               flags=MODES[mode])

    recording = hostprof.watch([prepare(*container.command)])

    stacks = of_main_thread(recording)
    assert_chains(stacks)
    assert recording.process(container.pid)["runtime"] == "jvm"
    plain = stacks.where(lambda stack: methods(stack) == PLAIN)
    if mode == "c2":
        plain.assert_most(lambda stack: {f"{name}_[i]" for name in PLAIN[2:]} & set(stack),
                          share=0.9, at_least=20)
    if mode in ("interpreter", "no_inlining"):
        plain.assert_all(lambda stack: has_run(stack, [f"{name}_[j]" for name in PLAIN]))
        # The JVM does not record what was inlined where it calls this stub.
        assert stacks.where(lambda stack: methods(stack)[:3] == COPY), stacks


@pytest.mark.slow
@pytest.mark.parametrize("jdk", NEWER_JDKS)
@pytest.mark.parametrize("mode", ["default", "c1", "c2"])
def test_known_chain_on_a_newer_jdk(hostprof, prepare, jdk, mode):
    jvm = prepare(*java_command("Chain", 1000, WARM_UP_ROUNDS, jdk=jdk, flags=MODES[mode]))

    recording = hostprof.follow(jvm)

    assert_chains(of_main_thread(recording))
    assert recording.process(jvm.pid)["runtime_version"].startswith(str(jdk))
    assert not recording.warnings


@on_jdks(*JDKS, *NEWER_JDKS)
def test_inlined_loops_get_their_own_time(hostprof, prepare, jdk):
    flags = [*C2, "-XX:CompileCommand=quiet", "-XX:CompileCommand=dontinline,shop.Loops::pass"]

    stacks = hostprof.follow(prepare(*java_command("Loops", 1000, jdk=jdk, flags=flags))).stacks

    outer = stacks.where(lambda stack: "shop.Loops.outer" in methods(stack))
    first, second = (outer.holding(f"shop.Loops.{name}_[i]") for name in ("first", "second"))
    assert outer.total() >= 200 and outer.share(first + second) >= 0.95, outer
    assert 0.62 <= outer.share(first) <= 0.88, outer


@on_jdks(*JDKS, *NEWER_JDKS)
@pytest.mark.parametrize("mode", ["interpreter", "c2"])
def test_lines(hostprof, prepare, jdk, mode):
    source = (JAVA_SOURCES / "shop/Chain.java").read_text().splitlines()
    marked = {line.rpartition("// line: ")[2]: number for number, line in enumerate(source, 1)}
    want = [f"shop.Chain.{name} (Chain.java:{marked[name]})"
            for name in ("round", "outer", "middle", "inner")]
    workload = prepare(*java_command("Chain", 1500, WARM_UP_ROUNDS, jdk=jdk, flags=MODES[mode]))

    recording = hostprof.follow(workload, "--lines")

    recording.stacks.where(lambda stack: re.search(r"middle .*inner ", ";".join(stack))) \
        .assert_most(lambda stack: list(methods(stack)[1:]) == want, share=0.9, at_least=20)


@pytest.mark.slow
@on_jdks(*JDKS, *NEWER_JDKS)
def test_javac(hostprof, prepare, jdk):
    workload = prepare(*java_command("Compile", 5000, jdk=jdk))

    recording = hostprof.follow(workload)

    assert not recording.stacks.where(
        lambda stack: any(re.match(r"Interpreter(_\[j\])?$", frame) for frame in stack))
    stacks = of_main_thread(recording)
    stacks.assert_most(lambda stack: is_whole(stack) and methods(stack)[:1] == (
        "shop.Compile.main",), share=0.98, at_least=300)
    stacks.where(lambda stack: is_whole(stack) and any(
        name.startswith("com.sun.tools.javac.comp.Attr.attrib") for name in methods(stack))) \
        .assert_all(lambda stack: "shop.Compile.compile" in methods(stack) and
                    "com.sun.tools.javac.main.JavaCompiler.compile" in methods(stack), at_least=50)


def churn_can_call(caller, callee):
    """Of two Java frames, one straight after the other, either of which is a lane or a task."""
    if task := re.fullmatch(r"(shop\.Task(\d+))\.(.*)", callee):
        name, number, method = task.groups()
        if method == "<init>":
            return not caller.startswith("shop.")
        return caller == {"applyAsLong": f"shop.Churn.lane{int(number) % 3}",
                          f"step{number}": f"{name}.applyAsLong",
                          f"leaf{number}": f"{name}.step{number}"}.get(method)
    if callee.startswith("shop.Churn.lane"):
        return caller == "shop.Churn.use"
    # The first use of a class asks its loader for it.
    return callee.endswith((".loadClass", ".checkPackageAccess", "Object.<init>"))


def churn_can_make(stack):
    frames = [frame[:-len("_[j]")] if is_java(frame) else None
              for frame in stack if is_java(frame) or frame == UNKNOWN]
    calls = [(caller, callee) for caller, callee in zip(frames, frames[1:]) if caller and callee]
    return all(churn_can_call(*call) for call in calls
               if any(name.startswith(("shop.Task", "shop.Churn.lane")) for name in call))


@every_jdk
@pytest.mark.parametrize("collector", ["Serial", pytest.param("G1", marks=pytest.mark.slow)])
def test_unloading_and_deoptimization(hostprof, prepare, tmp_path, jdk, collector):
    log = tmp_path / "vm.log"
    unloading = "-XX:+TraceClassUnloading" if jdk == 8 else "-Xlog:class+unload"
    command = java_command("Churn", 2500, jdk=jdk, flags=[
        f"-XX:+Use{collector}GC", "-Xmx32m", "-Xbatch", "-XX:+PrintCompilation", unloading])
    # The JVM's own log, which would come before the workload's word, proves the stress.
    workload = prepare("sh", "-c", f'echo ready; read -r _; exec "$@" >{log}', "sh", *command)

    recording = hostprof.follow(workload)

    assert len(re.findall(r"nloading class shop\.Task", log.read_text())) >= 5
    assert len(re.findall(r"shop\.Task.*made not entrant", log.read_text())) >= 5
    recording.stacks.assert_all(churn_can_make)
    named = {name for stack in recording.stacks for name in methods(stack) if ".leaf" in name}
    assert len(named) >= 5, recording.stacks


@pytest.mark.parametrize("caller, callee", [
    ("shop.Churn.lane0", "shop.Task00004.applyAsLong"),
    ("shop.Task00001.step00001", "shop.Task00004.leaf00004"),
    ("shop.Task00001.applyAsLong", "shop.Task00001.leaf00001"),
    ("shop.Task00001.step00001", "shop.Task00001.leaf00004"),
    ("shop.Churn.lane1", "java.lang.String.length")])
def test_impossible_calls_are_noticed(caller, callee):
    assert not churn_can_make(("java", f"{caller}_[j]", f"{callee}_[i]"))
