"""What hostprof takes an interpreter for, against its own headers and its own word."""

import platform
import re
import shutil
import subprocess

import pytest

from harness.languages.python import (every_python, interpreter, python_command, python_frames,
                                      python_prefix, version_of)
from harness.paths import TREE
from harness.workloads import SOURCES

PRINT_RUNTIME = """
import ctypes, sys
start = ctypes.c_char.in_dll(ctypes.pythonapi, "_PyRuntime")
sys.stdout.buffer.write(ctypes.string_at(ctypes.addressof(start), 1024))
"""
SPIN = "import os\nwhile os.times()[0] < 0.2: sum(range(1000))"


def build_checker(python, folder, compiler, *flags):
    version = version_of(python)
    include = python_prefix(python) / "include"
    headers = next(include.glob("python{}.{}*/Python.h".format(*version))).parent
    subprocess.run([compiler, "-D_GNU_SOURCE", f"-I{TREE / 'src'}", "-isystem", headers, *flags,
                    SOURCES / "python/python_offsets.c", TREE / "src/runtime/cpython/layout.c",
                    "-o", folder / "check"], check=True)
    return folder / "check"


def assert_agree(*command, stdin=b""):
    rows = [line.split() for line in
            subprocess.check_output(command, input=stdin).decode().splitlines()]
    assert len(rows) > 20
    assert [row for row in rows if row[1] != row[2]] == []


@every_python
def test_offsets_agree_with_the_headers(tmp_path, python):
    checker = build_checker(python, tmp_path, "gcc")

    assert_agree(checker, "made-up")
    if version_of(python) >= (3, 13):
        assert_agree(checker,
                     stdin=subprocess.check_output([interpreter(python), "-c", PRINT_RUNTIME]))


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the native test covers arm64")
@every_python
def test_offsets_agree_with_the_headers_on_arm64(tmp_path, python):
    # Debian keeps a pyconfig.h for each architecture. Those of the two state the same sizes.
    (tmp_path / "aarch64-linux-gnu").symlink_to("/usr/include/x86_64-linux-gnu")
    checker = build_checker(python, tmp_path, "aarch64-linux-gnu-gcc", "-static", "-idirafter",
                            tmp_path, "-idirafter", "/usr/include")

    assert_agree("qemu-aarch64", checker, "made-up")


def assert_native_with_one_warning(hostprof, program, version):
    recording = hostprof.record("--", "sh", "-c", '"$0" -Sc "$1" && "$0" -Sc "$1"', program, SPIN)

    [warning] = recording.warnings
    assert re.search(rf"Python {re.escape(version)} \(/.*\) gets only native frames", warning)
    assert not recording.stacks.where(python_frames).total()
    assert recording.stacks.where(lambda stack: any("PyEval_EvalFrame" in name
                                                    for name in stack)).total() > 20
    assert {(entry["runtime"], entry["runtime_version"]) for entry in recording.summary["processes"]
            if entry["exe"] == str(program)} == {("python", version)}


def test_a_version_from_the_future(hostprof, tmp_path):
    program = tmp_path / "future"
    shutil.copy(interpreter(), program)
    listing = subprocess.check_output(
        ["objdump", "--dynamic-syms", "--section-headers", program], text=True)
    address, section = re.search(r"^(\w+) .* (\.\S+)\s.* Py_Version$", listing, re.M).groups()
    start, offset = re.search(rf" {re.escape(section)} +\w+ +(\w+) +\w+ +(\w+)", listing).groups()
    with open(program, "r+b") as file:
        file.seek(int(address, 16) - int(start, 16) + int(offset, 16))
        file.write(0x031000f0.to_bytes(4, "little"))

    assert_native_with_one_warning(hostprof, program, "3.16.0")


@pytest.mark.slow
@pytest.mark.parametrize("python", ["2.7", "3.8"])
def test_a_version_from_the_past(hostprof, python):
    program = (python_prefix(python) / "bin/python").resolve()
    printed = subprocess.check_output([program, "--version"], stderr=subprocess.STDOUT, text=True)

    assert_native_with_one_warning(hostprof, program, printed.split()[1])


@pytest.mark.parametrize("chosen", ["process", "thread", "parent"])
def test_a_running_interpreter_is_known_from_the_first_sample(hostprof, prepare, chosen):
    shell = ["sh", "-c", '"$@"; exit', "sh"] if chosen == "parent" else []
    workload = prepare(*shell, *python_command("shop", 600_000)).release()

    recording = hostprof.record("-t" if chosen == "thread" else "-p", workload.pid, "-F", 999,
                                "-d", "300ms")

    recording.stacks.holding("Py_RunMain").assert_all(python_frames, at_least=20)
