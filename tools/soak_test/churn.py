"""The load: binaries, containers, classes and code objects, none of which is seen twice.

Each has a number, which is in the name of its function and in that of its process or container.
So a profile shows whether a name came from the right file.
"""

import itertools
import json
import os
import shutil
import subprocess
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from soak_test.chores import Chores
from soak_test.runtimes import PROGRAMS, RUNTIMES

BUNDLES = Path("/run/containerd/io.containerd.runtime.v2.task/k8s.io")
BUILD_ID = bytes(range(20))
# So that the agent's cache of closed files fills within minutes.
SPARE_SYMBOLS = 2000
PATIENCE_S = 120


def run(*command: str | Path, stdin: str = "") -> None:
    subprocess.run(command, input=stdin, text=True, check=True, timeout=PATIENCE_S)


def build_native(folder: Path) -> bytes:
    spares = "".join(f".type spare_{i:040}, %function\nspare_{i:040}: nop\n.size spare_{i:040}, 1\n"
                     for i in range(SPARE_SYMBOLS))
    run("cc", "-O1", f"-Wl,--build-id=0x{BUILD_ID.hex()},-z,noexecstack", "-o", folder / "native",
        PROGRAMS / "native.c", "-x", "assembler", "-", stdin=spares)
    return (folder / "native").read_bytes()


def runtime_spec(container_id: str, number: str) -> object:
    """As containerd writes it for a pod."""
    notes = {"container-type": "container", "container-name": f"soak-{number}",
             "sandbox-name": f"pod-{number}", "sandbox-namespace": "soak"}
    binds = [{"destination": folder, "source": folder, "options": ["rbind", "ro"]}
             for folder in ("/usr", "/lib", "/lib64") if os.path.exists(folder)]
    return {
        "ociVersion": "1.0.2",
        "root": {"path": "root"},
        "process": {"args": [f"/boxed-{number}", "30"], "cwd": "/", "user": {"uid": 0, "gid": 0}},
        "mounts": [{"destination": "/proc", "type": "proc", "source": "proc"},
                   {"destination": "/dev", "type": "tmpfs", "source": "tmpfs"}, *binds],
        "annotations": {f"io.kubernetes.cri.{key}": text for key, text in notes.items()},
        # A relative path keeps it within the limits of our own cgroup.
        "linux": {"cgroupsPath": container_id,
                  "namespaces": [{"type": kind} for kind in ("pid", "mount", "ipc", "uts")]},
    }


class Churn:
    """It covers /run, so it needs a mount namespace of its own."""

    def __init__(self, folder: Path, programs: Mapping[str, Path]) -> None:
        self.folder = folder
        self.numbers = itertools.count(1)
        folder.mkdir()
        self.template = build_native(folder)
        self.commands = {name: RUNTIMES[name].prepare(program, folder)
                         for name, program in programs.items()}
        run("mount", "-t", "tmpfs", "tmpfs", "/run")
        self.residents = {
            name: subprocess.Popen([self.link(name, f"lasting-{name}"), *command[1:]],
                                   stdin=subprocess.PIPE, text=True)
            for name, command in self.commands.items()}

    def start(self, chores: Chores) -> None:
        chores.repeat("binaries", 0.25, self.run_binary)
        chores.repeat("containers", 4, self.run_container)
        for name in self.commands:
            chores.repeat(f"brief {name}", RUNTIMES[name].brief_period_s,
                          partial(self.run_briefly, name))
            chores.repeat(f"loads in lasting {name}", RUNTIMES[name].fed_period_s,
                          partial(self.feed, name))

    def next_number(self) -> str:
        return f"{next(self.numbers):08}"

    def link(self, runtime: str, name: str) -> Path:
        """A process gets its name from the link that it was started by."""
        (self.folder / name).symlink_to(self.commands[runtime][0])
        return self.folder / name

    def write_binary(self, path: Path, number: str) -> None:
        content = self.template.replace(b"native_00000000", f"native_{number}".encode())
        # Not from here: a child that another thread forks would hold it open, and so busy.
        subprocess.run(["install", "/dev/stdin", path], check=True,
                       input=content.replace(BUILD_ID, os.urandom(len(BUILD_ID))))

    def run_binary(self, turn: int) -> None:
        number = self.next_number()
        path = self.folder / f"native-{number}"
        self.write_binary(path, number)
        run(path, "0" if turn % 2 else "10")
        path.unlink()

    def run_container(self, turn: int) -> None:
        number, container_id = self.next_number(), os.urandom(32).hex()
        bundle = BUNDLES / container_id
        for name in ("image", "upper", "work", "root"):
            (bundle / name).mkdir(parents=True)
        self.write_binary(bundle / f"image/boxed-{number}", number)
        (bundle / "config.json").write_text(json.dumps(runtime_spec(container_id, number)))
        run("mount", "-t", "overlay", "overlay", bundle / "root", "-o",
            f"lowerdir={bundle}/image,upperdir={bundle}/upper,workdir={bundle}/work")
        run("runc", "run", "--no-new-keyring", "--bundle", bundle, container_id)
        run("umount", "--lazy", bundle / "root")
        shutil.rmtree(bundle)

    def run_briefly(self, runtime: str, turn: int) -> None:
        number = self.next_number()
        program = self.link(runtime, f"{runtime}-{number}")
        run(program, *self.commands[runtime][1:], stdin=f"{number} {RUNTIMES[runtime].brief_ms}\n")
        program.unlink()

    def feed(self, runtime: str, turn: int) -> None:
        print(self.next_number(), RUNTIMES[runtime].fed_ms, file=self.residents[runtime].stdin,
              flush=True)
