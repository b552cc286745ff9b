"""--mode off-cpu and --mode wall. The truth comes from the workloads' own clocks, so it holds on a
busy machine too, where more of their time is spent waiting for a CPU."""

import os
import signal
import time
from pathlib import Path

import pytest

from harness.paths import BUILD
from harness.processes import stat_fields, thread_ids
from harness.sandboxes.cgroups import enter, own_folder
from harness.stacks import TRUNCATED, has_run, is_kernel
from harness.times import (IO_WAIT, RUNNABLE, SLEEP, US_PER_S, WAITS, assert_time, assert_whole_run,
                           ending_in, on_cpu, read_stopwatches)
from harness.waiting import wait_until
from harness.workloads import ENDLESS_MS, build, twin
from agent.test_agent import profiles, stacks_of, start, stop, summary_of, wait_for_profiles

OFF_CPU, WALL = ("--mode", "off-cpu"), ("--mode", "wall")
NAP = ("main", "outer", "inner")


def play(hostprof, workload, *arguments):
    """Gives the stacks, and the workload's stopwatches."""
    recording = hostprof.follow(workload, *arguments)
    assert not recording.warnings
    return recording.stacks, read_stopwatches(workload.wait())


def assert_waits(stacks, leaf, caller, function):
    """They are whole stacks, from the thread's start to the scheduler."""
    ending_in(stacks.holding(function), leaf).assert_all(
        lambda stack: TRUNCATED not in stack and has_run(stack, (caller, function))
        and stack.index(caller) > 2 and is_kernel(stack[-2])
        and not any("bpf" in frame or "traceiter" in frame for frame in stack))


@pytest.fixture
def awake_cpus(children):
    """A thread's CPU clock starts at its wake-up, and so takes in the time that an idle CPU needs
    to resume. In a VM, that can be a fifth of a short wait."""
    for cpu in os.sched_getaffinity(0):
        children.start(["chrt", "--idle", "0", "taskset", "-c", cpu, "sh", "-c",
                        "while :; do :; done"])


def fall_asleep(workload):
    syscall = Path(f"/proc/{workload.pid}/syscall")
    wait_until(lambda: syscall.read_text().startswith(("0 ", "63 ")), "it reads its stdin")
    return workload


def times_switched(pid):
    return [line for line in Path(f"/proc/{pid}/status").read_text().splitlines()
            if "ctxt_switches" in line]


def test_wall_time_of_a_program_that_works_a_quarter_of_it(hostprof, prepare):
    stacks, truth = play(hostprof, prepare(build("waits"), "quarter"), *WALL)
    scene = stacks.holding("main", "quarter_busy")
    elapsed_us = truth["work"].wall_us + truth["rest"].wall_us

    assert_time(scene, elapsed_us, within=0.05)
    assert scene.share(scene.holding("rest")) == pytest.approx(
        truth["rest"].wall_us / elapsed_us, abs=0.03)
    assert_time(on_cpu(scene.holding("work")), truth["work"].cpu_us)
    assert_time(ending_in(scene.holding("rest"), SLEEP), 8 * 150_000, within=0.05)


def test_each_thread_adds_up_to_the_clock(hostprof, prepare, busy):
    sleeper = fall_asleep(prepare(build("nap")))

    recording = hostprof.record(*WALL, "-p", f"{busy.pid},{sleeper.pid}", "-d", "700ms")

    assert_whole_run(recording.stacks.under("nap"), recording)
    assert_whole_run(recording.stacks.under("spin"), recording, within=0.1)
    on_cpu(recording.stacks).assert_chain(*NAP)


def test_mutex_and_pipe_are_under_their_callers(hostprof, prepare):
    stacks, truth = play(hostprof, prepare(build("waits"), "mutex", "pipe"), *OFF_CPU)

    assert not on_cpu(stacks)
    for caller, function, in_kernel in (("contender", "take_lock", "futex"),
                                        ("await_writer", "read_pipe", "pipe_read")):
        assert_waits(stacks, SLEEP, caller, function)
        ending_in(stacks.holding(function), SLEEP).assert_all(
            lambda stack: any(in_kernel in frame for frame in stack if is_kernel(frame)))
        assert_time(stacks.holding(function), truth[function].off_cpu_us)


def test_fsync_is_under_its_caller(hostprof, prepare):
    # /tmp is often in memory.
    workload = prepare("env", "-C", BUILD, build("waits"), "fsync")

    stacks, truth = play(hostprof, workload, *OFF_CPU)

    if not truth:
        pytest.skip(f"fsync does not block in {BUILD}")
    assert_waits(stacks, IO_WAIT, "save", "flush_file")
    assert_time(stacks.holding("flush_file"), truth["flush_file"].off_cpu_us, within=0.25)


