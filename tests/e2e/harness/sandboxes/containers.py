"""Real containers: runc, on an overlayfs root that is made by hand."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

from harness.sandboxes.cgroups import own_folder
from harness.sandboxes.engine_state import hide_real_state
from harness.waiting import wait_until

# With these as host_folders, the distribution's own programs run in a container.
HOST_PROGRAMS = ("/usr", "/bin", "/lib", "/lib64", "/etc")


def libraries_of(program):
    listing = subprocess.run(["ldd", program], capture_output=True, text=True).stdout
    return re.findall(r"(/\S+) \(0x", listing)


def fill_image(image, files):
    libraries = {path: path for source in files.values() for path in libraries_of(source)}
    for inside, source in {**libraries, **files}.items():
        target = image / Path(inside).relative_to("/")
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, target)
    (image / "tmp").mkdir(parents=True, exist_ok=True)
    (image / "tmp").chmod(0o1777)


def runtime_spec(root, command, cgroup, host_folders, uid, environment):
    binds = [{"destination": str(folder), "source": str(folder), "options": ["rbind", "ro"]}
             for folder in host_folders if os.path.exists(folder)]
    return {
        "ociVersion": "1.0.2",
        "root": {"path": str(root)},
        "process": {"args": [str(word) for word in command], "cwd": "/",
                    "env": ["PATH=/usr/bin:/bin", *environment], "user": {"uid": uid, "gid": uid}},
        "mounts": [{"destination": "/proc", "type": "proc", "source": "proc"},
                   {"destination": "/dev", "type": "tmpfs", "source": "tmpfs"}, *binds],
        "linux": {"cgroupsPath": cgroup,
                  "namespaces": [{"type": kind}
                                 for kind in ("pid", "mount", "network", "ipc", "uts")]},
    }


class Container:
    """Start it with prepare(*container.command) or children.start(container.command)."""

    def __init__(self, mounts, folder):
        self.mounts = mounts
        self.id = os.urandom(32).hex()
        self.bundle = folder / f"container-{self.id[:8]}"
        self.image = self.bundle / "layers/image"
        self.image.mkdir(parents=True)
        self.root = None
        self.runc = ["runc", "--root", self.bundle / "state"]
        self.command = [*self.runc, "run", "--no-new-keyring", "--bundle", self.bundle,
                        "--pid-file", self.bundle / "pid", self.id]

    def mount_root(self):
        self.root = self.mounts.overlay(self.image, self.bundle / "layers")

    @property
    def pid(self):
        """Of its first process, in the tests' namespace."""
        wait_until((self.bundle / "pid").exists, "the container has started")
        return int((self.bundle / "pid").read_text())

    def remove(self):
        """Ends it and deletes its root, as an engine does."""
        subprocess.run([*self.runc, "delete", "--force", self.id], stderr=subprocess.DEVNULL)
        if self.root:
            self.mounts.try_unmount(self.root, "--lazy")
        shutil.rmtree(self.bundle / "layers", ignore_errors=True)


class Containers:
    def __init__(self, mounts, folder):
        self.mounts = mounts
        self.folder = folder
        self.top_cgroup = f"hostprof-test-{os.urandom(4).hex()}"
        self.made = []
        hide_real_state(mounts)

    def create(self, *command, files=None, host_folders=(), cgroup="docker/{id}", uid=0,
               environment=(), read_only=False):
        """files maps paths inside to the files to copy there; their libraries come along."""
        container = Container(self.mounts, self.folder)
        self.made.append(container)
        fill_image(container.image, files or {})
        container.mount_root()
        # A relative path keeps it within the limits of our own cgroup.
        cgroup = f"{self.top_cgroup}/{cgroup.format(id=container.id)}"
        spec = runtime_spec(container.root, command, cgroup, host_folders, uid, environment)
        spec["root"]["readonly"] = read_only
        (container.bundle / "config.json").write_text(json.dumps(spec))
        return container

    def remove_all(self):
        for container in self.made:
            container.remove()
        # runc leaves the cgroups above a container's own. In v2 it makes them beside ours.
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            if own := own_folder(line.split(":")[1].split(",")[0]):
                for parent in (own, own.parent, Path("/sys/fs/cgroup/unified")):
                    for folder, _, _ in os.walk(parent / self.top_cgroup, topdown=False):
                        os.rmdir(folder)
