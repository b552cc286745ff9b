"""Cgroups for one test, in whichever version of the hierarchy this machine has."""

import os
from pathlib import Path

from harness.host import lacks
from harness.waiting import wait_until

QUOTA_PERIOD_US = 20_000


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


def set_cpu_quota(folder, cpus):
    """None is no quota."""
    quota_us = cpus and round(cpus * QUOTA_PERIOD_US)
    if (folder / "cpu.max").exists():
        (folder / "cpu.max").write_text(f"{quota_us or 'max'} {QUOTA_PERIOD_US}")
    elif (folder / "cpu.cfs_quota_us").exists():
        (folder / "cpu.cfs_period_us").write_text(str(QUOTA_PERIOD_US))
        (folder / "cpu.cfs_quota_us").write_text(str(quota_us or -1))
    else:
        lacks("the cpu controller is off, or has no quotas")


def seconds_over_quota(cpu_stat):
    """Of the text of cpu.stat."""
    figures = {key: int(value) for key, value in map(str.split, cpu_stat.splitlines())}
    return figures.get("throttled_time", 0) / 1e9 + figures.get("throttled_usec", 0) / 1e6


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
        for no_swap in (folder / "memory.swappiness", folder / "memory.swap.max"):
            if no_swap.exists():
                no_swap.write_text("0")
        return folder

    def with_cpu_quota(self, cpus, name=None):
        """If it has a name, it lies in a new one without a quota."""
        folder = self.with_controller("cpu")
        if name:
            if (folder / "cgroup.subtree_control").exists():
                (folder / "cgroup.subtree_control").write_text("+cpu")
            folder = self.make(folder, name)
        set_cpu_quota(folder, cpus)
        return folder

    def remove(self, folder):
        wait_until(lambda: not (folder / "cgroup.procs").read_text(), f"{folder} is empty")
        folder.rmdir()
        self.made.remove(folder)

    def remove_all(self):
        while self.made:
            self.remove(self.made[-1])
