"""[throttled]: the time over a cgroup's CPU quota, against the kernel's own count in cpu.stat."""

import pytest

from harness.sandboxes.cgroups import QUOTA_PERIOD_US, enter, seconds_over_quota
from harness.sandboxes.guests import FIRST_IN_LINE, MATRIX
from harness.stacks import is_kernel
from harness.times import RUNNABLE, THROTTLED, US_PER_S, assert_time, ending_in
from harness.workloads import build

OFF_CPU = ("--mode", "off-cpu")
QUOTA_CPUS = 0.2
USUAL_KERNELS = ("5.10-amd64", "6.12-amd64")


def throttled_us(cpu_stat):
    return seconds_over_quota(cpu_stat) * US_PER_S


def test_a_quota_agrees_with_cpu_stat(hostprof, prepare, cgroups):
    cgroup = cgroups.with_cpu_quota(QUOTA_CPUS)
    workload = prepare(*enter(cgroup), build("rivals"), 200, 1)
    before_us = throttled_us((cgroup / "cpu.stat").read_text())

    stacks = hostprof.follow(workload, *OFF_CPU).stacks

    true_us = throttled_us((cgroup / "cpu.stat").read_text()) - before_us
    assert_time(ending_in(stacks.holding("main", "work"), THROTTLED), true_us)


def test_threads_that_were_queued_or_asleep_are_throttled_too(hostprof, prepare, cgroups):
    """The quota is a parent's, as a pod's is. All threads share a CPU, which cpu.stat counts once.
    """
    parent = cgroups.with_cpu_quota(QUOTA_CPUS)
    workload = prepare(*enter(cgroups.make(parent)), build("rivals"), 100, 3, 1000)
    before_us = throttled_us((parent / "cpu.stat").read_text())

    stacks = hostprof.follow(workload, *OFF_CPU).stacks

    true_us = throttled_us((parent / "cpu.stat").read_text()) - before_us
    assert_time(ending_in(stacks, THROTTLED), 4 * true_us, within=0.15)
    assert_time(ending_in(stacks.holding("napper"), THROTTLED), true_us, within=0.2)
    assert ending_in(stacks.holding("rival"), RUNNABLE)


def test_busy_neighbours_throttle_nobody(hostprof, prepare, cgroups):
    cgroup = cgroups.with_controller("cpu")

    stacks = hostprof.follow(prepare(*enter(cgroup), build("rivals"), 100, 4), *OFF_CPU).stacks

    assert not ending_in(stacks, THROTTLED)
    assert ending_in(stacks.holding("work"), RUNNABLE).total() > 150_000
    # How it was preempted is the scheduler's business.
    ending_in(stacks.holding("rival"), RUNNABLE).assert_most(
        lambda stack: not is_kernel(stack[-2]), 0.9, 450_000)


@pytest.mark.parametrize("kernel", [
    pytest.param(kernel, marks=() if kernel in USUAL_KERNELS else pytest.mark.slow)
    for kernel in MATRIX])
def test_quota_on_other_kernels(shared_guest, kernel):
    guest = shared_guest(kernel)
    folders = {name: f"/sys/fs/cgroup/{name}" for name in ("alone", "crowded", "free")}
    guest.sh(f"""echo +cpu >/sys/fs/cgroup/cgroup.subtree_control
                 mkdir -p {" ".join(folders.values())}""")
    cast = (("alone", 400, 1), ("crowded", 130, 3), ("free", 100, 3))
    workloads = [guest.prepare(*enter(folders[name]), guest.build("rivals", name=name), ms, threads)
                 for name, ms, threads in cast]

    def read_stats():
        return {name: throttled_us(guest.sh(f"cat {folders[name]}/cpu.stat")) for name in folders}

    before = read_stats()
    limit = f"{QUOTA_CPUS * QUOTA_PERIOD_US:.0f} {QUOTA_PERIOD_US}"
    guest.sh("\n".join(f"echo {limit} >{folders[name]}/cpu.max" for name in ("alone", "crowded")))
    run = guest.hostprof.launch_recording(*OFF_CPU, prefix=FIRST_IN_LINE)
    run.wait_for_log("hostprof: sampling")
    for workload in [workload.release() for workload in workloads]:
        workload.wait()
    stacks, after = run.stop().stacks, read_stats()
    guest.sh(f"""rmdir {" ".join(folders.values())}
                 echo -cpu >/sys/fs/cgroup/cgroup.subtree_control""")
    guest.restore()

    assert_time(ending_in(stacks.under("alone"), THROTTLED), after["alone"] - before["alone"])
    assert_time(ending_in(stacks.under("crowded"), THROTTLED),
                3 * (after["crowded"] - before["crowded"]), within=0.15)
    assert ending_in(stacks.under("free"), RUNNABLE)
    assert not ending_in(stacks.under("free"), THROTTLED)
