"""How many stacks are complete in ordinary programs, as Debian ships them. Run with -s for the
figures of the table in docs/languages/native.md."""

import os
import re
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness import debian
from harness.stacks import TRUNCATED
from harness.survey import PROGRAMS
from harness.waiting import wait_until
from harness.workloads import SOURCES

pytestmark = pytest.mark.slow

SECONDS = 6
LIBRARY_FOLDERS = ("lib/*-linux-gnu", "usr/lib", "usr/lib/*-linux-gnu",
                   *(f"usr/lib/*-linux-gnu/{name}"
                     for name in ("openblas-pthread", "blas", "lapack", "pulseaudio")))


def environment(program, folder):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    variables = {**os.environ, "WORK": SOURCES / "survey", "PORT": str(port), "HOME": folder}
    if program.packages:
        root = debian.unpacked(*program.packages)
        folders = [*root.glob("**/*bin"), *root.glob("usr/lib/firefox-esr"), os.environ["PATH"]]
        libraries = [path for pattern in LIBRARY_FOLDERS for path in root.glob(pattern)]
        variables |= {"ROOT": root, "PATH": ":".join(map(str, folders)),
                      "LD_LIBRARY_PATH": ":".join(map(str, libraries)),
                      "PYTHONPATH": root / "usr/lib/python3/dist-packages"}
    return variables


def is_listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture
def folder():
    """pytest's own folders are closed to other users."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as made:
        Path(made).chmod(0o777)
        yield Path(made)


@pytest.fixture(scope="module")
def surveyed():
    return {}


@pytest.mark.parametrize("program", PROGRAMS, ids=lambda program: program.name)
def test_program(folder, hostprof, children, surveyed, program):
    options = {"cwd": folder, "env": environment(program, folder), "stdout": subprocess.DEVNULL}
    subprocess.run(["sh", "-c", program.setup], check=True, **options)
    if program.server:
        children.start(["sh", "-c", f"exec {program.server}"], **options)
        wait_until(lambda: is_listening(int(options["env"]["PORT"])), f"{program.name} listens")

    run = hostprof.start("-d", SECONDS)
    load = children.start(["sh", "-c", f"while {program.load}; do :; done"], **options)
    recording = run.finish()

    assert load.poll() is None, "the load has failed"
    stacks = recording.stacks.where(lambda stack: re.match(program.comm, stack[0]))
    surveyed[program] = stacks = stacks.with_user_stack()
    assert stacks, recording.stacks
    print(f"\n| {program.kind} | {program.name} | {stacks.total():,} | "
          f"{100 - 100 * stacks.share(stacks.holding(TRUNCATED)):.2f}% |")
    stacks.assert_most(lambda stack: TRUNCATED not in stack, 0.99, at_least=300)


def test_all_together(surveyed):
    if len(surveyed) < len(PROGRAMS):
        pytest.skip("needs all the programs to have run")
    total = sum(stacks.total() for stacks in surveyed.values())
    truncated = sum(stacks.holding(TRUNCATED).total() for stacks in surveyed.values())

    print(f"\n| All | | {total:,} | {100 - 100 * truncated / total:.2f}% |")
    assert truncated <= total / 1000