def test_leaves_tell_the_kinds_of_wait_apart(hostprof, prepare):
    stacks, truth = play(hostprof, prepare(build("waits"), "pipe", "vfork", "crowd"), *OFF_CPU)
    # The child of the vfork sleeps on the same stack.
    parent = stacks.holding("lend_memory").where(lambda stack: "usleep" not in stack)

    assert ending_in(stacks.holding("read_pipe"), SLEEP)
    assert not ending_in(stacks.holding("read_pipe"), IO_WAIT)
    assert ending_in(parent, IO_WAIT).total() >= 180_000 and not ending_in(parent, SLEEP), parent
    assert_time(ending_in(stacks.holding("main", "share_cpu", "crowded_work"), RUNNABLE),
                truth["crowded_work"].off_cpu_us, within=0.15)


def test_a_call_has_one_top_however_its_wait_was_found(hostprof, prepare):
    """The first vfork is under way before the run, and only a sweep sees it."""
    workload = prepare(build("waits"), "long-vfork", "vfork").release()
    wait_until(lambda: stat_fields(workload.pid)[0] == "D", "the first vfork has begun")

    run = hostprof.start(*OFF_CPU, "-p", workload.pid)
    prepare(build("spin"), 100).release().wait()
    os.kill(int(Path(f"/proc/{workload.pid}/task/{workload.pid}/children").read_text()),
            signal.SIGKILL)
    stacks = run.finish().stacks

    parent = stacks.holding("lend_memory").where(lambda stack: "usleep" not in stack)
    assert ending_in(parent.holding("spawn_for_long"), IO_WAIT) and parent.holding("spawn")
    tops = {stack[stack.index("lend_memory"):] for stack in ending_in(parent, IO_WAIT)}
    assert len(tops) == 1, parent
    assert not stacks.where(lambda stack: any("schedule" in frame for frame in stack))


def test_ping_pong_as_fast_as_it_goes(hostprof, prepare):
    """That is on one CPU, where the two CPU clocks also leave no time to a wake-up."""
    pinned = ("taskset", "-c", min(os.sched_getaffinity(0)))
    stacks, truth = play(hostprof, prepare(*pinned, build("ping_pong"), 1000), *OFF_CPU)

    for side in ("ping", "pong"):
        assert_time(stacks.holding(side), truth[side].off_cpu_us)


def test_many_short_waits_beside_rare_long_ones(hostprof, prepare, awake_cpus):
    stacks, truth = play(hostprof, prepare(build("waits"), "lengths"), *OFF_CPU)

    for function in ("many_short", "rare_long"):
        assert_time(stacks.holding("mix_lengths", function), truth[function].off_cpu_us)


@pytest.mark.parametrize("unwind", ["full", "fp"])
def test_sleep_from_before_the_run_to_after_it(hostprof, prepare, unwind):
    flags = ["-fno-omit-frame-pointer"] if unwind == "fp" else []
    sleeper = fall_asleep(prepare(build("waits", *flags)))
    switches = times_switched(sleeper.pid)

    recording = hostprof.record(*OFF_CPU, "-p", sleeper.pid, "-d", "400ms", "--unwind", unwind)

    # Without a frame pointer of its own, libc's read hides its caller.
    chain = ("main", "await_release") if unwind == "full" else ("main",)
    recording.stacks.assert_all(lambda stack: has_run(stack, chain) and stack[-1] == SLEEP
                                and any("pipe_read" in frame for frame in stack))
    assert_whole_run(recording.stacks, recording)
    assert times_switched(sleeper.pid) == switches


def test_a_thread_that_is_already_asleep_on_an_alternate_signal_stack(hostprof, prepare):
    sleeper = prepare(build("signal_handler"), "alternate", "sleeps").release()
    wait_until(lambda: "pause" in Path(f"/proc/{sleeper.pid}/wchan").read_text(), "it sleeps")

    stacks = hostprof.record(*OFF_CPU, "-p", sleeper.pid, "-d", "200ms").stacks

    stacks.assert_all(lambda stack: TRUNCATED not in stack
                      and has_run(stack, ("main", "interrupted", "trap_at_entry"))
                      and has_run(stack, ("handler", "in_handler")))


def test_only_the_part_of_a_sleep_inside_the_run_counts(hostprof, prepare):
    """One sleep ends in the run, and the next outlasts it."""
    sleeper = fall_asleep(prepare(build("nap"), ENDLESS_MS))
    run = hostprof.start(*OFF_CPU, "-p", sleeper.pid)
    time.sleep(0.3)
    sleeper.release()
    wait_until(lambda: "nanosleep" in Path(f"/proc/{sleeper.pid}/wchan").read_text(), "it naps")
    time.sleep(0.3)

    recording = run.stop()

    assert_whole_run(recording.stacks, recording)
    recording.stacks.assert_chain(*NAP, at_least=280_000)
    recording.stacks.assert_chain("main", "read", at_least=280_000)


def test_one_sleep_has_one_stack_however_it_was_found(hostprof, prepare):
    """One is asleep before the run, and one falls asleep during it."""
    early, late = (fall_asleep(prepare(build("nap"), ENDLESS_MS)) for _ in range(2))

    def start_nap(sleeper):
        sleeper.release()
        wait_until(lambda: "nanosleep" in Path(f"/proc/{sleeper.pid}/wchan").read_text(), "it naps")

    start_nap(early)
    run = hostprof.start(*OFF_CPU, "-p", f"{early.pid},{late.pid}")
    start_nap(late)
    time.sleep(0.2)

    tops = set()
    ending_in(run.stop().stacks.holding(*NAP), SLEEP).assert_all(
        lambda stack: tops.add(stack) or len(tops) == 1)


