"""Builds of Erlang/OTP, the programs of tests/workloads/erlang, and their frames."""

import functools
import hashlib
import re
import shutil
import subprocess
import uuid
from dataclasses import dataclass

import pytest
from guests.packages import Unavailable, unpacked

from harness import conda, debian
from harness.paths import BUILD
from harness.workloads import SOURCES

ERLANG_SOURCES = SOURCES / "erlang"
LIBRARIES = ("libstdc++6", "libgcc-s1", "libtinfo6", "zlib1g")
PROGRAMS = ("erlexec", "erl_child_setup", "inet_gethost")  # those that go with beam.smp
# One scheduler of each kind, which sleeps as soon as it is idle.
FLAGS = ("+S1", "+SDcpu1", "+SDio1", "+sbwt", "none", "+sbwtdcpu", "none", "+sbwtdio", "none")


def trixie(package):
    try:
        return unpacked(f"{package}-trixie", ("trixie",), "amd64", re.escape(package))
    except Unavailable as error:
        pytest.skip(str(error))


def erl(root, programs=None):
    """What the script `erl` does, without the place where it was meant to be installed."""
    programs = programs or next(root.glob("erts-*/bin"))
    return ["env", "HOME=/", f"ROOTDIR={root}", f"BINDIR={programs}", "EMU=beam", "PROGNAME=erl",
            f"{programs}/erlexec", *FLAGS, "-noshell", "-boot", f"{root}/bin/no_dot_erlang"]


@dataclass(frozen=True)
class Otp:
    source: str  # "debian", "trixie", or a release of conda-forge's

    def __str__(self):
        return self.source

    @property
    def root(self):
        if self.source == "debian":
            return debian.unpacked("erlang-base") / "usr/lib/erlang"
        if self.source == "trixie":
            return trixie("erlang-base") / "usr/lib/erlang"
        return conda.environment(f"erlang={self.source}") / "lib/erlang"

    @property
    def release(self):
        return next(self.root.glob("releases/*/OTP_VERSION")).parent.name

    def launcher(self, programs=None):
        """A node looks its own host up as it starts, so it gets no network."""
        if self.source != "trixie":
            return ["unshare", "--net", *erl(self.root, programs)]
        # It needs a later C library, which is mounted for it alone.
        folders = [trixie(name) / "usr/lib/x86_64-linux-gnu" for name in ("libc6", *LIBRARIES)]
        return ["unshare", "--net", "--mount", "sh", "-ec",
                'mount -t overlay overlay -o "lowerdir=$0:$1" "$1"; shift; exec "$@"',
                ":".join(map(str, folders)), "/usr/lib/x86_64-linux-gnu", *erl(self.root, programs)]

    def copy_programs(self, folder):
        """For a test that changes beam.smp. Gives that."""
        shutil.copytree(next(self.root.glob("erts-*/bin")), folder)
        return folder / "beam.smp"

    def command(self, name, *arguments, flags=(), programs=None):
        """Start it with prepare(*command)."""
        return [*self.launcher(programs), *flags, "-pa", compiled(self),
                "-run", "workload", "main", name, *arguments]


DEBIANS = Otp("debian")
every_otp = pytest.mark.parametrize("otp", [
    DEBIANS, *(pytest.param(Otp(source), marks=pytest.mark.slow)
               for source in ("26", "trixie", "28", "29"))], ids=str)


@functools.cache
def compiled(otp):
    """The folder with the workloads, as that release compiles them."""
    sources = sorted(ERLANG_SOURCES.glob("*.erl"))
    key = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:16]
    folder = BUILD / "workloads" / f"erlang-{otp}-{key}"
    if not folder.exists():
        unfinished = folder.with_suffix(f".{uuid.uuid4().hex}")
        unfinished.mkdir(parents=True)
        code = "[{ok, _} = compile:file(F, [report]) || F <- init:get_plain_arguments()], halt()."
        subprocess.run([*otp.launcher(), "-eval", code, "-extra", *sources], cwd=unfinished,
                       check=True)
        unfinished.rename(folder)
        owner = BUILD.stat()
        subprocess.run(["chown", "-R", f"{owner.st_uid}:{owner.st_gid}", folder], check=True)
    return folder


def elixir_flags():
    return ("-pa", debian.unpacked("elixir") / "usr/lib/elixir/lib/elixir/ebin")


def is_erlang(frame):
    return frame.endswith("_[erl]")


def functions(stack):
    """Without their files and marks."""
    return tuple(re.sub(r"( \([^ ]*\))?_\[erl\]$", "", frame)
                 for frame in stack if is_erlang(frame))


def running(stacks, function):
    return stacks.where(lambda stack: function in functions(stack))
