"""A sample is named from what was mapped at its time, whatever happens around it."""

import os
import resource
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from harness.processes import let_work
from harness.waiting import wait_until
from harness.workloads import ENDLESS_MS, FRAME_POINTERS, build


@pytest.mark.parametrize("unwind", ["full", "fp"])
def test_libraries_that_share_addresses_keep_their_own_samples(hostprof, prepare, unwind):
    names = ["first", "other"]
    libraries = [build("plugin", "-shared", "-fPIC", f"-DWORK={name}", *FRAME_POINTERS)
                 for name in names]
    workload = prepare(build("plugins", *FRAME_POINTERS), 150, *libraries)
    stacks = hostprof.follow(workload, "--unwind", unwind).stacks

    for name in names:
        assert stacks.share(stacks.holding(name)) == pytest.approx(0.5, abs=0.15)


def has_open(pid, path):
    return any(os.path.realpath(link) == str(path) for link in Path(f"/proc/{pid}/fd").iterdir())


def test_touching_a_running_program_keeps_its_names(hostprof, prepare, tmp_path):
    program = shutil.copy(build("spin"), tmp_path)
    workload = prepare(program, ENDLESS_MS).release()
    run = hostprof.start("-p", workload.pid, "-F", 199)
    wait_until(lambda: has_open(run.pid, program), "hostprof has opened the program")
    os.utime(program, (1, 1))
    let_work(workload.pid, 0.4)

    run.stop().stacks.assert_chain("main", "outer", "inner")


def test_lost_mappings_are_reported_and_read_again_in_time(hostprof, prepare):
    workload = prepare(build("spin"), 300)
    run = hostprof.start("-p", workload.pid)
    workload.release()
    let_work(workload.pid, 0.03)
    for process in (workload.process, run.process):
        process.send_signal(signal.SIGSTOP)
    subprocess.run([build("remap")], check=True)
    for process in (run.process, workload.process):
        process.send_signal(signal.SIGCONT)
    recording = run.finish()

    assert recording.summary["tracking_gaps"] > 0
    assert any("fell behind" in warning for warning in recording.warnings)
    recording.stacks.assert_chain("main", "outer", "inner", at_least=120)


def test_a_shortage_of_descriptors_passes(hostprof, prepare):
    workload = prepare(build("plugins"), ENDLESS_MS, build("plugin", "-shared", "-fPIC"))
    run = hostprof.start("-p", workload.pid)
    limits = resource.prlimit(run.pid, resource.RLIMIT_NOFILE)
    resource.prlimit(run.pid, resource.RLIMIT_NOFILE, (8, limits[1]))
    let_work(workload.release().pid, 0.2)
    resource.prlimit(run.pid, resource.RLIMIT_NOFILE, limits)
    let_work(workload.pid, 2.5)

    run.stop().stacks.assert_chain("main", "run", "work")


def test_threads_keep_a_real_time_policy(hostprof, busy):
    if subprocess.run(["chrt", "--fifo", "10", "true"]).returncode:
        pytest.skip("real-time scheduling is not allowed here")
    run = hostprof.start("-p", busy.pid, prefix=["chrt", "--fifo", "10"])
    let_work(busy.pid, 0.1)
    threads = [int(tid) for tid in os.listdir(f"/proc/{run.pid}/task")]

    assert len(threads) >= 3
    assert {os.sched_getscheduler(tid) for tid in threads} == {os.SCHED_FIFO}
    run.stop()


def test_new_library_with_the_old_path_inode_and_address(hostprof):
    libraries = [build("plugin", "-shared", "-fPIC", f"-DWORK={name}")
                 for name in ("first", "other")]
    stacks = hostprof.record("-F", 2999, "--", build("reload"), *libraries).stacks

    for name in ("first", "other"):
        stacks.holding("run_briefly", name).assert_all(lambda stack: f"call_{name}" in stack)


def test_hard_links_keep_their_own_file_names(hostprof, tmp_path):
    os.link(shutil.copy(build("spin", "-s"), tmp_path / "one"), tmp_path / "two")
    stacks = hostprof.record("--", "sh", "-c", f"{tmp_path}/one 60; {tmp_path}/two 60").stacks

    for name, twin in [("one", "two"), ("two", "one")]:
        frames = {frame.partition("+")[0] for stack in stacks.under(name) for frame in stack[1:]}
        assert name in frames and twin not in frames


@pytest.mark.parametrize("unwind", ["full", "fp"])
@pytest.mark.parametrize("role", ["leaf", "caller"])
@pytest.mark.parametrize("ms", [100, 1500], ids=["gone when named", "alive"])
def test_code_that_moves_to_a_closed_library_does_not_take_its_names(hostprof, prepare, role,
                                                                     unwind, ms):
    library = build("plugin", "-shared", "-fPIC", *FRAME_POINTERS, name="closed.so")
    workload = prepare(build("moved_code", *FRAME_POINTERS), library, role, ms)

    stacks = hostprof.follow(workload, "--unwind", unwind).stacks

    assert stacks.share(stacks.holding("[unknown]")) > 0.8
    stacks.assert_all(lambda stack: not {"run", "run_briefly", "work"} & set(stack))
