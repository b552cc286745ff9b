"""Builds the programs of tests/workloads, and starts them."""

import functools
import hashlib
import os
import re
import subprocess
import uuid

from harness.paths import BUILD, TREE
from harness.waiting import PATIENCE_S

SOURCES = TREE / "tests/workloads"

# Without frame pointers, whatever the distribution's default; and every call keeps its caller.
FLAGS = ("-O2", "-D_GNU_SOURCE", "-pthread", "-fomit-frame-pointer", "-fno-optimize-sibling-calls",
         "-fno-reorder-blocks-and-partition", "-fno-stack-clash-protection", "-fcf-protection=none")
FRAME_POINTERS = ("-fno-omit-frame-pointer", "-mno-omit-leaf-frame-pointer", "-fno-shrink-wrap")

# As a workload's MS: until the test ends it.
ENDLESS_MS = 600_000


def source_of(name):
    [path] = [*SOURCES.glob(f"*/{name}.c"), *SOURCES.glob(f"*/{name}.cc")]
    return path


@functools.cache
def build(source, *flags, compiler="gcc", name=None):
    """The program's path. Its file name, and so its comm, is name, or else source."""
    inputs = [source_of(source), *sorted(SOURCES.glob("*.h"))]
    command = [compiler, *FLAGS, *flags, inputs[0]]
    key = hashlib.sha256(repr([command, [path.read_bytes() for path in inputs]]).encode())
    program = BUILD / "workloads" / key.hexdigest()[:16] / (name or source)
    if not program.exists():
        program.parent.mkdir(parents=True, exist_ok=True)
        unfinished = program.with_suffix(f".{uuid.uuid4().hex}")  # Two runs may build it at once.
        subprocess.run([*command, "-o", unfinished], check=True)
        unfinished.rename(program)
        # After sudo, the owner of the build must still be able to remove it.
        owner = BUILD.stat()
        if os.geteuid() == 0:
            for path in (program, *program.parents[:2]):
                os.chown(path, owner.st_uid, owner.st_gid)
    return program


def twin(name, *flags, source="spin", compiler="gcc"):
    """Twins have the same size and addresses, but call their function `inner` by their name."""
    assert len(name) == len("inner")
    # The linker's own build id leaves the symbols out, so it would be the same for all.
    own_id = f"-Wl,--build-id=0x{name.encode().hex() * 4}"
    return build(source, "-no-pie", f"-Dinner={name}", own_id, *flags, compiler=compiler)


def build_id(program):
    notes = subprocess.check_output(["readelf", "--notes", program], text=True)
    return re.search(r"Build ID: (\w+)", notes)[1]


class Workload:
    """A workload that is loaded and ready, and does nothing until it is released."""

    def __init__(self, children, command):
        self.process = children.start(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                                      text=True)
        self.pid = self.process.pid
        assert self.process.stdout.readline() == "ready\n"

    def release(self):
        self.process.stdin.close()
        return self

    def wait(self):
        """Returns the rest of its output."""
        self.process.wait(PATIENCE_S)
        return self.process.stdout.read()
