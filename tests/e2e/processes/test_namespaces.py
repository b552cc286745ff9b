"""Programs in containers, and hostprof in one."""

import shlex

from harness.processes import as_user, with_private_mounts
from harness.workloads import build


def test_program_in_its_own_namespaces_as_another_user(hostprof, prepare, tmp_path):
    # The program exists only in its own mount namespace.
    folder, program = shlex.quote(str(tmp_path)), shlex.quote(str(build("user_and_kernel")))
    mounts = f"mount -t tmpfs none {folder}; cd {folder}; install -m 755 {program} contained"
    workload = prepare("unshare", "--pid", "--net", "--fork", "--mount-proc",
                       *with_private_mounts(mounts), *as_user(8888), "./contained")

    stacks = hostprof.watch([workload]).stacks.under("contained")

    stacks.assert_chain("main", "compute")
    stacks.assert_chain("main", "read_zeroes")
    assert stacks.holding("read_zeroes").holding("vfs_read_[k]").total() >= 50


def test_whole_host_means_what_the_namespace_sees(hostprof, busy):
    nested = ["unshare", "--pid", "--fork", "--mount-proc"]

    recording = hostprof.record("-d", "300ms", prefix=nested)

    assert "spin" not in recording.stacks.roots()
    assert len(recording.lines("PID namespace")) == 1


def test_pids_are_those_of_our_namespace(hostprof, prepare):
    workload = prepare("unshare", "--pid", "--fork", build("spin"))
    with open(f"/proc/{workload.pid}/task/{workload.pid}/children") as children:
        nested_pid = int(children.read())

    recording = hostprof.watch([workload], "--group-by", "pid")

    assert recording.stacks.holding("inner").roots() == {f"pid={nested_pid}"}
