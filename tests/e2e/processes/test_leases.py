"""Opening a file that has a write lease signals its holder, so hostprof must leave it alone."""

import fcntl
import os
import shutil
import signal
import subprocess

import pytest

from harness.processes import let_work
from harness.sandboxes.guests import MATRIX
from harness.waiting import PATIENCE_S
from harness.workloads import ENDLESS_MS, build
from native.test_native_names import SPIN, WITH_ID, split


def assert_undisturbed(holder):
    assert holder.process.wait(PATIENCE_S) == 0


def test_mapped_file(hostprof, prepare, tmp_path):
    holder = prepare(build("lease"), shutil.copy(build("spin"), tmp_path), "map")

    stacks = hostprof.follow(holder).stacks

    assert_undisturbed(holder)
    stacks.assert_chain("main", "hold")


def test_mapped_file_in_an_overlay(hostprof, prepare, mounts):
    overlay = mounts.overlay(mounts.mount("tmpfs"), mounts.mount("tmpfs"))
    holder = prepare(build("lease"), shutil.copy(build("spin"), overlay), "map")

    hostprof.follow(holder)

    assert_undisturbed(holder)


@pytest.fixture
def linked(tmp_path):
    """A stripped program, and the debug file that its link names."""
    debug_file = tmp_path / "spin.debug"
    return split(build("spin", WITH_ID), tmp_path / "spin", debug_file, link=True), debug_file


def test_holder_that_hostprof_cannot_see(hostprof, prepare, linked):
    """/proc/locks would not list this lease."""
    program, debug_file = linked
    holder = prepare(build("lease"), debug_file)

    run = hostprof.launch("-e", "cpu-clock", "-F", "999", "--", program,
                          prefix=["unshare", "--pid", "--fork", "--mount-proc"],
                          stdin=subprocess.DEVNULL)

    assert "spin+0x" in run.outcome().stdout
    assert_undisturbed(holder.release())


def test_debug_file_is_read_once_its_lease_has_ended(hostprof, prepare, linked):
    program, debug_file = linked
    holder, workload = prepare(build("lease"), debug_file), prepare(program, ENDLESS_MS)
    run = hostprof.start("-p", workload.pid, "-v")
    workload.release()
    run.wait_for_log("has a write lease")

    assert_undisturbed(holder.release())
    run.wait_for_log("found a debug file, spin.debug")
    let_work(workload.pid, 0.1)
    run.stop().stacks.holding("inner").assert_chain(*SPIN)


def test_read_lease_costs_no_names(hostprof, prepare, linked):
    program, debug_file = linked
    with open(debug_file) as file:
        fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)
        fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)

        hostprof.follow(prepare(program)).stacks.assert_chain(*SPIN)

        assert fcntl.fcntl(file, fcntl.F_GETLEASE) == fcntl.F_RDLCK


def test_perf_map(hostprof, prepare):
    workload = prepare(build("tiny_jit"), "compile", "write=%1$lx 40 first\n", "wait", "run=1,200")
    path = f"/tmp/perf-{workload.pid}.map"
    try:
        holder = prepare(build("lease"), path)

        assert hostprof.follow(workload).stacks.holding("leaf").total() >= 50

        assert_undisturbed(holder.release())
    finally:
        os.unlink(path)


@pytest.mark.parametrize("kernel", [
    pytest.param(kernel, marks=() if kernel == "5.10-amd64" else pytest.mark.slow)
    for kernel in MATRIX])
def test_other_kernels(shared_guest, kernel):
    guest = shared_guest(kernel)
    guest.sh("cp /bin/busybox /tmp/leased")
    holder = guest.prepare(guest.build("lease"), "/tmp/leased", "map")

    stacks = guest.hostprof.follow(holder).stacks

    assert_undisturbed(holder)
    assert stacks.holding("main", "hold")
