"""Python stacks, judged by the calls that the workloads are known to make."""

import re
import shutil
import subprocess

import pytest

from harness.languages.python import (PYTHON_SOURCES, every_python, frame, functions, interpreter,
                                      is_whole, libpython, python_command, python_frames,
                                      python_prefix, running, script, shows_eval_loop, version_of)
from harness.sandboxes.containers import HOST_PROGRAMS
from harness.stacks import has_run, is_kernel
from harness.workloads import build

WORK_MS = 400
# One name for each width of character, and one whose characters are outside the string object.
NAMES = ("plain", "größe", "合計", "𠮷_total", "+apart", "+größe_apart", "+合計_apart")


def between(stack, outer, inner):
    return stack[stack.index(outer) + 1:stack.index(inner)]


def shop_chain(version):
    return tuple(frame(function, "shop.py", version)
                 for function in ("<module>", "main", "checkout", "Cart.total", "pack"))


def assert_interleaved(stacks, version, at_least=20):
    """For shop.py: native, Python, sorted, Python, zlib, kernel."""
    chain = module, main, checkout, total, pack = shop_chain(version)

    def is_in_order(stack):
        direct_calls = [(module, main), (main, checkout), (total, pack)]
        return (is_whole(stack) and python_frames(stack) == chain
                and "Py_RunMain" in between(stack, "__libc_start_main", module)
                and between(stack, checkout, total) and between(stack, pack, "deflate")
                # From 3.11, Python calls Python without any C between.
                and all(bool(between(stack, *call)) == (version < (3, 11)) for call in direct_calls)
                and not shows_eval_loop(stack))

    in_zlib = stacks.holding("deflate")
    in_zlib.assert_all(is_in_order, at_least=at_least)
    in_zlib.holding("handle_mm_fault_[k]").assert_all(
        lambda stack: not any(map(is_kernel, stack[:stack.index("deflate")])), at_least=3)
    running(stacks, "count").assert_all(lambda stack: python_frames(stack)[:-1] == chain[:-1],
                                        at_least=3)


@every_python
def test_interleaved_order(hostprof, prepare, python):
    workload = prepare(*python_command("shop", WORK_MS, python=python))

    recording = hostprof.follow(workload)

    version = version_of(python)
    assert_interleaved(recording.stacks, version)
    assert not recording.warnings
    process = recording.process(workload.pid)
    assert process["runtime"] == "python"
    assert process["runtime_version"].split(".")[:2] == [str(number) for number in version[:2]]
    if "sort" in subprocess.run(["nm", interpreter(python)], capture_output=True, text=True).stdout:
        checkout, total = shop_chain(version)[2:4]
        recording.stacks.holding("deflate").assert_all(
            lambda stack: any("sort" in name for name in between(stack, checkout, total)))


def test_in_a_container(hostprof, prepare, containers):
    """The interpreter is a file that only the container has, and its thread ids are its own."""
    container = containers.create("/app/python", *script("shop"), 2 * WORK_MS, uid=8888,
                                  files={"/app/python": interpreter()}, read_only=True,
                                  host_folders=[*HOST_PROGRAMS, PYTHON_SOURCES])
    workload = prepare(*container.command)

    stacks = hostprof.watch([workload]).stacks.under("python")

    # Without -p, an interpreter that is already running becomes known through its first samples.
    stacks.holding("deflate").assert_most(python_frames, share=0.9, at_least=100)
    assert_interleaved(stacks.where(python_frames), version_of())


@every_python
def test_renamed_and_stripped(hostprof, prepare, tmp_path, python):
    prefix = python_prefix(python)
    subprocess.run(["strip", "--remove-section=.note.gnu.build-id", interpreter(python),
                    "-o", tmp_path / "billing"], check=True)
    workload = prepare("env", f"PYTHONHOME={prefix}", f"LD_LIBRARY_PATH={prefix}/lib",
                       tmp_path / "billing", *script("shop"), WORK_MS)

    recording = hostprof.follow(workload)

    assert_interleaved(recording.stacks, version_of(python))
    assert recording.process(workload.pid)["runtime"] == "python"


@every_python
@pytest.mark.parametrize("how", ["linked", "loaded"])
def test_embedded(hostprof, prepare, tmp_path, python, how):
    library, prefix = libpython(python), python_prefix(python)
    if how == "linked":
        program = build("embed", "-Wl,--no-as-needed", str(library))
    else:
        shutil.copy(library, tmp_path / "scripting.so")
        program = build("embed", '-DLIBRARY="scripting.so"')
    workload = prepare("env", f"PYTHONHOME={prefix}", f"LD_LIBRARY_PATH={tmp_path}:{prefix}/lib",
                       program, *script("shop"), WORK_MS)

    recording = hostprof.follow(workload)

    assert_interleaved(recording.stacks, version_of(python))
    recording.stacks.holding("deflate").assert_all(
        lambda stack: has_run(stack, ("main", "run_scripts", "Py_BytesMain")))
    assert recording.process(workload.pid)["runtime"] == "python"


