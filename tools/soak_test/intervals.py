"""Notes what each of the agent's files holds, before --keep removes it."""

import re
from collections import Counter, deque
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from soak_test.pprof import Profile, Sample
from soak_test.runtimes import RUNTIMES

PROCESS = re.compile(r"([a-z]+)-(\d{8})|lasting-[a-z]+")
FUNCTION = re.compile(r"soak_[a-z]+_(\d{8})")
# Its launcher execs it, so it has its own name, and its brief processes count as the lasting one.
BEAM = {"beam.smp": "lasting-erlang"}


def kinds_of(runtimes: Collection[str]) -> tuple[str, ...]:
    return ("native", "boxed", *(name for name in runtimes if name != "erlang"),
            *(f"lasting-{name}" for name in runtimes))


KINDS = kinds_of(RUNTIMES)


@dataclass
class Interval:
    start_ns: int
    duration_ns: int
    account: Counter[str]
    total: int
    # By kind of load, the numbers that were seen with all their names.
    named: dict[str, set[str]] = field(default_factory=lambda: {kind: set() for kind in KINDS})
    misnamed: list[str] = field(default_factory=list)

    def note(self, sample: Sample) -> None:
        name = sample.labels.get("process.executable.name", "")
        process = PROCESS.fullmatch(BEAM.get(name, name))
        if not process or (process[1] or process[0]) not in KINDS:
            return
        kind, own = process[1] or process[0], process[2]
        numbers = set(FUNCTION.findall(" ".join(sample.functions)))
        container = sample.labels.get("k8s.container.name")
        right_container = f"soak-{own}" if kind == "boxed" else None
        if len(numbers | ({own} if own else set())) > 1 or container not in (None, right_container):
            self.misnamed.append(f"{process[0]} has {sorted(numbers)} in container {container}")
        elif container == right_container:
            self.named[kind] |= numbers


class Intervals:
    """Fetching is quick, and apart from reading, which on a busy machine would miss files."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.fetched: set[Path] = set()
        self.unread: deque[bytes] = deque()
        self.all: list[Interval] = []

    def files(self) -> list[Path]:
        return sorted(self.folder.glob("hostprof-*.pb.gz"))

    def fetch_new(self, turn: int = 0) -> None:
        for path in self.files():
            if path not in self.fetched:
                self.unread.append(path.read_bytes())
                self.fetched.add(path)

    def read_fetched(self, turn: int = 0) -> None:
        while self.unread:
            profile = Profile(self.unread.popleft())
            interval = Interval(profile.start_ns, profile.duration_ns, Counter(profile.account),
                                profile.total())
            for sample in profile.samples():
                interval.note(sample)
            self.all.append(interval)
