"""What a run says of a JVM: its abnormal end, though it was never sampled, and its version."""

import os
import re
import signal
import subprocess

import pytest

from harness.languages.java import every_jdk, java_command, java_container, java_home

QUICK = ("-Xint", "-XX:+UseSerialGC", "-XX:-UsePerfData", "-XX:-CreateCoredumpOnCrash")
# Once in 1,000 s of CPU time.
NEVER = ("-c", 10**12)


@pytest.fixture
def start_jvm(prepare, tmp_path):
    """It works in tmp_path."""
    return lambda *flags: prepare("env", "-C", tmp_path,
                                  *java_command("Chain", 1, flags=[*QUICK, *flags]))


def crash(workload, pid=None):
    os.kill(pid or workload.pid, signal.SIGSEGV)
    workload.process.wait(60)


def exit_of(recording, pid):
    assert pid not in [entry["pid"] for entry in recording.summary["processes"]]
    entry, = [entry for entry in recording.summary["exits"] if entry["pid"] == pid]
    return entry


def test_jvms_that_began_before_and_during_the_run(hostprof, start_jvm, tmp_path):
    early, fine = start_jvm(), start_jvm()
    run = hostprof.start(*NEVER)
    late = start_jvm("-XX:ErrorFile=./100%%-%p.txt")
    crash(early)
    crash(late)
    fine.release().wait()
    recording = run.stop()

    for jvm, name in ((early, f"hs_err_pid{early.pid}.log"), (late, f"100%-{late.pid}.txt")):
        assert exit_of(recording, jvm.pid)["hs_err"] == str(tmp_path / name)
        line, = recording.lines(f"process {jvm.pid} (java) ")
        assert line.endswith(f"; its crash report is {tmp_path / name}")
        assert "A fatal error" in (tmp_path / name).read_text()
    assert len(recording.summary["exits"]) == 2


def test_old_report_and_link_are_not_taken_for_its_own(hostprof, start_jvm, tmp_path):
    jvm = start_jvm("-XX:ErrorFile=link")
    old = tmp_path / f"hs_err_pid{jvm.pid}.log"
    old.touch()
    os.utime(old, (1, 1))
    (tmp_path / "new").touch()
    (tmp_path / "link").symlink_to("new")
    run = hostprof.start(*NEVER)
    jvm.process.kill()
    jvm.process.wait()

    assert exit_of(run.stop(), jvm.pid) == {"pid": jvm.pid, "comm": "java", "signal": "SIGKILL"}


def test_descendant_of_a_chosen_process(hostprof, prepare, tmp_path):
    shell = prepare("env", "-C", tmp_path, "sh", "-c", '"$@"; true', "sh",
                    *java_command("Chain", 1, flags=QUICK))
    pid = int(open(f"/proc/{shell.pid}/task/{shell.pid}/children").read())
    run = hostprof.start(*NEVER, "-p", shell.pid)
    crash(shell, pid)

    assert exit_of(run.finish(), pid)["hs_err"] == f"{tmp_path}/hs_err_pid{pid}.log"


def test_report_in_a_container(hostprof, containers, prepare):
    container = java_container(containers, "Chain", 1, flags=QUICK, writable_tmp=True)
    workload = prepare(*container.command)
    run = hostprof.start(*NEVER)
    crash(workload, container.pid)
    recording = run.stop()

    assert exit_of(recording, container.pid)["hs_err"] == "/tmp/hs_err_pid1.log"
    assert recording.lines(f"is /tmp/hs_err_pid1.log in container {container.id[:12]}")
    assert (container.root / "tmp/hs_err_pid1.log").exists()


def test_agent_logs_it(hostprof, start_jvm, tmp_path):
    jvm = start_jvm()
    run = hostprof.launch("agent", "--output-dir", tmp_path / "profiles")
    run.wait_for_log("hostprof: sampling")
    crash(jvm)

    run.wait_for_log(f"its crash report is {tmp_path}/hs_err_pid{jvm.pid}.log")


@every_jdk
def test_summary_has_the_version(hostprof, prepare, jdk):
    banner = subprocess.run([java_home(jdk) / "bin/java", "-version"], capture_output=True,
                            text=True).stderr
    jvm = prepare(*java_command("Chain", 300, jdk=jdk, flags=QUICK[:1]))

    version = hostprof.follow(jvm).process(jvm.pid)["runtime_version"]

    assert re.search(r"Runtime Environment .*\(build (.+)\)", banner)[1] == version
