"""What must work on every kernel and architecture, in emulated guests.

Starting hostprof there takes seconds, so each guest makes two recordings of the whole host, and the
tests each look at a part. Emulation makes counts vary widely: they only show that a test saw
something.
"""

import re
from dataclasses import dataclass

import pytest

from harness.hostprof import Recording
from harness.languages.go import STRIPPED, build_go
from harness.sandboxes.guests import FIRST_IN_LINE, MATRIX
from harness.stacks import TRUNCATED, UNKNOWN, has_run, is_kernel, user_frames
from harness.workloads import FRAME_POINTERS, build_id, twin

SOME = 3
SPIN = ("main", "outer", "inner")
INTERRUPT = re.compile(r"asm_sysvec_|asm_common_interrupt|el1_irq|el1h_64_irq|do_softirq")
LARGE_PAGES = "6.12-16k-arm64"

ENTER_CONTAINER = """
    mkdir /upper /work /merged
    mount -t overlay -o lowerdir=/image,upperdir=/upper,workdir=/work overlay /merged
    cd /merged
    mkdir old
    pivot_root . old
    /busybox umount -l /old
    exec /app/spin 400"""

# A kernel thread does a loop device's copying, in the code of the module.
USE_LOOP_DEVICE = """
    dd if=/dev/zero of=/tmp/disk bs=1M count=16
    losetup /dev/loop0 /tmp/disk
    for _ in $(seq 15); do dd if=/dev/loop0 of=/dev/null bs=1M iflag=direct; done"""


def kernels(usual):
    return [pytest.param(kernel, marks=() if kernel in usual else pytest.mark.slow)
            for kernel in (*MATRIX, LARGE_PAGES)]


def mainly_on(*usual):
    """For what depends little on the kernel: the other guests repeat it only with --full."""
    return pytest.mark.parametrize("guest", kernels(usual), indirect=True, scope="module")


on_each_architecture = mainly_on("5.10-amd64", "5.10-arm64")
on_oldest_and_newest = mainly_on("5.10-amd64", "5.10-arm64", "6.12-amd64")


def selected_tests(request, guest):
    return {item.originalname for item in request.session.items
            if item.module is request.module and item.callspec.params["guest"] == guest.name}


@pytest.fixture(scope="module", params=kernels(MATRIX))
def guest(request, shared_guest):
    # The default CPU has no 16 KiB pages.
    cpu, page_kib = ("neoverse-n1", 16) if request.param == LARGE_PAGES else (None, 4)
    booted = shared_guest(request.param, cpu=cpu)
    assert booted.sh("uname -r").startswith(booted.kernel.version.partition("-")[0] + ".")
    assert booted.sh("grep -m1 KernelPageSize /proc/1/smaps").split()[1] == str(page_kib)
    return booted


def prepare_container_and_twin(guest):
    """Both run /app/spin. Inside, that calls `boxed`; outside, where its comm is twin, `loose`."""
    guest.load_module("overlay")
    guest.machine.copy(twin("boxed", compiler=guest.compiler), "/app/spin", root="/image")
    guest.machine.copy(twin("loose", compiler=guest.compiler), "/app/spin")
    guest.sh("cp /bin/busybox /image/; ln -s /app/spin /app/twin")
    return [guest.prepare("unshare", "--mount", "--pid", "--fork", "sh", "-ec", ENTER_CONTAINER),
            guest.prepare("/app/twin", 400)]


@dataclass
class Scene:
    recording: Recording
    failing_pid: int
    crashing_pid: int


@pytest.fixture(scope="module")
def scene(request, guest, tmp_path_factory):
    """Programs without frame pointers, side by side; then a module is loaded and used. What serves
    one test alone is left out if that test is."""
    build, prepare = guest.build, guest.prepare
    tests = selected_tests(request, guest)
    failing, crashing = prepare(build("ending"), "exit", 7), prepare(build("ending"), "segv")
    workloads = [
        failing, crashing, *prepare_container_and_twin(guest),
        prepare(build("user_and_kernel", name="both_sides")),
        prepare(build("recursion"), 300),
        prepare(build("signal_handler", "-falign-functions=1")),
        prepare(build("library_calls", name="clock"), "clock"),
    ]
    if test_threads.__name__ in tests:
        workloads.append(prepare(build("threads"), 0, 1))
    if test_lazy_binding.__name__ in tests:
        # With LD_BIND_NOT, every call goes through the dynamic linker's resolver. That takes only
        # a small share of the time, so there are several.
        lazy = build("library_calls", "-Wl,-z,lazy", name="lazy")
        workloads += [prepare("env", "LD_BIND_NOT=1", lazy, "getpid") for _ in range(3)]
    if test_plt_is_named_and_unwound.__name__ in tests:
        workloads.append(prepare(build("plt_calls", "-fno-pie", "-no-pie")))
    if test_stripped_go_program.__name__ in tests:
        go = build_go(tmp_path_factory.mktemp("go"), "chains", STRIPPED,
                      architecture=guest.architecture)
        workloads.append(prepare(go, "spin", "spin"))
    newcomer = guest.copy(build("spin", name="newcomer"))

    run = guest.hostprof.start(prefix=FIRST_IN_LINE)
    for workload in workloads:
        workload.release()
    guest.sh(f"{newcomer} 400")
    for workload in workloads:
        workload.process.wait()
    if {test_kernel_threads.__name__, test_module_that_is_loaded_during_the_run.__name__} & tests:
        guest.load_module("loop")
        guest.sh(USE_LOOP_DEVICE)
    return Scene(run.stop(), failing.pid, crashing.pid)


@pytest.fixture
def stacks(scene):
    return scene.recording.stacks


