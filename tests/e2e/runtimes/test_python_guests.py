"""Python stacks on other kernels and on arm64, from Debian's interpreters in guests."""

import signal

import pytest

from harness.languages.python import OPTIONS, PYTHON_SOURCES
from harness.sandboxes.guest_roots import install
from harness.workloads import ENDLESS_MS
from runtimes.test_python import assert_interleaved

VERSIONS = {"bullseye": (3, 9), "bookworm": (3, 11), "trixie": (3, 13)}
MODULES = ("os.py", "encodings/__init__.py", "encodings/aliases.py", "encodings/utf_8.py",
           "encodings/latin_1.py", "lib-dynload/mmap.*.so", "codecs.py", "io.py", "abc.py")


def install_python(guest, suite):
    """Only the files that shop.py needs. Gives the command."""
    name = "python{}.{}".format(*VERSIONS[suite])
    command = install(guest, suite, f"/usr/bin/{name}",
                      (f"{name}-minimal", f"lib{name}-minimal", f"lib{name}-stdlib", "libexpat1",
                       "zlib1g"),
                      [f"usr/lib/{name}/{module}" for module in MODULES],
                      [PYTHON_SOURCES / "shop.py", PYTHON_SOURCES / "workload.py"])
    # The guest has no randomness to seed hashes with.
    return ["env", "PYTHONHASHSEED=0", *command, *OPTIONS]


@pytest.mark.parametrize("kernel, suite", [
    ("5.10-amd64", "bookworm"), ("5.10-arm64", "bookworm"),
    *(pytest.param(*case, marks=pytest.mark.slow) for case in [
        ("5.10-amd64", "trixie"), ("6.1-amd64", "bookworm"), ("6.12-amd64", "bookworm"),
        ("6.1-arm64", "bullseye"), ("6.12-arm64", "trixie")])])
def test_interleaved_order(shared_guest, kernel, suite):
    guest = shared_guest(kernel)
    workload = guest.prepare(*install_python(guest, suite), "/app/shop.py", ENDLESS_MS)

    run = guest.hostprof.start("-p", workload.pid)
    guest.let_work(workload.release().pid, 1.5)
    recording = run.stop()
    workload.process.send_signal(signal.SIGKILL)

    assert_interleaved(recording.stacks, VERSIONS[suite], at_least=12)
    assert not recording.warnings
