"""Choosing what is sampled, and which frames are kept."""

import pytest

from harness import host
from harness.processes import let_work, thread_ids
from harness.sandboxes.cgroups import enter, own_folder
from harness.stacks import is_kernel
from harness.waiting import comes_true
from harness.workloads import build


def spinner(name):
    return build("spin", name=name)


@pytest.fixture
def trio(prepare):
    return [prepare(spinner(name), 100) for name in ("apple", "apricot", "banana")]


def test_no_filter_takes_everything(hostprof, trio):
    stacks = hostprof.watch(trio).stacks

    for name in ("apple", "apricot", "banana"):
        stacks.under(name).assert_chain("main", "outer", "inner", at_least=30)


def test_pids(hostprof, trio, busy):
    run = hostprof.start("-p", f"{trio[0].pid},{trio[2].pid}")
    for workload in trio:
        workload.release().wait()

    assert run.finish().stacks.roots() == {"apple", "banana"}


def test_pid_takes_present_and_future_descendants(hostprof, prepare, busy):
    shell = prepare("sh", "-c", '"$0" 100; ("$1" 100; true); true', spinner("present"),
                    spinner("future"))

    stacks = hostprof.follow(shell).stacks

    assert stacks.holding("inner").roots() == {"present", "future"}


def test_command_leaves_others_out(hostprof, busy):
    stacks = hostprof.record("--", spinner("chosen")).stacks

    assert stacks.holding("inner").roots() == {"chosen"}


@pytest.mark.parametrize("glob, names", [
    ("apple", {"apple"}),
    ("ap*", {"apple", "apricot"}),
    ("*an?", {"banana"}),
    ("[ab]*[at]", {"apricot", "banana"}),
    ("app", set()),
])
def test_comm(hostprof, trio, glob, names):
    assert hostprof.watch(trio, "--comm", glob).stacks.roots() == names


def test_comm_is_the_name_of_the_process(hostprof, prepare, two_cpus):
    stacks = hostprof.watch([prepare(build("threads"), *two_cpus)], "--comm", "threads").stacks

    assert stacks.holding("in_left") and stacks.holding("in_right")


def test_different_kinds_must_all_match(hostprof, trio):
    run = hostprof.start("-p", f"{trio[0].pid},{trio[2].pid}", "--comm", "ap*")
    for workload in trio:
        workload.release().wait()

    assert run.finish().stacks.roots() == {"apple"}


def test_tid(hostprof, prepare, two_cpus):
    workload = prepare(build("threads"), *two_cpus)
    run = hostprof.start("-t", thread_ids(workload.pid)["left"])
    workload.release().wait()
    stacks = run.stop().stacks

    assert stacks.holding("in_left").total() >= 50
    assert not stacks.holding("in_right")


def test_cpu(hostprof, prepare, two_cpus):
    stacks = hostprof.follow(prepare(build("threads"), *two_cpus), "-C", two_cpus[1]).stacks

    assert stacks.holding("in_right").total() >= 50
    assert not stacks.holding("in_left")


@pytest.mark.parametrize("controller", ["", "pids"], ids=["v2", "v1"])
def test_cgroup_takes_those_below_it(hostprof, prepare, cgroups, controller):
    if not (ours := own_folder(controller)):
        pytest.skip("this version of cgroups is not mounted")
    chosen, other = cgroups.make(ours), cgroups.make(ours)
    places = {"inside": chosen, "below": cgroups.make(chosen), "beside": other}
    workloads = [prepare(*enter(folder), spinner(name), 100) for name, folder in places.items()]

    assert hostprof.watch(workloads, "--cgroup", chosen).stacks.roots() == {"inside", "below"}


def test_user_only_keeps_samples_and_drops_kernel_frames(hostprof, prepare):
    stacks = hostprof.follow(prepare(build("user_and_kernel")), "-U").stacks

    stacks.assert_all(lambda stack: not any(map(is_kernel, stack)))
    assert stacks.share(stacks.holding("main", "read_zeroes")) == pytest.approx(0.5, abs=0.15)


def test_kernel_only(hostprof, prepare):
    stacks = hostprof.follow(prepare(build("user_and_kernel")), "-K").stacks

    stacks.assert_all(lambda stack: len(stack) > 1 and all(map(is_kernel, stack[1:])), at_least=50)
    assert stacks.share(stacks.holding("vfs_read_[k]")) > 0.8


def test_kernel_frames_follow_user_frames(hostprof, prepare):
    stacks = hostprof.follow(prepare(build("user_and_kernel"))).stacks

    stacks.assert_all(lambda stack: sorted(stack, key=is_kernel) == list(stack))
    stacks.holding("read_zeroes").in_kernel().assert_all(
        lambda stack: stack[1] == "_start", at_least=50)


def idle_stacks(recording):
    return recording.stacks.where(lambda stack: stack[0].startswith("swapper"))


def test_idle_time_is_left_out_unless_asked_for(hostprof):
    with_idle, without = hostprof.start("--idle"), hostprof.start()
    goal = host.idle_seconds() + 0.3
    if not comes_true(lambda: host.idle_seconds() >= goal, patience_s=5):
        pytest.skip("no CPU of this machine is idle")

    idle_stacks(with_idle.stop()).assert_all(lambda stack: all(map(is_kernel, stack[1:])))
    assert not idle_stacks(without.stop())


def test_two_profilers_do_not_disturb_each_other(hostprof, busy):
    runs = [hostprof.start("-p", busy.pid) for _ in range(2)]
    let_work(busy.pid, 0.2)

    for run in runs:
        run.stop().stacks.assert_chain("main", "outer", "inner")