@pytest.fixture(scope="module")
def by_frame_pointers(guest):
    """One program, so that the other CPU is idle."""
    workload = guest.prepare(guest.build("spin", *FRAME_POINTERS, name="framed"), 600)
    return guest.hostprof.watch([workload], "--unwind", "fp", "--idle")


def frames_below(stack, caller):
    frames = user_frames(stack)
    return frames[frames.index(caller) + 1:]


def idle_time(stacks):
    return stacks.holding("do_idle_[k]").where(lambda stack: not any(map(INTERRUPT.match, stack)))


def test_whole_host_without_a_warning(scene):
    assert not scene.recording.lines("warning:") and not scene.recording.errors


def test_process_that_starts_during_the_run(stacks):
    stacks.under("newcomer").assert_chain(*SPIN, at_least=SOME)


def test_deep_recursion(stacks):
    stacks.under("recursion").assert_chain("main", *["descend"] * 300, "bottom", at_least=SOME)


def test_kernel_frames_follow_user_frames(stacks):
    stacks.under("both_sides").holding("read_zeroes").holding("vfs_read_[k]").assert_all(
        lambda stack: stack[1] == "_start" and has_run(stack, ("main", "read_zeroes")),
        at_least=SOME)


def test_signal_handler(stacks):
    stacks.assert_chain("handler", "in_handler", at_least=SOME)
    stacks.holding("in_handler").assert_all(
        lambda stack: has_run(stack, ("main", "interrupted", "trap_at_entry")))


@on_each_architecture
def test_threads(stacks):
    for function in ("in_left", "in_right"):
        # The two frames above it are libc's clone and start_thread.
        stacks.holding(function).assert_all(
            lambda stack: stack[3] == function and not {TRUNCATED, UNKNOWN} & set(stack),
            at_least=SOME)


def test_vdso(stacks):
    stacks.under("clock").assert_chain("main", "call_clock", at_least=SOME)
    in_vdso = stacks.under("clock").where(lambda stack: any(
        re.match(r"__vdso_|__kernel_|\[vdso\]|clock_gettime$", frame) for frame in stack))
    in_vdso.assert_all(lambda stack: stack[1] == "_start" and UNKNOWN not in stack)
    # The first frame below is libc's.
    below_libc = in_vdso.holding("call_clock").where(
        lambda stack: len(frames_below(stack, "call_clock")) >= 2)
    assert below_libc.total() >= SOME, stacks.under("clock")
    assert not stacks.under("clock").holding(TRUNCATED)


@on_each_architecture
def test_lazy_binding(stacks):
    lazy = stacks.under("lazy")

    assert not lazy.holding(TRUNCATED)
    lazy.assert_chain("main", "call_getpid", at_least=SOME)
    resolving = lazy.holding("call_getpid").where(
        lambda stack: len(frames_below(stack, "call_getpid")) >= 3)
    assert resolving.total() >= SOME, lazy


@on_each_architecture
def test_plt_is_named_and_unwound(stacks):
    stacks.under("plt_calls").assert_chain("main", "call_labs", "labs@plt", at_least=SOME)


@on_each_architecture
def test_stripped_go_program(stacks):
    chain = ("runtime.goexit", "runtime.main", "main.main", "main.outer", "main.inner", "main.leaf")

    stacks.holding("main.leaf").assert_all(lambda stack: stack[1:7] == chain, at_least=SOME)


def test_container_on_overlayfs(guest, scene, stacks):
    stacks.under("spin").assert_chain("main", "outer", "boxed", at_least=SOME)
    stacks.under("twin").assert_chain("main", "outer", "loose", at_least=SOME)
    assert not stacks.under("spin").holding("loose") and not stacks.under("twin").holding("boxed")
    assert [(entry["exe"], entry["build_id"]) for entry in scene.recording.summary["processes"]
            if entry["comm"] == "spin"] == [
        ("/app/spin", build_id(twin("boxed", compiler=guest.compiler)))]


def test_exit_report(scene):
    recording, failing, crashing = scene.recording, scene.failing_pid, scene.crashing_pid

    assert sorted(recording.lines("(ending)")) == sorted([
        f"hostprof: process {failing} (ending) exited with code 7",
        f"hostprof: process {crashing} (ending) was killed by SIGSEGV"])
    for entry in ({"pid": failing, "code": 7}, {"pid": crashing, "signal": "SIGSEGV"}):
        assert {**entry, "comm": "ending"} in recording.summary["exits"]


@on_oldest_and_newest
def test_kernel_threads(stacks):
    stacks.holding("kthread_[k]").assert_all(
        lambda stack: all(map(is_kernel, stack[1:])), at_least=SOME)


@on_oldest_and_newest
def test_module_that_is_loaded_during_the_run(stacks):
    in_module = stacks.holding("kthread_[k]").where(
        lambda stack: {"loop_queue_work_[k]", "loop_process_work_[k]"} & set(stack))

    in_module.assert_all(lambda stack: re.match("loop0|kworker", stack[0]), at_least=SOME)


def test_idle_time_only_on_request(stacks, by_frame_pointers):
    """The interrupts that an idle CPU handles are work."""
    assert not idle_time(stacks)
    idle_time(by_frame_pointers.stacks).assert_all(
        lambda stack: stack[0].startswith("swapper") and all(map(is_kernel, stack[1:])),
        at_least=SOME)


def test_frame_pointer_mode(by_frame_pointers):
    assert by_frame_pointers.summary["unwind"] == "fp"
    by_frame_pointers.stacks.under("framed").where(lambda stack: stack[-1] == "inner").assert_all(
        lambda stack: has_run(stack, SPIN), at_least=SOME)
