"""hostprof check, and --btf. test_starting.py has the hosts that cannot profile."""

import os
import re
from pathlib import Path

import pytest

from harness.checking import assert_both_refuse, check
from harness.paths import TREE

KERNEL_BTF = Path("/sys/kernel/btf/vmlinux")


def test_a_line_for_each_subject(hostprof):
    findings = check(hostprof)

    assert findings.status == 0
    assert [subject for _, subject, _ in findings.rows] == [
        "kernel", "memory", "BTF", "capabilities", "lockdown", "PID namespace", "kallsyms", "rate",
        "BPF programs", "event cpu-clock", "event task-clock", "event cycles", "CPUs",
        "off-CPU mode", "counting calls"]
    findings.assert_says("ok", "off-CPU mode", "sleeping threads")
    findings.assert_says("warn", "PID namespace", "--pid=host")
    findings.assert_says("ok", "event cpu-clock", "delivers samples")


def test_event_that_never_fires(hostprof):
    findings = check(hostprof, "-e", "dummy,task-clock,cpu-clock")

    assert findings.status == 0
    findings.assert_says("warn", "event dummy", "no samples")
    findings.assert_says("ok", "event task-clock", "will be used")
    findings.assert_says("ok", "event cpu-clock", "samples$")
    assert_both_refuse(hostprof, 3, "event dummy", "no samples", arguments=("-e", "dummy"))


def test_rate_above_the_limit(hostprof):
    check(hostprof, "-F", 1000000).assert_says("warn", "rate", "perf_event_max_sample_rate")


@pytest.mark.parametrize("call, subject", [("bpf", "BPF programs"),
                                           ("perf_event_open", "event cpu-clock")])
def test_system_call_is_refused(hostprof, call, subject):
    denied = ["strace", "-f", "-o", "/dev/null", "-e", f"trace={call}",
              "-e", f"inject={call}:error=EPERM"]

    assert_both_refuse(hostprof, 3, subject, "seccomp", prefix=denied)


@pytest.mark.parametrize("arguments", [["now"], ["-e", "nonsense"], ["-d", "1"], ["--btf"]])
def test_wrong_usage(hostprof, arguments):
    hostprof.run("check", *arguments).assert_refused(2)


def test_findings_cannot_be_written(hostprof):
    to_full_disk = ["sh", "-c", 'exec "$@" > /dev/full', "sh"]

    hostprof.run("check", prefix=to_full_disk).assert_refused(1, "No space left")


def test_help(hostprof):
    page = (TREE / "docs/reference/options.md").read_text()
    offered = re.findall(r"--[a-z][a-z-]+", hostprof.run("check", "--help").stdout)

    assert "--btf" in offered and all(option in page for option in offered)
    assert re.search(r"^  record .*\n  check ", hostprof.run("--help").stdout, re.MULTILINE)


@pytest.mark.parametrize("make, cause", [
    pytest.param(lambda path: None, "No such file", id="missing"),
    pytest.param(lambda path: path.write_text("text"), "holds no BTF", id="text"),
    pytest.param(os.mkfifo, "holds no BTF", id="fifo"),
    pytest.param(lambda path: path.write_bytes(KERNEL_BTF.read_bytes()[:100000]), "holds no BTF",
                 id="cut-short"),
])
def test_file_that_is_no_btf(hostprof, tmp_path, make, cause):
    make(tmp_path / "given")

    assert_both_refuse(hostprof, 2, "BTF", cause, arguments=("--btf", tmp_path / "given"))


def test_btf_file_where_seccomp_refuses_faccessat2(hostprof):
    denied = ["strace", "-f", "-o", "/dev/null", "-e", "trace=faccessat2",
              "-e", "inject=faccessat2:error=EPERM"]

    check(hostprof, "--btf", KERNEL_BTF, prefix=denied).assert_says("ok", "BTF", "can be read")


def test_btf_of_another_kernel(hostprof, tmp_path):
    # Two fields of mm_struct trade places.
    one, other = b"\0start_stack\0", b"\0hiwater_rss\0"
    parts = [part.replace(other, one) for part in KERNEL_BTF.read_bytes().split(one)]
    (tmp_path / "other.btf").write_bytes(other.join(parts))

    assert_both_refuse(hostprof, 3, "BPF programs", "describes another kernel",
                       arguments=("--btf", tmp_path / "other.btf"))
