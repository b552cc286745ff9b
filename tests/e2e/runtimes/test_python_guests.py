"""Python stacks on other kernels and on arm64, from Debian's interpreters in guests."""

import re
import signal
import subprocess

import pytest
from guests.packages import Unavailable, unpacked

from harness.host import lacks
from harness.languages.python import OPTIONS, PYTHON_SOURCES
from harness.workloads import ENDLESS_MS
from runtimes.test_python import assert_interleaved

VERSIONS = {"bullseye": (3, 9), "bookworm": (3, 11), "trixie": (3, 13)}
MODULES = ("os.py", "encodings/__init__.py", "encodings/aliases.py", "encodings/utf_8.py",
           "encodings/latin_1.py", "lib-dynload/mmap.*.so", "codecs.py", "io.py", "abc.py")


def needed_by(program):
    headers = subprocess.check_output(["env", "LC_ALL=C", "readelf", "-ld", program], text=True)
    return re.findall(r"(?:interpreter: |Shared library: \[)(\S+)\]", headers)


def install_python(guest, suite):
    """Only the files that shop.py needs, in a root of their own. Gives the command."""
    name = "python{}.{}".format(*VERSIONS[suite])
    try:
        folders = [unpacked(f"{package}-{suite}", (suite,), guest.architecture, package)
                   for package in (f"{name}-minimal", f"lib{name}-minimal", f"lib{name}-stdlib",
                                   "libc6", "libexpat1", "zlib1g")]
    except Unavailable as error:
        lacks(str(error))

    def find(pattern):
        return [(folder, path) for folder in folders for path in folder.glob(pattern)]

    files = {f"/{path.relative_to(folder)}": path
             for pattern in (f"usr/bin/{name}", *(f"usr/lib/{name}/{module}" for module in MODULES))
             for folder, path in find(pattern)}
    for needed in needed_by(files[f"/usr/bin/{name}"]):
        _, library = find(f"**/*-linux-gnu/{needed.rpartition('/')[2]}")[0]
        files[needed if "/" in needed else f"/lib/{needed}"] = library
    files |= {f"/app/{file}": PYTHON_SOURCES / file for file in ("shop.py", "workload.py")}
    for inside, file in files.items():
        guest.machine.write(f"/tmp/{suite}{inside}", file.read_bytes(), 0o755)
    # The guest has no randomness to seed hashes with.
    return ["env", "PYTHONHASHSEED=0", "chroot", f"/tmp/{suite}", f"/usr/bin/{name}", *OPTIONS]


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
