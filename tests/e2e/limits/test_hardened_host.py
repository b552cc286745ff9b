"""A kernel that hides its addresses or its BTF, or is locked down. One guest is spoilt for it."""

import shutil
from contextlib import closing
from pathlib import Path

import pytest
from guests.programs import NATIVE

from harness.checking import assert_both_refuse, check
from harness.processes import LEAST_PRIVILEGE, NOBODY, as_user, with_only_capabilities
from harness.sandboxes.guests import Guest

WITHOUT_BTF = ["unshare", "-m", "sh", "-c", 'mount -t tmpfs none /sys/kernel/btf; exec "$@"', "sh"]


@pytest.fixture(scope="module")
def own_guest():
    # Of this machine's architecture, so that its setpriv runs there. Busybox's cannot set a uid.
    with closing(Guest(f"6.1-{NATIVE}")) as booted:
        yield booted


@pytest.fixture
def guest(own_guest):
    own_guest.sh("sysctl -w kernel.perf_event_paranoid=3 kernel.kptr_restrict=1")
    return own_guest


def in_guest(prefix):
    return [Path(shutil.which(prefix[0])), *prefix[1:]]


def holding(*capabilities):
    return in_guest(with_only_capabilities(NOBODY, *capabilities))


def record_unprivileged_process(guest, *arguments, **options):
    workload = guest.prepare(*in_guest(as_user(4242)), guest.build("user_and_kernel"))
    recording = guest.hostprof.follow(workload, *arguments, **options)
    recording.stacks.assert_chain("main", "compute", at_least=5)
    return recording


def assert_kernel_stacks(recording):
    assert recording.stacks.holding("read_zeroes").holding("vfs_read_[k]").total() >= 5
    assert not recording.warnings


def test_root_gives_kernel_stacks_and_leaves_the_sysctls(guest):
    assert_kernel_stacks(record_unprivileged_process(guest))

    assert guest.sh("sysctl -n kernel.perf_event_paranoid kernel.kptr_restrict") == "3\n1\n"


def test_debians_paranoid_level_demands_sys_admin(guest):
    assert_both_refuse(guest.hostprof, 3, "event cpu-clock", "missing CAP_SYS_ADMIN",
                       "perf_event_paranoid", prefix=holding(*LEAST_PRIVILEGE))

    assert_kernel_stacks(
        record_unprivileged_process(guest, prefix=holding(*LEAST_PRIVILEGE, "sys_admin")))


def test_kernel_names_need_syslog(guest):
    guest.sh("sysctl -w kernel.perf_event_paranoid=2")
    prefix = holding(*(name for name in LEAST_PRIVILEGE if name != "syslog"))

    [warning] = record_unprivileged_process(guest, prefix=prefix).warnings

    assert "grant CAP_SYSLOG" in warning


def test_kptr_restrict_2(guest):
    guest.sh("sysctl -w kernel.kptr_restrict=2")

    [warning] = record_unprivileged_process(guest).warnings
    findings = check(guest.hostprof, "-e", "cpu-clock")

    assert "kptr_restrict=2" in warning and findings.status == 0
    findings.assert_says("warn", "kallsyms", "kptr_restrict=2", "set it to 1")
    findings.assert_says("ok", "PID namespace")


def test_missing_btf_can_be_given(guest):
    guest.sh("cat /sys/kernel/btf/vmlinux >/tmp/kernel.btf")

    assert_both_refuse(guest.hostprof, 3, "BTF", "no BTF", "--btf", prefix=WITHOUT_BTF)
    assert_kernel_stacks(
        record_unprivileged_process(guest, "--btf", "/tmp/kernel.btf", prefix=WITHOUT_BTF))


def test_lockdown(guest):
    """It comes last, since only a reboot undoes it."""
    guest.sh("echo integrity >/sys/kernel/security/lockdown")
    record_unprivileged_process(guest, "-U")

    guest.sh("echo confidentiality >/sys/kernel/security/lockdown")
    assert_both_refuse(guest.hostprof, 3, "lockdown", "confidentiality", "lockdown=integrity")

    # A container seldom has the file that says so.
    guest.sh("umount /sys/kernel/security")
    guest.hostprof.run("-d", 1).assert_refused(3, "lockdown=integrity")
