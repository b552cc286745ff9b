"""--wakers: who ended each wait."""

import os
from pathlib import Path

import pytest

from harness.languages import java
from harness.languages.python import every_python, functions, is_whole, python_command, running
from harness.sandboxes.guests import FIRST_IN_LINE, MATRIX
from harness.stacks import TRUNCATED, has_run, is_kernel
from harness.times import (INTERRUPT, IO_WAIT, SLEEP, WOKEN_BY, assert_time, ending_in,
                           read_stopwatches, waiter_half, wakers)
from harness.workloads import build
from waits.test_off_cpu import fall_asleep

WAKERS = ("--mode", "off-cpu", "--wakers")
ROUNDS = 12


def assert_holder_is_found(stacks, is_victim, is_holder, is_decoy):
    victims = ending_in(stacks, SLEEP).where(lambda stack: is_victim(waiter_half(stack)))

    assert victims.total() > 500_000, stacks
    found = wakers(victims).where(is_holder)
    print(f"the holder woke {victims.share(found):.1%}")
    assert victims.share(found) >= 0.9, wakers(victims)
    assert not wakers(victims).where(is_decoy)


def assert_c_holder_is_found(stacks):
    assert_holder_is_found(
        stacks, lambda stack: "take_lock" in stack,
        lambda stack: stack[0] == "holder" and TRUNCATED not in stack
        and has_run(stack, ("holder", "hold")) and stack[-1] == "try_to_wake_up_[k]",
        lambda stack: "decoy" in stack)


def assert_timer_ends_sleeps(stacks):
    """Whatever was running then had no part in it."""
    sleeps = ending_in(stacks.where(lambda stack: has_run(waiter_half(stack), ("hold", "usleep"))),
                       SLEEP)

    wakers(sleeps).assert_all(
        lambda stack: stack[0] == INTERRUPT and all(map(is_kernel, stack[1:]))
        and "hrtimer_wakeup_[k]" in stack and not any("bpf" in frame for frame in stack),
        at_least=0.9 * sleeps.total() or 1)


@pytest.mark.parametrize("mode", ["off-cpu", "wall"])
def test_holder_of_a_lock_in_c(hostprof, prepare, busy, mode):
    """The busy process is there for the timers to interrupt."""
    workload = prepare(build("lock_holder"), ROUNDS)

    recording = hostprof.watch([workload], "--mode", mode, "--wakers")

    assert not recording.warnings
    assert_c_holder_is_found(recording.stacks)
    assert_timer_ends_sleeps(recording.stacks)


@java.every_jdk
@pytest.mark.parametrize("lock", ["monitor", "lock"])
def test_holder_of_a_lock_in_java(hostprof, prepare, jdk, lock):
    workload = prepare(*java.java_command("LockHolder", 1000, lock, jdk=jdk))

    assert_holder_is_found(
        hostprof.follow(workload, *WAKERS).stacks,
        lambda stack: "shop.LockHolder.takeLock" in java.methods(stack),
        lambda stack: TRUNCATED not in stack and "shop.LockHolder.holder" in java.methods(stack),
        lambda stack: "shop.LockHolder.decoy" in java.methods(stack))


@every_python
def test_holder_of_a_lock_in_python(hostprof, prepare, python):
    workload = prepare(*python_command("lock_holder", ROUNDS, python=python))

    stacks = hostprof.follow(workload, *WAKERS).stacks

    # They also wait for the interpreter's own lock, which the decoy does hold at times.
    assert_holder_is_found(
        running(stacks, "take_lock"),
        lambda stack: "take_lock" in functions(stack) and not any(
            frame.startswith(("pthread_cond", "pthread_mutex", "take_gil")) for frame in stack),
        lambda stack: is_whole(stack) and functions(stack)[-2:] == ("holder", "hold"),
        lambda stack: "decoy" in functions(stack))


