"""LuaJIT: its builds, the programs of tests/workloads/lua, and their frames."""

import platform
import subprocess
from dataclasses import dataclass

import pytest
from guests.packages import Unavailable, unpacked

from harness import conda, debian
from harness.host import lacks
from harness.languages.scripts import function_of, is_whole
from harness.stacks import has_run
from harness.workloads import SOURCES

DEBIANS, OPENRESTYS, TRIXIES = "debian", "debian-openresty", "trixie"
OPENRESTYS_PACKAGE = "luajit2" if debian.IS_BEFORE_13 else "luajit"
OUTER = ("{main}", "Cart.serve", "Cart:total", "string.gsub", "{function:23}")


def script(name):
    return SOURCES / "lua" / f"{name}.lua"


def openrestys_library():
    return next(debian.unpacked(f"lib{OPENRESTYS_PACKAGE}-5.1-2").glob("**/libluajit-5.1.so.2"))


def trixies_luajit():
    """It needs its own C library and loader, which are mounted for it alone."""
    architecture = {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()]
    try:
        program, libc = [unpacked(f"{package}-trixie", ("trixie",), architecture, package)
                         for package in ("luajit", "libc6")]
    except Unavailable as error:
        lacks(str(error))
    return ["unshare", "--mount", "sh", "-ec",
            'mount -t overlay overlay -o "lowerdir=$0$1:$1" "$1"; shift; exec "$@"',
            libc, f"/usr/lib/{platform.machine()}-linux-gnu", program / "usr/bin/luajit"]


@dataclass(frozen=True)
class Build:
    source: str = DEBIANS  # or a package of conda-forge's
    has_jit: bool = True

    def __str__(self):
        return f"{self.source}-{'jit' if self.has_jit else 'interpreter'}"

    def launcher(self):
        """Debian's two packages exclude one another, so neither is installed."""
        if self.source == TRIXIES:
            return trixies_luajit()
        if self.source in (DEBIANS, OPENRESTYS):
            return [debian.unpacked("luajit" if self.source == DEBIANS else OPENRESTYS_PACKAGE)
                    / "usr/bin/luajit"]
        return [conda.environment(f"{self.source}=2.1") / "bin/luajit"]

    def version(self):
        return subprocess.check_output([*self.launcher(), "-v"], text=True).split()[1]

    def command(self, name, *arguments):
        """Start it with prepare(*command)."""
        return [*self.launcher(), "-jon" if self.has_jit else "-joff", script(name), *arguments]


def every_build(*usual):
    """The others are slow."""
    builds = [Build(source, has_jit) for has_jit in (True, False)
              for source in (DEBIANS, OPENRESTYS, TRIXIES, "luajit", "luajit-openresty")]
    return pytest.mark.parametrize("build", [
        pytest.param(build, id=str(build), marks=[] if build in usual else [pytest.mark.slow])
        for build in builds])


COMPILED, INTERPRETED = Build(), Build(has_jit=False)


def lua_frames(stack):
    return tuple(frame for frame in stack if frame.endswith("_[lua]"))


def functions(stack):
    """Without their files and marks."""
    return tuple(map(function_of, lua_frames(stack)))


def running(stacks, function):
    return stacks.where(lambda stack: function in functions(stack))


def has_chain(stack):
    """From native code through the outer frames and C, to heavy or light."""
    names = tuple(map(function_of, stack))
    return (is_whole(stack) and not lua_frames(stack[:2])
            and any(has_run(functions(stack), (*OUTER, leaf)) for leaf in ("heavy", "light"))
            and names.index(OUTER[-1]) > names.index(OUTER[-2]) + 1)