def test_library_first_loaded_during_the_run(hostprof, prepare):
    """Until hostprof has read the file, samples have only native frames."""
    program = build("embed", f'-DLIBRARY="{libpython()}"')

    run = hostprof.start()
    prepare(program, *script("shop"), 1000).release().wait()

    assert_interleaved(run.stop().stacks.where(python_frames), version_of(), at_least=100)


@every_python
def test_512_deep(hostprof, prepare, python):
    """With <module>, bottom and count. Before 3.11, each call also takes native stack."""
    workload = prepare(*python_command("deep", 200, 509, python=python))
    options = ("--stack-bytes", "256K") if version_of(python) < (3, 11) else ()

    stacks = hostprof.follow(workload, *options).stacks

    chain = ("<module>", *(("ping", "pong") * 255)[:509], "bottom", "count")
    running(stacks, "count").assert_all(lambda stack: functions(stack) == chain, at_least=50)


@every_python
def test_too_deep_keeps_the_inner_frames_and_says_so(hostprof, prepare, python):
    stacks = hostprof.follow(prepare(*python_command("deep", 200, 5000, python=python))).stacks

    running(stacks, "count").assert_all(
        lambda stack: stack[1] == "[truncated]" and "<module>" not in functions(stack)
        and functions(stack)[-402:] == (*("ping", "pong") * 200, "bottom", "count"), at_least=50)


@every_python
def test_threads_with_and_without_the_gil(hostprof, prepare, python):
    stacks = hostprof.follow(prepare(*python_command("workers", 150, 300, python=python))).stacks

    def runs_in_a_thread(stack, *calls):
        names = tuple(name.rpartition(".")[2] for name in functions(stack))
        return is_whole(stack) and names == ("_bootstrap", "_bootstrap_inner", "run", *calls)

    for age in ("old", "young"):
        running(running(stacks, f"{age}_counter"), "count").assert_all(
            lambda stack: runs_in_a_thread(stack, f"{age}_counter", "count"), at_least=50)
        assert running(stacks, f"{age}_packer").holding("deflate").total() >= 50, stacks
    # A thread without the GIL must not be given the frames of the one that has it.
    stacks.holding("deflate").assert_all(lambda stack: any(
        runs_in_a_thread(stack, f"{age}_packer", "squeeze") for age in ("old", "young")))


@every_python
def test_generators_and_asyncio_tasks(hostprof, prepare, python):
    stacks = hostprof.follow(prepare(*python_command("resumed", 250, python=python))).stacks

    for turn in ("first", "second"):
        counting = running(running(stacks, f"for_{turn}"), "count")
        in_generator, in_task = running(counting, "produce"), running(counting, "handle")
        assert in_generator + in_task == counting
        in_generator.assert_all(lambda stack: functions(stack) == (
            "<module>", turn, "relay", "produce", f"for_{turn}", "count"), at_least=30)
        in_task.assert_all(
            lambda stack: is_whole(stack) and functions(stack)[:2] == ("<module>", "run")
            and frame("BaseEventLoop._run_once", "base_events.py", version_of(python)) in stack
            and functions(stack)[-4:] == (f"{turn}_task", "handle", f"for_{turn}", "count"),
            at_least=30)


@every_python
def test_names_in_every_string_layout(hostprof, prepare, python):
    stacks = hostprof.follow(prepare(*python_command("named", 50, *NAMES, python=python))).stacks

    callers = {python_frames(stack)[-2] for stack in running(stacks, "count")}
    assert callers == {frame(name.lstrip("+"), f"{name.lstrip('+')}.py") for name in NAMES}


@every_python
def test_lines(hostprof, prepare, python):
    source = (PYTHON_SOURCES / "shop.py").read_text().splitlines()
    calls = ("main()", "checkout([", "return sorted(", "return pack()", "return len(zlib")
    lines = [next(number for number, text in enumerate(source, 1) if text.strip().startswith(call))
             for call in calls]
    chain = tuple(re.sub(r"(?=\)_\[p\])", f":{line}", name)
                  for name, line in zip(shop_chain(version_of(python)), lines))

    workload = prepare(*python_command("shop", WORK_MS, python=python))
    stacks = hostprof.follow(workload, "--lines").stacks

    stacks.where(lambda stack: any(name.split()[0] == "deflate" for name in stack)).assert_all(
        lambda stack: python_frames(stack) == chain, at_least=20)
