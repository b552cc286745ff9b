"""Hosts that cannot profile get a cause and a remedy; hosts that are only awkward work."""

import shutil

import pytest

from harness.checking import assert_both_refuse, check
from harness.paths import HOSTPROF
from harness.processes import NOBODY, as_user, with_private_mounts, without_capabilities
from harness.sandboxes.cgroups import enter
from harness.workloads import build


def hiding(*folders):
    return with_private_mounts("; ".join(f"[ ! -d {folder} ] || mount -t tmpfs none {folder}"
                                         for folder in folders))


def test_not_root(hostprof, tmp_path):
    # That user may not be able to reach the build.
    shutil.copy(HOSTPROF, tmp_path)
    tmp_path.chmod(0o755)

    assert_both_refuse(hostprof, 3, "capabilities", "root", "sudo", prefix=as_user(NOBODY),
                       program="./hostprof", cwd=tmp_path)


@pytest.mark.parametrize("capability", ["bpf", "perfmon"])
def test_missing_capability(hostprof, capability):
    assert_both_refuse(hostprof, 3, "capabilities", f"CAP_{capability.upper()}",
                       prefix=without_capabilities("sys_admin", capability))


def test_user_namespace(hostprof):
    assert_both_refuse(hostprof, 3, "BPF programs", "user namespace", "host's root",
                       prefix=["unshare", "--user", "--map-root-user"])


def test_lockdown(hostprof):
    # Real lockdown lasts until a reboot. This is how it looks to a process: the file says so, and
    # bpf() fails.
    locked = with_private_mounts("mount -t tmpfs none /sys/kernel/security; "
                                 "echo 'none integrity [confidentiality]' "
                                 ">/sys/kernel/security/lockdown")
    denied = ["strace", "-f", "-o", "/dev/null", "-e", "trace=bpf", "-e", "inject=bpf:error=EPERM"]

    assert_both_refuse(hostprof, 3, "lockdown", "lockdown", "integrity", prefix=locked + denied)


def test_no_btf(hostprof):
    prefix = hiding("/sys/kernel/btf", "/boot", "/lib/modules", "/usr/lib/debug")

    assert_both_refuse(hostprof, 3, "BTF", "BTF", "CONFIG_DEBUG_INFO_BTF", prefix=prefix)


def test_memory_cgroup_too_small(hostprof, cgroups):
    prefix = enter(cgroups.with_memory_limit(4 << 20))

    assert_both_refuse(hostprof, 1, "memory", "memory", "cgroup", prefix=prefix)


@pytest.mark.parametrize("prefix", [
    pytest.param(hiding("/sys/kernel/tracing", "/sys/kernel/debug"), id="no-tracefs"),
    pytest.param(["prlimit", "--memlock=0:"], id="no-locked-memory"),
    pytest.param(["prlimit", "--memlock=0:0", "--nofile=1024:1024",
                  *without_capabilities("sys_resource")], id="setrlimit-refused"),
    pytest.param(["prlimit", "--nofile=12:"], id="few-files"),
])
def test_awkward_host(hostprof, prepare, prefix):
    recording = hostprof.follow(prepare(build("spin")), prefix=prefix)

    recording.stacks.assert_chain("main", "outer", "inner")
    assert not recording.warnings
    assert check(hostprof, prefix=prefix).status == 0


@pytest.mark.slow
def test_256_possible_cpus(boot):
    guest = boot("5.10-amd64", append="possible_cpus=256")

    recording = guest.hostprof.follow(guest.prepare(guest.build("spin"), 500))

    recording.stacks.assert_chain("main", "outer", "inner", at_least=10)
    check(guest.hostprof).assert_says("ok", "CPUs", "2 of 256 online")
