"""Cgroups for one test, in whichever version of the hierarchy this machine has."""

import os
from pathlib import Path

from harness.host import lacks
from harness.waiting import wait_until


def own_folder(controller=""):
    """Our cgroup in the v1 hierarchy of controller, or without one in v2. None if not mounted."""
    lines = [line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines()]
    own = next((path for _, names, path in lines if controller in names.split(",")), None)
    for line in Path("/proc/self/mounts").read_text().splitlines():
        _, folder, kind, options = line.split()[:4]
        is_v1_match = kind == "cgroup" and controller in options.split(",")
        if own and (is_v1_match if controller else kind == "cgroup2"):
            return Path(folder + own)
    return None


def enter(folder):
    """A prefix that runs a command in the cgroup."""
    return ["sh", "-ec", 'echo $$ >"$0/cgroup.procs"; exec "$@"', folder]


class Cgroups:
    def __init__(self):
        self.made = []

    def make(self, parent, name=None):
        if not parent or not os.access(parent, os.W_OK):
            lacks("the cgroup hierarchy is not mounted, or read-only")
        folder = parent / (name or f"hostprof-test-{os.urandom(4).hex()}")
        folder.mkdir()
        self.made.append(folder)
        return folder

    def with_controller(self, controller):
        if parent := own_folder(controller):
            return self.make(parent)
        # In v2 a cgroup that has processes cannot hand controllers down, so go beside it.
        own = own_folder()
        folder = self.make(own.parent if own and not own.is_mount() else own)
        if not (folder / f"{controller}.max").exists():
            lacks(f"the {controller} controller is off")
        return folder

    def with_memory_limit(self, limit_bytes):
        folder = self.with_controller("memory")
        v1_file = folder / "memory.limit_in_bytes"
        (v1_file if v1_file.exists() else folder / "memory.max").write_text(str(limit_bytes))
        return folder

    def with_cpu_quota(self, quota_us, period_us=100_000):
        folder = self.with_controller("cpu")
        if (folder / "cpu.max").exists():
            (folder / "cpu.max").write_text(f"{quota_us} {period_us}")
        else:
            (folder / "cpu.cfs_period_us").write_text(str(period_us))
            (folder / "cpu.cfs_quota_us").write_text(str(quota_us))
        return folder

    def remove_all(self):
        for folder in reversed(self.made):
            wait_until(lambda: not (folder / "cgroup.procs").read_text(), f"{folder} is empty")
            folder.rmdir()
