"""The CPython interpreters, the programs of tests/workloads/python, and their frames."""

import functools
import re
import subprocess
from pathlib import Path

import pytest

from harness import conda
from harness.stacks import TRUNCATED, UNKNOWN
from harness.workloads import SOURCES

PYTHON_SOURCES = SOURCES / "python"
DISTRIBUTION = "distribution"
# A final t stands for a free-threaded build.
OTHER_PYTHONS = ("3.9", "3.10", "3.11", "3.12", "3.13", "3.14", "3.15", "3.13t", "3.14t")
# No packages of the machine's, and no compiled files left in the tree.
OPTIONS = ("-S", "-B")
EVAL_LOOP = re.compile(r"_PyEval_EvalFrameDefault|_TAIL_CALL_")

every_python = pytest.mark.parametrize(
    "python", [DISTRIBUTION, *(pytest.param(python, marks=pytest.mark.slow)
                               for python in OTHER_PYTHONS)])


def python_prefix(python=DISTRIBUTION):
    """The folder with the interpreter's bin, lib and include."""
    if python == DISTRIBUTION:
        return Path("/usr")
    return conda.environment(
        f"python-freethreading={python[:-1]}" if python.endswith("t") else f"python={python}")


def interpreter(python=DISTRIBUTION):
    return (python_prefix(python) / "bin/python3").resolve()


@functools.cache
def version_of(python=DISTRIBUTION):
    """Such as (3, 11, 2), from the interpreter itself."""
    printed = subprocess.check_output([interpreter(python), "--version"], text=True)
    return tuple(map(int, re.findall(r"\d+", printed)[:3]))


def libpython(python=DISTRIBUTION):
    prefix = python_prefix(python)
    name = "libpython{}.{}*.so.1.0".format(*version_of(python))
    found = [*prefix.glob(f"lib/{name}"), *prefix.glob(f"lib/*-linux-gnu/{name}")]
    if not found:
        pytest.skip(f"this build of Python {python} has no libpython")
    return found[0]


def script(name):
    return [*OPTIONS, PYTHON_SOURCES / f"{name}.py"]


def python_command(name, *arguments, python=DISTRIBUTION):
    """Start it with prepare(*command)."""
    return [interpreter(python), *script(name), *arguments]


def frame(function, file, version=(3, 11)):
    """Before 3.11, a code object does not know its class."""
    return f"{function if version >= (3, 11) else function.rpartition('.')[2]} ({file})_[p]"


def is_python(name):
    return name.endswith("_[p]")


def python_frames(stack):
    return tuple(filter(is_python, stack))


def functions(stack):
    """The Python functions of a stack, without their files and marks."""
    return tuple(name.partition(" (")[0] for name in python_frames(stack))


def running(stacks, function):
    return stacks.where(lambda stack: function in functions(stack))


def is_whole(stack):
    """No frame is missing, and each Python frame has a name."""
    return TRUNCATED not in stack and bool(python_frames(stack)) and not any(
        UNKNOWN in name for name in stack)


def shows_eval_loop(stack):
    return any(map(EVAL_LOOP.match, stack))
