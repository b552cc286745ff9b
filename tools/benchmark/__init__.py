"""Measures hostprof beside other profilers. docs/reference/performance.md has the method."""

from pathlib import Path

TREE = Path(__file__).resolve().parents[2]
SOURCES = TREE / "tests/workloads"


class Failure(Exception):
    """Something could not be measured. The message says why."""
