"""Without root, on the capabilities of docs/guide/privileges.md."""

import re
import shutil
from pathlib import Path

import pytest

from harness.checking import assert_both_refuse, check
from harness.paths import HOSTPROF, TREE
from harness.processes import LEAST_PRIVILEGE, NOBODY, as_user, with_only_capabilities
from harness.workloads import build

OTHER_USER = 4242


@pytest.fixture
def unprivileged(tmp_path):
    """unprivileged(CAPABILITY...) gives the options for a run that lacks these as well."""
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2:
        pytest.skip("above perf_event_paranoid=2, events need CAP_SYS_ADMIN")
    shutil.copy(HOSTPROF, tmp_path)
    tmp_path.chmod(0o755)
    open_folder = ["sh", "-c", 'chmod 777 .; exec "$@"', "sh"]
    return lambda *lacking: {
        "program": "../hostprof",
        "prefix": open_folder + with_only_capabilities(
            NOBODY, *(name for name in LEAST_PRIVILEGE if name not in lacking))}


@pytest.fixture
def deleted_program(prepare, tmp_path):
    """Another user's, which only that user could read."""
    program = Path(shutil.copy(build("user_and_kernel"), tmp_path))
    shutil.chown(program, OTHER_USER)
    program.chmod(0o700)
    workload = prepare("env", "-C", tmp_path, *as_user(OTHER_USER), f"./{program.name}")
    program.unlink()
    return workload


def test_the_page_gives_the_tested_set():
    lists = re.findall(r"caps=(\+[a-z_,+]+)", (TREE / "docs/guide/privileges.md").read_text())

    assert set(lists) == {",".join(f"+{name}" for name in LEAST_PRIVILEGE)}


def test_the_set_is_enough(hostprof, unprivileged, deleted_program):
    recording = hostprof.follow(deleted_program, **unprivileged())

    recording.stacks.assert_chain("main", "compute")
    assert recording.stacks.holding("read_zeroes").holding("vfs_read_[k]").total() >= 50
    assert not recording.warnings
    findings = check(hostprof, **unprivileged())
    assert findings.status == 0 and {"capabilities", "kallsyms"} <= set(findings.subjects("ok"))


@pytest.mark.parametrize("capability", ["bpf", "perfmon"])
def test_needed_to_sample(hostprof, unprivileged, capability):
    assert_both_refuse(hostprof, 3, "capabilities", f"missing CAP_{capability.upper()};",
                       **unprivileged(capability))


@pytest.mark.parametrize("capability, record_warns", [
    ("sys_ptrace", True), ("dac_read_search", True), ("checkpoint_restore", False)])
def test_needed_for_names(hostprof, unprivileged, deleted_program, capability, record_warns):
    message = f"missing CAP_{capability.upper()}"

    recording = hostprof.follow(deleted_program, **unprivileged(capability))

    assert recording.stacks.total() >= 100 and not recording.stacks.holding("compute").total()
    assert bool(recording.lines(message)) == record_warns
    check(hostprof, **unprivileged(capability)).assert_says("warn", "capabilities", message)
