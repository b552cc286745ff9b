"""What is to be measured, and how the profilers take turns at it."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from subprocess import CalledProcessError

from benchmark import Failure
from benchmark.profilers import SPECIALISTS, Profiler
from benchmark.results import Figures, Results

SETTLE_S = 0.15


@dataclass
class Plan:
    """Where rounds, seconds or pairs is None, each measurement has its own default."""
    profilers: list[Profiler]
    workloads: list[str]
    rounds: int | None
    seconds: float | None
    pairs: int | None
    folder: Path

    def named(self, *names: str) -> list[Profiler]:
        return [profiler for profiler in self.profilers if profiler.name in names]

    def general(self) -> list[Profiler]:
        return [profiler for profiler in self.profilers if profiler.name not in SPECIALISTS]


@contextmanager
def noting_failure(results: Results, what: str) -> Iterator[None]:
    """One failure does not cost the rest of a long run."""
    try:
        yield
    except (Failure, OSError, CalledProcessError) as failure:
        results.failures.append(f"{what}: {failure}")
        print(f"bench: {results.failures[-1]}", file=sys.stderr)


def take_turns(results: Results, measurement: str, case: str, rivals: list[Profiler],
               rounds: range, measure: Callable[[Profiler, int], Figures]) -> None:
    began = time.monotonic()
    for number in rounds if rivals else []:
        first = number % len(rivals)
        for profiler in rivals[first:] + rivals[:first]:
            with noting_failure(results, f"{measurement}, {case}, {profiler.name}"):
                results.add(measurement, case, profiler.name, number, measure(profiler, number))
    print(f"bench: {measurement}, {case}: took {time.monotonic() - began:.0f} s", file=sys.stderr)
