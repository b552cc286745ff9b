"""A program leaks until the OOM killer ends it, and the profile names the leak."""

import signal
import subprocess
import sysconfig

import pytest

from harness import conda
from harness.languages.go import DEBIAN_GO, STRIPPED, build_go
from harness.sandboxes.cgroups import enter
from harness.sandboxes.guests import MATRIX
from harness.stacks import has_run
from harness.workloads import SOURCES, build

MIB = 1 << 20
BLOCK_BYTES = 30_000
HEAP = ("--mode", "heap")
# Each leak has about a thousand stacks, so chance is 3% of it.
SMALL_LIMIT, CLOSE = 128 * MIB, ("-c", "128K")


def assert_leak(recording, chain, true_bytes):
    leak = recording.stacks.where(lambda stack: has_run(stack, chain))

    print(f"{leak.total()} of {true_bytes} bytes")
    assert recording.stacks.share(leak) >= 0.95, recording.stacks
    assert leak.total() == pytest.approx(true_bytes, rel=0.15)
    assert recording.account["complete"] >= 0.99 * recording.account["taken"]


@pytest.fixture
def run_to_death(hostprof, prepare, cgroups):
    """Gives the recording, and what the program printed."""
    def run(command, limit_bytes=SMALL_LIMIT, options=CLOSE):
        workload = prepare(*enter(cgroups.with_memory_limit(limit_bytes)), *command)
        recording = hostprof.follow(workload, *HEAP, *options)
        output = workload.wait()

        assert workload.process.returncode == -signal.SIGKILL
        assert recording.summary["exits"][0]["oom_kill"]["limit_bytes"] == limit_bytes
        assert recording.lines("from the OOM killer") and not recording.warnings
        return recording, output
    return run


def test_with_default_settings(run_to_death):
    recording, dots = run_to_death([build("leak")], 512 * MIB, ())

    assert_leak(recording, ("main", "add_to_cache", "malloc"), len(dots) * BLOCK_BYTES)
    assert recording.summary["heap"]["alloc_bytes"] == pytest.approx(
        2 * len(dots) * BLOCK_BYTES, rel=0.15)
    assert recording.summary["heap"]["inuse_objects"] == pytest.approx(len(dots), rel=0.15)
    assert recording.lines("placed breakpoints in the allocators of 1 process")
    assert recording.lines("microseconds longer")


def linked_with(library):
    return {"flags": ("-Wl,--no-as-needed", library)}


ALLOCATORS = {
    "jemalloc": linked_with("-ljemalloc"),
    "jemalloc-linked-in": {"flags": ("-Wl,-u,malloc", "-l:libjemalloc_pic.a", "-Wl,--no-as-needed",
                                     "-lm")},
    "tcmalloc": linked_with("-l:libtcmalloc_minimal.so.4"),
    "mimalloc": linked_with("-lmimalloc"),
    "glibc-linked-in": {"flags": ("-static",)},
    "musl": {"flags": (), "compiler": "musl-gcc"},
}


@pytest.mark.slow
@pytest.mark.parametrize("name", ALLOCATORS)
def test_allocator(run_to_death, name):
    allocator = ALLOCATORS[name]
    program = build("leak", *allocator["flags"], compiler=allocator.get("compiler", "gcc"))
    recording, dots = run_to_death([program])

    assert_leak(recording, ("main", "add_to_cache"), len(dots) * BLOCK_BYTES)


@pytest.mark.parametrize("name", ["glibc", "tcmalloc"])
def test_cpp(run_to_death, name):
    flags = ALLOCATORS[name]["flags"] if name in ALLOCATORS else ()
    recording, dots = run_to_death([build("leak_objects", *flags, compiler="g++")])

    assert_leak(recording, ("main", "add_to_cache"), len(dots) * BLOCK_BYTES)


def test_rust(run_to_death, tmp_path):
    program = tmp_path / "leak"
    subprocess.run(["/usr/bin/rustc", "--edition=2021", "-O", "-o", program,
                    SOURCES / "heap/leak.rs"], check=True)
    recording, dots = run_to_death([program])

    assert_leak(recording, ("leak::main", "leak::add_to_cache"), len(dots) * BLOCK_BYTES)


def test_python_extension(run_to_death):
    module = build("leak", "-DAS_MODULE", "-shared", "-fPIC",
                   f"-I{sysconfig.get_path('include')}", name="leak.so")
    recording, dots = run_to_death(["/usr/bin/python3", SOURCES / "heap/leak.py", module.parent])

    assert_leak(recording, ("call_add", "add_to_cache"), len(dots) * BLOCK_BYTES)
    recording.stacks.holding("add_to_cache").assert_all(
        lambda stack: any(frame.startswith("handle") for frame in stack))


@pytest.mark.parametrize("version, flags", [
    (None, ()), (None, (STRIPPED, "-buildmode=pie")),
    *(pytest.param(version, (STRIPPED,), marks=pytest.mark.slow)
      for version in ("1.20", "1.22", "1.24", "1.26"))])
def test_go(run_to_death, tmp_path, version, flags):
    go = conda.environment(f"go-nocgo={version}") / "bin/go" if version else DEBIAN_GO
    program = build_go(tmp_path, "heap", *flags, go=go)
    recording, dots = run_to_death([program, "-wait", "-rounds=0", "-dots"], 640 * MIB, ())

    assert_leak(recording, ("runtime.main", "main.main", "main.leak"), len(dots) * 32768)
    assert recording.summary["heap"]["go_processes"] == 1


def test_running_container(hostprof, prepare, containers):
    chosen, other = (containers.create("/app/leak", 4000, files={"/app/leak": build("leak")})
                     for _ in range(2))
    workloads = [prepare(*container.command) for container in (chosen, other)]
    recording = hostprof.watch(workloads, *HEAP, *CLOSE, "--container", chosen.id)

    assert_leak(recording, ("main", "add_to_cache", "malloc"), 4000 * BLOCK_BYTES)


def test_command(hostprof):
    run = hostprof.launch_recording(*HEAP, *CLOSE, "-o", "out.folded", "--", build("leak"), 4000)
    recording = run.finish(profile="out.folded")

    assert_leak(recording, ("main", "add_to_cache", "malloc"), 4000 * BLOCK_BYTES)


@pytest.mark.parametrize("kernel", [
    pytest.param(kernel, marks=() if kernel == "5.10-arm64" else pytest.mark.slow)
    for kernel in MATRIX])
def test_other_kernels(shared_guest, kernel):
    guest = shared_guest(kernel)
    recording = guest.hostprof.follow(guest.prepare(guest.build("leak"), 300), *HEAP, "-c", "8K")

    assert_leak(recording, ("main", "add_to_cache", "malloc"), 300 * BLOCK_BYTES)


@pytest.mark.slow
def test_the_mapping_of_a_stalled_malloc_is_its_own(hostprof, prepare):
    stacks = hostprof.follow(prepare(build("stalled_malloc", "-fno-builtin")), *HEAP).stacks

    assert stacks.holding("main", "malloc").total() == 8 * MIB and not stacks.holding("mmap")
