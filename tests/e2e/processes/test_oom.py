"""The OOM killer's victims, in the log and in the summary."""

import signal

import pytest

from harness.sandboxes.cgroups import enter
from harness.sandboxes.guests import MATRIX
from harness.workloads import build

MIB = 1 << 20
LIMIT = 48 * MIB


def assert_oom_kill(recording, cgroup_name):
    (ended,) = [ended for ended in recording.summary["exits"] if ended["comm"] == "hoard"]
    kill = ended["oom_kill"]

    assert ended["signal"] == "SIGKILL" and kill["cgroup"].endswith(f"/{cgroup_name}"), ended
    assert kill["limit_bytes"] == LIMIT
    assert kill["used_bytes"] == pytest.approx(LIMIT, rel=0.05)
    assert kill["resident_bytes"] == pytest.approx(LIMIT, rel=0.2)
    assert recording.lines(f"(hoard) was killed by SIGKILL from the OOM killer, at "
                           f"{kill['resident_bytes'] / MIB:.0f} MiB; cgroup {kill['cgroup']} ")


@pytest.mark.parametrize("mode", ["cpu", "off-cpu"])
def test_the_limit_of_a_parent_cgroup(hostprof, prepare, cgroups, mode):
    """As a pod's. At one sample a second, the victim may never be sampled."""
    pod = cgroups.with_memory_limit(LIMIT)
    workload = prepare(*enter(cgroups.make(pod)), build("hoard"))

    run = hostprof.start("--mode", mode, "-F", "1")
    assert workload.release().process.wait() == -signal.SIGKILL

    assert_oom_kill(run.stop(), pod.name)


def test_another_sigkill_is_not_blamed_on_it(hostprof, prepare, cgroups):
    workload = prepare(*enter(cgroups.with_memory_limit(LIMIT)), build("hoard"))

    run = hostprof.start("-p", workload.pid)
    workload.process.kill()
    recording = run.finish()

    assert recording.summary["exits"] == [
        {"pid": workload.pid, "comm": "hoard", "signal": "SIGKILL"}]
    assert not recording.lines("OOM")


@pytest.mark.parametrize("kernel", [
    pytest.param(kernel, marks=() if kernel == "5.10-amd64" else pytest.mark.slow)
    for kernel in MATRIX])
def test_other_kernels(shared_guest, kernel):
    guest, folder = shared_guest(kernel), "/sys/fs/cgroup/small"
    guest.sh(f"""echo +memory >/sys/fs/cgroup/cgroup.subtree_control
                 mkdir {folder}
                 echo {LIMIT} >{folder}/memory.max""")
    workload = guest.prepare(*enter(folder), guest.build("hoard"))

    run = guest.hostprof.start("-p", workload.pid)
    workload.release()
    recording = run.finish()
    guest.wait_until(f"rmdir {folder}")

    assert_oom_kill(recording, "small")
