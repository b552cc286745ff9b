"""Processes that are short, that exec, that fork, and that take over a pid."""

import pytest

from harness.hostprof import RATE_HZ
from harness.stacks import TRUNCATED, UNKNOWN, starts_at_entry
from harness.workloads import SOURCES, build, build_id, twin


def assert_storm(stacks, cpu_ms):
    spins = stacks.under("spin").with_user_stack()
    spins.assert_most(starts_at_entry, 0.95, at_least=1000)
    spins.assert_chain("main", "outer", "inner", at_least=spins.total() * 0.7)
    counted = stacks.under("spin").total() + stacks.under("storm").total()
    assert counted == pytest.approx(cpu_ms * RATE_HZ / 1000, rel=0.2)


def test_400_processes_of_5_ms(hostprof, prepare):
    storm = prepare(build("storm"), 400, build("spin"), 5)

    assert_storm(hostprof.follow(storm).stacks, int(storm.wait()))


def test_400_processes_of_5_ms_in_a_container(hostprof, prepare, containers):
    container = containers.create("/storm", 400, "/spin", 5,
                                  files={"/storm": build("storm"), "/spin": build("spin")})
    storm = prepare(*container.command)
    run = hostprof.start()
    cpu_ms = int(storm.release().wait())

    assert_storm(run.stop().stacks, cpu_ms)


@pytest.mark.slow
def test_3000_processes_of_3_ms(hostprof, prepare):
    storm = prepare(build("storm"), 3000, build("spin"), 3)

    assert_storm(hostprof.follow(storm).stacks, int(storm.wait()))


def is_whole_tool_stack(stack):
    """The tools are stripped, but libc's start-up function is always their second frame."""
    in_program = len(stack) > 2 and stack[2].startswith("__libc_start_main")
    return UNKNOWN not in stack and (in_program or starts_at_entry(stack))


def test_parallel_gcc_build(hostprof, prepare, tmp_path):
    names = ["ending", "many_stacks", "recursion", "relay", "shares", "spin", "storm", "threads",
             "heir", "vfork", "library_calls", "signal_handler"]
    storm = prepare(build("storm"), 1, "make", "-C", tmp_path, "-j4", "CC=gcc", "MAKEFLAGS=",
                    "CFLAGS=-O2 -g -D_GNU_SOURCE -pthread",
                    f"VPATH={SOURCES}/stacks:{SOURCES}/processes:{SOURCES}/limits", *names)

    stacks = hostprof.follow(storm).stacks

    assert stacks.total() == pytest.approx(int(storm.wait()) * RATE_HZ / 1000, rel=0.2)
    assert {"cc1", "as", "ld"} <= stacks.roots()
    stacks.with_user_stack().assert_most(is_whole_tool_stack, 0.95, at_least=200)


TWINS = ["first", "other", "third"]


def linked_twins(folder, source):
    """Each runs under the comm as-NAME, which says whose function its samples must show."""
    for name in TWINS:
        (folder / f"as-{name}").symlink_to(twin(name, source=source))
    return [folder / f"as-{name}" for name in TWINS]


def assert_told_apart(stacks):
    for name in TWINS:
        stacks.assert_chain("main", "outer", name)
        assert stacks.holding(name).roots() == {f"as-{name}"}


def test_pid_is_reused(hostprof, prepare, tmp_path):
    workload = prepare(build("same_pid"), 20, *linked_twins(tmp_path, "spin") * 6)
    recording = hostprof.follow(workload)

    workload.wait()
    assert workload.process.returncode == 0
    assert_told_apart(recording.stacks)
    entries = [entry for entry in recording.summary["processes"] if entry["comm"].startswith("as-")]
    assert len({entry["pid"] for entry in entries}) == 1
    for entry in entries:
        assert entry["build_id"] in (build_id(tmp_path / entry["comm"]), None), entry


def test_process_execs_again_and_again(hostprof, prepare, tmp_path):
    command = [word for program in linked_twins(tmp_path, "relay") * 6 for word in (program, 20)]

    assert_told_apart(hostprof.follow(prepare(*command)).stacks)


@pytest.mark.parametrize("how", ["child", "orphan", "daemon"])
@pytest.mark.parametrize("started", ["before", "during"])
def test_child_that_never_execs(hostprof, prepare, how, started):
    run = hostprof.start() if started == "during" else None
    workload = prepare(build("heir"), how)
    run = run or hostprof.start()
    workload.release().wait()

    run.stop().stacks.assert_chain("main", "in_heir", at_least=120)


@pytest.mark.parametrize("started", ["before", "during"])
def test_main_thread_has_ended(hostprof, prepare, started):
    run = hostprof.start() if started == "during" else None
    workload = prepare(build("heir"), "thread")
    run = run or hostprof.start("-p", workload.pid)
    workload.release().wait()
    recording = run.stop()

    recording.stacks.holding("in_thread", "in_heir").assert_all(
        lambda stack: TRUNCATED not in stack, at_least=120)
    assert recording.summary["exits"] == [{"pid": workload.pid, "comm": "heir", "code": 3}]
    assert recording.process(workload.pid)["exe"] == str(build("heir"))


def test_sample_inside_exec_does_not_mix_two_programs(hostprof, prepare):
    storm = prepare(build("storm"), 200, build("spin"), 1)

    processes = hostprof.follow(storm, "-F", 9999).summary["processes"]

    exes = {entry["exe"] for entry in processes if entry["comm"] == "spin"}
    assert exes - {None} == {str(build("spin"))}