def test_the_time_of_a_wait_stays_the_same(hostprof, prepare):
    workload = prepare(build("waits"), "mutex", "pipe", "vfork")

    stacks = hostprof.follow(workload, *WAKERS).stacks

    truth = read_stopwatches(workload.wait())
    for function, kind, waker in (("take_lock", SLEEP, "contend"),
                                  ("read_pipe", SLEEP, "slow_writer")):
        own = stacks.where(lambda stack: function in waiter_half(stack))
        assert_time(own, truth[function].off_cpu_us)
        wakers(ending_in(own, kind)).assert_all(lambda stack: waker in stack, 150_000)
    wakers(ending_in(stacks.holding("lend_memory"), IO_WAIT)).assert_all(
        lambda stack: "do_exit_[k]" in stack, 150_000)


def test_a_waker_outside_the_filter_has_only_its_name_and_kernel_frames(hostprof, prepare):
    """The wait began before the run, and this process ends it."""
    workload = fall_asleep(prepare(build("waits")))
    own_name = Path("/proc/thread-self/comm").read_text().strip()

    run = hostprof.start("-p", workload.pid, *WAKERS)
    prepare(build("spin"), 100).release().wait()
    workload.release()
    stacks = run.finish().stacks

    wakers(ending_in(stacks.holding("await_release"), SLEEP)).assert_all(
        lambda stack: stack[0] == own_name and all(map(is_kernel, stack[1:]))
        and "pipe_release_[k]" in stack, at_least=50_000)


def test_a_wait_that_has_not_ended_has_no_waker(hostprof, prepare):
    workload = fall_asleep(prepare(build("waits")))

    stacks = hostprof.record(*WAKERS, "-p", workload.pid, "-d", "200ms").stacks

    stacks.assert_all(lambda stack: stack[-1] == SLEEP and WOKEN_BY not in stack)


def test_user_only_still_tells_an_interrupt(hostprof, prepare, busy):
    stacks = hostprof.watch([prepare(build("lock_holder"), 4)], *WAKERS, "--user-only").stacks

    assert not stacks.where(lambda stack: any(map(is_kernel, stack)))
    wakers(stacks.where(lambda stack: "usleep" in waiter_half(stack))).assert_all(
        lambda stack: stack == (INTERRUPT,))
    assert wakers(stacks).holding("holder", "hold")


def test_ping_pong_wake_each_other(hostprof, prepare):
    """Few of these waits have a stack, and the others borrow their wakers."""
    pinned = ("taskset", "-c", min(os.sched_getaffinity(0)))
    workload = prepare(*pinned, build("ping_pong"), 500)

    stacks = hostprof.follow(workload, *WAKERS).stacks

    for waiter, waker in (("ping", "pong"), ("pong", "ping")):
        own = ending_in(stacks.where(lambda stack: waiter in waiter_half(stack)), SLEEP)
        wakers(own).assert_all(lambda stack: waker in stack, at_least=0.9 * own.total())


def test_the_sender_over_loopback_is_no_interrupt(hostprof, prepare):
    """The kernel delivers in a softirq, which the sender runs."""
    workload = prepare(*python_command("loopback"))

    stacks = hostprof.follow(workload, *WAKERS).stacks

    receiving = ending_in(stacks.where(
        lambda stack: "tcp_recvmsg_[k]" in waiter_half(stack)), SLEEP)
    wakers(receiving).assert_most(lambda stack: "send" in functions(stack), 0.7, 100_000)


def test_wakers_need_waits(hostprof):
    hostprof.run("--wakers", "-d", "1").assert_refused(2, "--wakers.*--mode off-cpu")


@pytest.mark.parametrize("kernel", [
    pytest.param(kernel, marks=() if kernel == "5.10-arm64" else pytest.mark.slow)
    for kernel in MATRIX])
def test_holder_on_other_kernels(shared_guest, kernel):
    guest = shared_guest(kernel)
    workload = guest.prepare(guest.build("lock_holder"), ROUNDS)

    run = guest.hostprof.launch_recording(*WAKERS, prefix=FIRST_IN_LINE)
    run.wait_for_log("hostprof: sampling")
    workload.release().wait()
    stacks = run.stop().stacks
    guest.restore()

    assert_c_holder_is_found(stacks)
    assert_timer_ends_sleeps(stacks)
