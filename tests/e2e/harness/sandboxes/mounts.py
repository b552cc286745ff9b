"""Mounts for one test. They are made in the mount namespace that tools/run-tests gives pytest."""

import subprocess
from pathlib import Path

from harness.host import lacks


def need_filesystem(kind):
    """Where it is a module, only an attempt to mount it would load it."""
    is_built = kind in Path("/proc/filesystems").read_text().split()
    probe = ["sh", "-c", 'PATH=$PATH:/sbin modprobe --dry-run --quiet "$0"', kind]
    if not is_built and subprocess.run(probe).returncode:
        lacks(f"this kernel has no {kind}")


class Mounts:
    def __init__(self, folder):
        self.folder = folder
        self.points = []

    def new_point(self):
        """An empty folder. Whatever gets mounted on it is detached when the test ends."""
        point = self.folder / f"mount-{len(self.points)}"
        point.mkdir()
        self.points.append(point)
        return point

    def mount(self, kind, source="none", options="rw", at=None):
        if at:
            self.points.append(at)
        point = at or self.new_point()
        subprocess.run(["mount", "-t", kind, "-o", options, source, point], check=True)
        return point

    def overlay(self, lower, scratch):
        """Its changes go to the folder scratch."""
        need_filesystem("overlay")
        upper, work = scratch / "upper", scratch / "work"
        upper.mkdir(parents=True)
        work.mkdir()
        return self.mount("overlay", options=f"lowerdir={lower},upperdir={upper},workdir={work}")

    def try_unmount(self, point, *options):
        return subprocess.run(["umount", "--no-canonicalize", *options, point],
                              stderr=subprocess.DEVNULL).returncode == 0

    def detach_all(self):
        for point in reversed(self.points):
            self.try_unmount(point, "--lazy")
