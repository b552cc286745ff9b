"""Help, and mistakes on the command line: each is named before recording starts."""

import re
import subprocess

import pytest

from harness.paths import HOSTPROF, TREE

OPTIONS = ["--duration", "--frequency", "--event", "--period", "--no-verify", "--pid", "--tid",
           "--cpu", "--comm", "--cgroup", "--user-only", "--kernel-only", "--idle", "--unwind",
           "--stack-bytes", "--group-by", "--output", "--summary", "--mode"]


def test_help_and_usage_page_have_every_option(hostprof):
    outcome = hostprof.run("record", "--help")
    page = (TREE / "docs/reference/options.md").read_text()

    assert (outcome.status, outcome.log) == (0, "")
    offered = set(re.findall(r"--[a-z][a-z-]+", outcome.stdout))
    assert offered >= set(OPTIONS)
    assert not [option for option in offered if option not in page]


def test_help_without_a_command(hostprof):
    outcome = hostprof.run("--help")

    assert outcome.status == 0 and "record" in outcome.stdout


def test_version(hostprof):
    outcome = hostprof.run("--version")

    assert outcome.status == 0 and re.match(r"hostprof \d+\.\d+\.\d+", outcome.stdout)


def test_record_may_be_spelled_out(hostprof):
    hostprof.launch("record", "--summary", "summary.json", "--", "true").finish()


@pytest.mark.parametrize("arguments, subject", [
    ("--frobnicate", "--frobnicate"),
    ("frobnicate", "frobnicate"),
    ("-d", "-d|--duration"),
    ("-d soon", "soon"),
    ("-d -1", "-1"),
    ("-F 0", "-F|--frequency"),
    ("-F 99x", "99x"),
    ("-F 99 -c 1000", "-c|--period"),
    ("--mode asleep", "asleep"),
    ("--mode wall -c 1000", "-F"),
    ("--mode wall -e cpu-clock,page-faults", "page-faults"),
    ("--mode off-cpu -e cpu-clock", "-e"),
    ("--mode off-cpu --idle", "--idle"),
    ("-e no-such-event", "no-such-event"),
    ("-p abc", "abc"),
    ("-p 99999999999", "99999999999"),
    ("-C 3-1", "3-1"),
    ("-U -K", "-K|--kernel-only"),
    ("--unwind dwarf", "dwarf"),
    ("--stack-bytes 1G", "--stack-bytes"),
    ("--group-by colour", "colour"),
])
def test_wrong_usage(hostprof, arguments, subject):
    hostprof.run(*arguments.split()).assert_refused(2, subject)


@pytest.mark.parametrize("option, subject", [
    ("-p", "4194303"),
    ("-t", "4194303"),
    ("-C", "4000"),
    ("--cgroup", "/no/such/cgroup"),
    ("-o", "/no/such/folder/out.folded"),
    ("-o", "/proc"),
    ("--summary", "/no/such/folder/summary.json"),
])
def test_missing_subject(hostprof, tmp_path, option, subject):
    outcome = hostprof.run(option, subject, "--", "touch", tmp_path / "ran")

    assert outcome.status in (1, 2)
    outcome.assert_refused(outcome.status, subject)
    assert not (tmp_path / "ran").exists()


def test_missing_command(hostprof):
    run = hostprof.launch("-o", "out.folded", "--", "no-such-program")
    outcome = run.outcome()

    assert outcome.status != 0 and "no-such-program" in outcome.errors[0]
    assert not (run.folder / "out.folded").exists()


def test_binary_is_static_and_hardened():
    headers = subprocess.check_output(["readelf", "-lWd", HOSTPROF], text=True)

    assert "INTERP" not in headers and "NEEDED" not in headers
    assert "PIE" in headers and "GNU_RELRO" in headers
    assert re.search(r"GNU_STACK.* RW ", headers)
