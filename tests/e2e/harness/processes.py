"""Starting processes so that none outlives its test, and looking at them."""

import contextlib
import os
import signal
import subprocess
from pathlib import Path

from harness.waiting import wait_until

NOBODY = 65534
LEAST_PRIVILEGE = ("bpf", "perfmon", "syslog", "sys_ptrace", "dac_read_search",
                   "checkpoint_restore")


class Children:
    def __init__(self):
        self.started = []

    def start(self, command, **popen_options):
        popen_options.setdefault("stdin", subprocess.DEVNULL)
        process = subprocess.Popen([str(word) for word in command], start_new_session=True,
                                   **popen_options)
        self.started.append(process)
        return process

    def end_all(self):
        for process in self.started:
            with process, contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def as_user(uid):
    """A prefix for a command, like those below."""
    return ["setpriv", f"--reuid={uid}", f"--regid={uid}", "--clear-groups"]


def without_capabilities(*names):
    dropped = ",".join(f"-{name}" for name in names)
    return ["setpriv", f"--bounding-set={dropped}", f"--inh-caps={dropped}"]


def with_only_capabilities(uid, *names):
    granted = ",".join(f"+{name}" for name in names)
    return [*as_user(uid), f"--inh-caps={granted}", f"--ambient-caps={granted}"]


def with_private_mounts(script):
    return ["unshare", "--mount", "sh", "-ec", f'{script}; exec "$@"', "sh"]


def stat_fields(pid):
    """The fields of /proc/PID/stat from the state on."""
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()


def cpu_seconds(pid):
    user, system = stat_fields(pid)[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def let_work(pid, seconds):
    goal = cpu_seconds(pid) + seconds
    wait_until(lambda: cpu_seconds(pid) >= goal, f"process {pid} has worked for {seconds} s")


def thread_ids(pid):
    """By the threads' names."""
    return {(task / "comm").read_text().strip(): int(task.name)
            for task in Path(f"/proc/{pid}/task").iterdir()}


def descriptor_infos(pid):
    """The texts of its fdinfo, but for descriptors that are closed meanwhile."""
    infos = []
    for path in Path(f"/proc/{pid}/fdinfo").iterdir():
        with contextlib.suppress(FileNotFoundError):
            infos.append(path.read_text())
    return infos
