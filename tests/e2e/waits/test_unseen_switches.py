"""Waits whose start or end BPF does not see."""

import json
import signal
import subprocess
import time

import pytest

from agent import test_agent as agent
from harness.processes import cpu_seconds, descriptor_infos, let_work
from harness.times import SLEEP, US_PER_S, assert_time, assert_whole_run, ending_in
from harness.waiting import wait_until
from harness.workloads import ENDLESS_MS, build

# The pin keeps the program, which nothing else holds.
HIDE_UNTIL_RELEASED = """mount -t bpf bpf "$1" && bpftool prog pin id "$3" "$1/sampler" &&
    bpftool map delete id "$2" key 0 0 0 0 && echo ready && read _ &&
    bpftool map update id "$2" key 0 0 0 0 value pinned "$1/sampler"
"""


def ask_bpftool(*arguments):
    return json.loads(subprocess.check_output(["bpftool", "-j", *map(str, arguments)]))


@pytest.fixture
def hide_switches(prepare, tmp_path):
    """Takes the program that times switches out of a run, until the result is released."""
    def hide(run):
        infos = descriptor_infos(run.pid)
        ids = [info.partition("map_id:")[2].split()[0] for info in infos if "map_id:" in info]
        [map_id] = {id for id in ids
                    if ask_bpftool("map", "show", "id", id).get("name") == "switch_samplers"}
        value = ask_bpftool("map", "lookup", "id", map_id, "key", 0, 0, 0, 0)["value"]
        program_id = int.from_bytes(bytes(int(byte, 16) for byte in value), "little")
        return prepare("unshare", "--mount", "sh", "-c", HIDE_UNTIL_RELEASED, "sh", tmp_path,
                       map_id, program_id)
    return hide


@pytest.mark.parametrize("sees_next_switch", [True, False])
def test_wait_ends_when_its_thread_runs(hostprof, prepare, hide_switches, sees_next_switch):
    spinner = prepare(build("spin"), 60_000)
    run = hostprof.start("--mode", "off-cpu", "-p", spinner.pid)
    time.sleep(1.5)  # the wait that is measured
    hider = hide_switches(run)
    let_work(spinner.release().pid, 0.01)
    if sees_next_switch:
        hider.release().wait()
    let_work(spinner.pid, 1)
    spinner.process.send_signal(signal.SIGSTOP)
    recording = run.stop()

    off_cpu_s = recording.summary["duration_s"] - cpu_seconds(spinner.pid)
    assert_time(recording.stacks, off_cpu_s * US_PER_S, within=0.15)
    assert ending_in(recording.stacks.holding("read"), SLEEP).total() > 1.4 * US_PER_S


def test_interval_gets_no_wait_of_a_thread_that_runs(hostprof, prepare, hide_switches, tmp_path):
    spinner = prepare(build("spin"), ENDLESS_MS)
    folder = tmp_path / "profiles"
    run = agent.start(hostprof, "--mode", "off-cpu", "-p", spinner.pid, "--interval", "200ms",
                      "--output-dir", folder)
    agent.wait_for_profiles(folder, 2)
    hide_switches(run)
    spinner.release()

    # Its switches out are hidden too, so it takes a cut that finds it on a CPU.
    wait_until(lambda: not agent.profiles(folder)[-1].read_text(), "an interval has no wait")
    agent.stop(run)
    assert ending_in(agent.stacks_of(agent.profiles(folder)), SLEEP).total() > 0.2 * US_PER_S


def test_wait_from_before_the_run_that_ends_before_the_first_sweep(hostprof, prepare):
    late_sweep = ["strace", "-f", "-o", "/dev/null", "-P", "anon_inode:bpf_iter",
                  "-e", "inject=read:delay_enter=2s:when=1"]
    shell = prepare("sh", "-c", "echo ready; read _; read _")
    run = hostprof.start("--mode", "off-cpu", "-p", shell.pid, "-d", 3, prefix=late_sweep)
    time.sleep(1)  # the wait that is measured
    shell.process.stdin.write("\n")
    shell.process.stdin.flush()
    recording = run.finish()

    assert_whole_run(ending_in(recording.stacks, SLEEP), recording)
