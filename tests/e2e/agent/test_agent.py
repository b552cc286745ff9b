"""hostprof agent: its intervals, its files, its limit on CPU time, and how it ends."""

import ctypes
import errno
import json
import os
import platform
import random
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest

from harness.processes import descriptor_infos
from harness.sandboxes.cgroups import enter
from harness.stacks import Stacks
from harness.times import US_PER_S, assert_time
from harness.waiting import wait_until
from harness.workloads import ENDLESS_MS, build

FAST = ("-F", 999, "--interval", "100ms", "--max-cpu", 100)


def start(hostprof, *arguments, **options):
    """Its files are collapsed stacks, unless a format is given."""
    run = hostprof.launch("agent", "--summary", "summary.json", *arguments,
                          env={"HOSTPROF_FORMAT": "collapsed"}, **options)
    return run.wait_for_log("hostprof: sampling")


def stop(run, status=0):
    run.process.terminate()
    outcome = run.outcome()
    assert outcome.status == status, outcome.log
    return outcome


def summary_of(run):
    return json.loads(run.read("summary.json"))


def profiles(folder):
    return sorted(folder.glob("hostprof-2*Z.*"))


def wait_for_profiles(folder, count):
    wait_until(lambda: len(profiles(folder)) >= count, f"{count} profiles are written")


def stacks_of(paths):
    return Stacks(sum((Stacks.parse(path.read_text()) for path in paths), Stacks()))


def cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def test_the_default_memory_limit_stays_below_that_of_the_cgroup(hostprof, cgroups):
    outcome = hostprof.run("agent", "-v", "-d", "100ms", "--output-dir", "out",
                           prefix=enter(cgroups.with_memory_limit(160 << 20)))

    assert outcome.status == 0 and outcome.lines("memory is limited to 120M")


def test_a_long_wait_is_shared_among_its_intervals(hostprof, prepare, tmp_path):
    napping = prepare(build("nap"), ENDLESS_MS).release()
    run = start(hostprof, "--mode", "wall", "-p", napping.pid, "--interval", "500ms",
                "--output-dir", tmp_path)
    wait_for_profiles(tmp_path, 3)
    stop(run)

    for path in profiles(tmp_path)[:3]:
        stacks_of([path]).assert_chain("main", "outer", "inner")
    assert_time(stacks_of(profiles(tmp_path)), summary_of(run)["duration_s"] * US_PER_S)


@pytest.mark.parametrize("unwind", ["full", "fp"])
def test_intervals_add_up_to_the_samples_that_the_kernel_took(hostprof, busy, tmp_path, unwind):
    run = start(hostprof, *FAST, "-p", busy.pid, "--unwind", unwind, "--output-dir", tmp_path)
    wait_for_profiles(tmp_path, 6)
    stop(run)

    account, stacks = summary_of(run)["samples"], stacks_of(profiles(tmp_path))
    assert stacks.total() == account["taken"] - sum(account["lost"].values()) > 0
    assert (tmp_path / "latest.folded").readlink() == Path(profiles(tmp_path)[-1].name)
    if unwind == "full":
        stacks.assert_chain("main", "outer", "inner", at_least=10)


def test_sigterm_writes_the_last_interval_with_the_defaults(hostprof, prepare, tmp_path):
    workload = prepare(build("spin"), 500)
    run = start(hostprof, "--comm", "spin", "--output-dir", tmp_path / "new/folder")
    workload.release().wait()
    outcome = stop(run)

    assert outcome.lines("sampling cpu-clock at 19 Hz, one profile every 60 s")
    written = profiles(tmp_path / "new/folder")
    assert len(written) == 1 and stacks_of(written).total() == summary_of(run)["samples"]["taken"]


def test_keep_removes_the_oldest_and_only_our_own(hostprof, busy, tmp_path):
    old, newer = (tmp_path / f"hostprof-2001010{day}T000000.000Z.pb.gz" for day in (1, 2))
    foreign = [tmp_path / name for name in ("notes.folded", "hostprof-mine.folded",
                                            "hostprof-20010101T000000.000Z.saved.folded")]
    for path in (old, newer, *foreign):
        path.write_bytes(bytes(600_000))
    outcome = hostprof.run("agent", "-d", "300ms", *FAST, "-p", busy.pid, "--keep", "1M",
                           "--output-dir", tmp_path)

    assert outcome.status == 0
    assert not old.exists() and all(path.exists() for path in (newer, *foreign))


def test_the_latest_profile_stays_even_if_it_is_past_the_bound(hostprof, busy, tmp_path):
    hostprof.run("agent", "-d", "350ms", *FAST, "-p", busy.pid, "--keep", 1, "--format", "pprof",
                 "--output-dir", tmp_path)

    assert profiles(tmp_path) == [(tmp_path / "latest.pb.gz").resolve()]


def test_options_come_from_the_environment_unless_they_are_given(hostprof, tmp_path):
    outcome = hostprof.run("agent", "-F", 23, env={
        "HOSTPROF_FREQUENCY": "7", "HOSTPROF_INTERVAL": "2m", "HOSTPROF_DURATION": "100ms",
        "HOSTPROF_OUTPUT": f"{tmp_path}/a.folded\n{tmp_path}/b.svg", "HOSTPROF_QUIET": "false",
        "HOSTPROF_VERSION": "1.0", "HOSTPROF_KEEP": "", "HOSTPROF_COMM": "nothing"})

    assert outcome.status == 0 and outcome.lines("at 23 Hz, one profile every 120 s")
    assert (tmp_path / "a.folded").exists() and "<svg" in (tmp_path / "b.svg").read_text()


