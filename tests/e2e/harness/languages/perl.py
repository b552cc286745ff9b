"""Perl: its builds, the programs of tests/workloads/perl, and its frames."""

import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest
from guests.packages import Unavailable, unpacked

from harness import conda
from harness.host import lacks
from harness.workloads import SOURCES

SUITES = ("bullseye", "trixie", "sid")
PACKAGES = {"perl-base": "perl-base", "libperl": r"libperl5\.\d+",
            "perl-modules": r"perl-modules-5\.\d+", "libc6": "libc6", "libcrypt1": "libcrypt1"}


def script(name):
    return SOURCES / "perl" / f"{name}.pl"


def folders_of(suite):
    architecture = subprocess.check_output(["dpkg", "--print-architecture"], text=True).strip()
    try:
        return [unpacked(f"{label}-{suite}", (suite,), architecture, pattern)
                for label, pattern in PACKAGES.items()]
    except Unavailable as error:
        lacks(str(error))


@dataclass(frozen=True)
class Perl:
    source: str = "installed"  # or a suite of Debian's, or a version of conda-forge's

    def launcher(self):
        if self.source == "installed":
            return ["/usr/bin/perl"]
        if self.source not in SUITES:
            return [conda.environment(f"perl={self.source}") / "bin/perl"]
        # It needs its suite's C library, which is mounted for it alone.
        layers = ":".join(str(folder / "usr") for folder in folders_of(self.source))
        return ["unshare", "--mount", "sh", "-ec",
                'mount -t overlay overlay -o "lowerdir=$0:/usr" /usr; exec /usr/bin/perl "$@"',
                layers]

    def output(self, code):
        return subprocess.check_output([*self.launcher(), "-MConfig", "-e", code], text=True)

    def version(self):
        return self.output('printf "%vd", $^V')

    def headers(self):
        if self.source in SUITES:
            return next(path for folder in folders_of(self.source)
                        for path in folder.glob("**/CORE/perl.h")).parent
        return Path(self.output('print "$Config{archlibexp}/CORE"'))

    def command(self, name, *arguments):
        """Start it with prepare(*command)."""
        return [*self.launcher(), script(name), *arguments]


every_perl = pytest.mark.parametrize("perl", [
    pytest.param(Perl(), id="installed"),
    *(pytest.param(Perl(source), id=source, marks=pytest.mark.slow)
      for source in (*SUITES, "5.32", "5.44"))])


def is_perl(frame):
    return frame.endswith("_[pl]")


def sub_of(frame):
    return re.sub(r"( \(.*\))?_\[pl\]$", "", frame)


def subs(stack):
    """Its Perl frames, without their files and marks."""
    return tuple(sub_of(frame) for frame in stack if is_perl(frame))


def running(stacks, sub):
    return stacks.where(lambda stack: sub in subs(stack))


def natives_after(stack, sub):
    """The frames between that sub and the next."""
    after = stack[[sub_of(frame) for frame in stack].index(sub) + 1:]
    return after[:next((at for at, frame in enumerate(after) if is_perl(frame)), None)]


def line_of(name, text):
    lines = script(name).read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if text in line)