def test_stack_whose_reading_hangs(hostprof, prepare):
    stalled, sound = (fall_asleep(prepare(build(name))) for name in ("stalled_stack", "nap"))
    if Path(f"/proc/{stalled.pid}/comm").read_text() == "unable\n":
        pytest.skip("no userfaultfd")

    recording = hostprof.record(*OFF_CPU, "-p", f"{stalled.pid},{sound.pid}", "-d", "300ms")

    assert_whole_run(recording.stacks.under("stalled_stack").holding(TRUNCATED), recording)
    assert_whole_run(recording.stacks.under("nap").holding("main"), recording)


def test_stopped_process(hostprof, busy):
    os.kill(busy.pid, signal.SIGSTOP)
    wait_until(lambda: stat_fields(busy.pid)[0] == "T", "it has stopped")

    recording = hostprof.record(*OFF_CPU, "-p", busy.pid, "-d", "300ms")

    assert_whole_run(ending_in(recording.stacks.holding("main"), SLEEP), recording)


def test_thread_that_migrates_while_it_sleeps(hostprof, prepare, two_cpus):
    stacks, truth = play(hostprof, prepare(build("waits"), "migrate"), *OFF_CPU)

    assert_time(stacks.holding("migrant", "wake_elsewhere"), truth["wake_elsewhere"].off_cpu_us)


def test_reused_tid(hostprof, prepare):
    names = ("first", "later")
    workload = prepare(build("same_pid"), 250, *(twin(name, source="nap") for name in names))

    stacks = hostprof.follow(workload, *OFF_CPU).stacks

    lines = [line for line in workload.wait().splitlines() if line != "ready"]
    for name, line in zip(names, lines, strict=True):
        [truth] = read_stopwatches(line).values()
        assert_time(stacks.holding("main", "outer", name), truth.off_cpu_us)


@pytest.mark.parametrize("kind", ["--pid", "--comm", "--cgroup"])
def test_filter(hostprof, prepare, cgroups, kind):
    """Of each name, one is asleep before the run, and one falls asleep during it."""
    cgroup = cgroups.make(own_folder()) if kind == "--cgroup" else None
    chosen = [prepare(*(enter(cgroup) if cgroup else ()), build("nap", name="chosen"), 150)
              for _ in range(2)]
    others = [prepare(build("nap", name="other"), 150) for _ in range(2)]
    value = {"--pid": ",".join(str(one.pid) for one in chosen), "--comm": "cho*",
             "--cgroup": cgroup}[kind]

    recording = hostprof.watch([chosen[0], others[0]], *OFF_CPU, kind, value)

    assert recording.stacks.roots() == {"chosen"}
    recording.stacks.assert_chain(*NAP, at_least=140_000)
    assert recording.stacks.total() > recording.summary["duration_s"] * US_PER_S + 100_000


def test_tid_filter(hostprof, prepare, two_cpus):
    workload = prepare(build("threads"), *two_cpus)

    recording = hostprof.record(*OFF_CPU, "-t", thread_ids(workload.pid)["left"], "-d", "300ms")

    assert_whole_run(recording.stacks, recording)
    assert not recording.stacks.holding("main")


def test_command_and_user_frames_only(hostprof):
    stacks = hostprof.record(*OFF_CPU, "-U", "--", build("nap"), 200).stacks

    stacks.assert_chain(*NAP, at_least=190_000)
    stacks.assert_all(lambda stack: stack[-1] in WAITS and not any(map(is_kernel, stack)))


def test_grouping_and_lines(hostprof, prepare):
    sleeper = fall_asleep(prepare(build("waits", "-g")))

    recording = hostprof.record(*OFF_CPU, "-p", sleeper.pid, "-d", "200ms", "--group-by", "pid",
                                "--lines")

    recording.stacks.assert_all(lambda stack: str(sleeper.pid) in stack[0] and any(
        frame.startswith("await_release") and "waits.c:" in frame for frame in stack))
    assert_whole_run(recording.stacks, recording)


def test_own_threads_are_left_out(hostprof):
    run = hostprof.launch_recording(*WALL, "-F", "999", "-d", "300ms",
                                    prefix=("unshare", "--pid", "--fork", "--mount-proc"))

    assert not run.finish().stacks


def test_agent_splits_a_sleep_among_its_intervals(hostprof, prepare, tmp_path):
    sleeper = fall_asleep(prepare(build("waits")))
    run = start(hostprof, *OFF_CPU, "-p", sleeper.pid, "--interval", "200ms",
                "--output-dir", tmp_path)
    wait_for_profiles(tmp_path, 4)
    stop(run)

    stacks = stacks_of(profiles(tmp_path))
    assert_time(stacks, summary_of(run)["duration_s"] * US_PER_S, within=0.05)
    # The first and the last can be brief.
    for profile in profiles(tmp_path)[1:-1]:
        stacks_of([profile]).assert_chain("main", "await_release", at_least=1)