@pytest.mark.parametrize("arguments, env, status, pattern", [
    ([], {}, 2, "nowhere to go; give --output-dir"),
    (["--keep", "1G", "-o", "-"], {}, 2, "--keep bounds --output-dir"),
    (["--output-dir", "out", "--format", "overview"], {}, 2, "overview is for a screen"),
    (["--interval", "1ms"], {}, 2, "--interval: '1ms' is too short"),
    (["--max-cpu", "0"], {}, 2, "--max-cpu: '0' is not a percentage"),
    (["--", "true"], {}, 2, "runs no command"),
    ([], {"HOSTPROF_INTERVAL": "soon"}, 2, "HOSTPROF_INTERVAL: 'soon' is not a time"),
    ([], {"HOSTPROF_IDLE": "maybe"}, 2, "HOSTPROF_IDLE: 'maybe' is neither"),
    (["--output-dir", "stderr/below"], {}, 1, "stderr/below: Not a directory"),
])
def test_what_cannot_work_is_refused(hostprof, arguments, env, status, pattern):
    hostprof.run("agent", *arguments, env=env).assert_refused(status, pattern)


def test_a_full_disk_is_logged_once_and_counted_and_the_agent_goes_on(hostprof, busy, mounts):
    disk = mounts.mount("tmpfs", options="size=256k")
    (disk / "ballast").write_bytes(bytes(256 * 1024))
    run = start(hostprof, *FAST, "-v", "-p", busy.pid, "--output-dir", disk, "--keep", "1M")
    wait_until(lambda: len(re.findall(r"interval of .* s: [1-9]", run.read("stderr"))) >= 4,
               "several intervals have failed")
    (disk / "ballast").unlink()
    run.wait_for_log("being written again")
    wait_until(lambda: stacks_of(profiles(disk)).total(), "samples are written")
    outcome = stop(run)

    assert len(outcome.errors) == 1 and "No space left on device" in outcome.errors[0]
    assert int(re.search(r"(\d+) failed writes", outcome.log)[1]) >= 3


def test_a_closed_pipe_ends_it_quietly(hostprof, busy):
    run = start(hostprof, *FAST, "-p", busy.pid, "-o", "-", stdout=subprocess.PIPE)
    assert run.process.stdout.readline().startswith(b"spin;")
    run.process.stdout.close()
    outcome = run.outcome()

    assert outcome.status == 0 and not outcome.errors


def test_failing_processes_stay_out_of_the_log(hostprof, children, tmp_path):
    run = start(hostprof, *FAST, "--comm", "sh", "--output-dir", tmp_path)
    children.start(["sh", "-c", "exit 3"]).wait()
    outcome = stop(run)

    assert [ended["code"] for ended in summary_of(run)["exits"]] == [3]
    assert not outcome.lines("exited with")


def programs_held_by(pid):
    texts = descriptor_infos(pid)
    return set(map(int, re.findall(r"^prog_id:\s+(\d+)", "".join(texts), re.M)))


def is_loaded(program_id):
    sys_bpf, get_fd_by_id = {"x86_64": 321, "aarch64": 280}[platform.machine()], 13
    attributes = (ctypes.c_uint32 * 3)(program_id)
    fd = ctypes.CDLL(None, use_errno=True).syscall(sys_bpf, get_fd_by_id, attributes, 12)
    if fd < 0:
        assert ctypes.get_errno() == errno.ENOENT
        return False
    os.close(fd)
    return True


def test_kill_9_leaves_no_half_written_profile_and_no_program(hostprof, busy, tmp_path):
    moments = random.Random(6)
    for _ in range(3):
        run = start(hostprof, *FAST, "-p", busy.pid, "--format", "pprof", "--output-dir", tmp_path)
        programs = programs_held_by(run.pid)
        assert programs and all(map(is_loaded, programs))
        wait_for_profiles(tmp_path, len(profiles(tmp_path)) + 1)
        time.sleep(moments.uniform(0.085, 0.1))  # about when the next is written
        run.process.kill()
        assert run.process.wait() == -signal.SIGKILL
        wait_until(lambda: not any(map(is_loaded, programs)), "the programs are gone")

    left = [path for path in tmp_path.iterdir() if path.is_file()]
    assert hostprof.run("report", *left).status == 0


def test_max_cpu_lowers_the_rate_and_totals_stay_true(hostprof, prepare, tmp_path):
    rate_hz = 4999
    workload = prepare(build("recursion"), 200, ENDLESS_MS)
    run = start(hostprof, "-F", rate_hz, "--max-cpu", 0.02 / os.cpu_count(), "-p", workload.pid,
                "--interval", "500ms", "--output-dir", tmp_path)
    workload.release()
    run.wait_for_log("lowering the rate")
    lowered_at_s = cpu_seconds(workload.pid)
    wait_until(lambda: cpu_seconds(workload.pid) > 2 * lowered_at_s, "it has worked as long again")
    os.kill(workload.pid, signal.SIGSTOP)
    due = cpu_seconds(workload.pid) * rate_hz
    stop(run)

    account = summary_of(run)["samples"]
    weighed = stacks_of(profiles(tmp_path)).total()
    assert account["written"] < 0.7 * weighed
    assert weighed + sum(account["lost"].values()) == pytest.approx(due, rel=0.25)
