"""CPUs that the kernel was told to keep free of other work."""

import re

import pytest

from harness.workloads import ENDLESS_MS


@pytest.fixture
def guest(shared_guest):
    shared = shared_guest("6.12-amd64", append="isolcpus=1")
    yield shared
    shared.restore()


@pytest.fixture
def isolated(guest):
    return guest.prepare("taskset", "2", guest.build("spin"), ENDLESS_MS).release()


def calls_to_cpu_1(guest):
    return int(re.search(r"CAL: +\d+ +(\d+)", guest.sh("cat /proc/interrupts"))[1])


@pytest.mark.parametrize("options", [(), ("--comm", "other")], ids=["whole-host", "other-process"])
def test_isolated_cpu_is_left_alone(guest, isolated, options):
    run = guest.hostprof.start("--group-by", "cpu", *options)
    calls = calls_to_cpu_1(guest)
    guest.let_work(isolated.pid, 3)

    assert calls_to_cpu_1(guest) - calls < 2
    recording = run.stop()
    assert recording.lines("leaving the isolated CPUs alone (1)")
    assert not recording.stacks.holding("cpu=1")


@pytest.mark.parametrize("option", ["-C", "-p", "--comm"])
def test_isolated_cpu_is_sampled_on_request(guest, isolated, option):
    run = guest.hostprof.start(option, {"-C": 1, "-p": isolated.pid, "--comm": "sp*"}[option])
    guest.let_work(isolated.pid, 0.5)
    recording = run.stop()

    recording.stacks.assert_chain("main", "outer", "inner", at_least=10)
    assert not recording.lines("leaving")


def test_chosen_process_moves_to_an_isolated_cpu(guest):
    busy = guest.prepare(guest.build("spin"), ENDLESS_MS).release()
    run = guest.hostprof.start("-p", busy.pid, "--group-by", "cpu")
    guest.sh(f"taskset -p 2 {busy.pid}")
    run.wait_for_log("isolated CPU 1 is included")
    guest.let_work(busy.pid, 0.5)

    run.stop().stacks.under("cpu=1").assert_chain("main", "outer", "inner", at_least=10)


def test_command_that_pins_itself_is_sampled(guest):
    recording = guest.hostprof.record("--", "taskset", "2", guest.build("spin"), 1500)

    recording.stacks.assert_chain("main", "outer", "inner", at_least=10)
