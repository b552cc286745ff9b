"""Node, Ruby and PHP: their builds, the programs of tests/workloads, and their frames."""

import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

from harness import conda, debian
from harness.stacks import TRUNCATED, UNKNOWN
from harness.workloads import SOURCES

INSTALLED = "installed"
DEBIANS = "debian"  # stripped, in libnode; where another Node is installed, it is unpacked
PHP_JIT = ("-dopcache.enable_cli=1", "-dopcache.file_update_protection=0",
           "-dopcache.jit_buffer_size=32M")


@dataclass(frozen=True)
class Language:
    runtime: str  # as the summary has it; also its program, and its folder of workloads
    package: str  # of conda-forge
    extension: str  # also the mark of its frames
    version_code: tuple[str, ...]
    # The frames of its chain workload: the outer ones, and those that C calls back.
    outer: tuple[str, ...]
    callback: tuple[str, ...]
    heavy: str
    light: str


NODE = Language("node", "nodejs", "js", ("-p", "process.versions.node"),
                ("Cart.serve", "Cart.total"), ("Cart.toJSON",), "Cart.heavy", "Cart.light")
RUBY = Language("ruby", "ruby", "rb", ("-e", "print RUBY_VERSION"),
                ("<main>", "Cart.serve", "Cart#total", "Enumerable#sort_by", "Array#each"),
                ("block in Cart#total",), "Cart#heavy", "Cart#light")
PHP = Language("php", "php", "php", ("-r", "echo PHP_VERSION;"),
               ("{main}", "Cart::serve", "Cart::total", "array_map"), ("Cart::{closure:14}",),
               "Cart::heavy", "Cart::light")


@dataclass(frozen=True)
class Build:
    language: Language
    source: str = INSTALLED  # or a version of conda-forge's
    flags: tuple[str, ...] = ()
    variant: str = ""

    def __str__(self):
        return "-".join(filter(None, (self.language.runtime, self.source, self.variant)))

    @property
    def program(self):
        if self.source in (INSTALLED, DEBIANS):
            return Path(shutil.which(self.language.runtime)).resolve()
        return conda.environment(f"{self.language.package}={self.source}") / "bin" / (
            self.language.runtime)

    def launcher(self):
        if self.source == DEBIANS:
            return debians_node()
        # conda-forge's builds have opcache beside them, but do not load it.
        modules = self.program.parent.parent.glob("lib/php/extensions/*/opcache.so")
        return [self.program, *(f"-dzend_extension={path}" for path in modules if self.flags)]

    def version(self):
        command = [*self.launcher(), *self.language.version_code]
        return subprocess.check_output(command, text=True).strip()

    def script(self, name):
        return SOURCES / self.language.runtime / f"{name}.{self.language.extension}"

    def command(self, name, *arguments, flags=()):
        """Start it with prepare(*command)."""
        return [*self.launcher(), *self.flags, *flags, self.script(name), *arguments]


def debians_node():
    """It takes some of its own modules from /usr/share, where they are mounted for it alone."""
    listing = subprocess.check_output(["apt-cache", "madison", "nodejs"], text=True)
    versions = re.findall(r"\| *(\S+dfsg\S+) \|", listing)
    if not versions:
        pytest.skip("apt does not offer the distribution's own Node")
    package = f"nodejs={versions[0]}"
    [library] = [name for name in debian.dependencies(package) if name.startswith("libnode")]
    modules = sorted(name for name in debian.dependencies(library) if name.startswith("node-"))
    folder = debian.unpacked(package, library, *modules)
    return ["unshare", "--mount", "sh", "-ec",
            'mount -t overlay overlay -o "lowerdir=$0:/usr/share" /usr/share; exec "$@"',
            folder / "usr/share", *debian.program(folder, "node")]


def jit(source, mode):
    return Build(PHP, source, (*PHP_JIT, f"-dopcache.jit={mode}"), f"{mode}_jit")


def yjit(source):
    return Build(RUBY, source, ("--yjit", "--yjit-call-threshold=1"), "yjit")


USUAL = [Build(NODE), Build(RUBY), Build(PHP)]
BUILDS = [
    *USUAL, Build(NODE, DEBIANS), jit(INSTALLED, "tracing"), jit(INSTALLED, "function"),
    Build(PHP, flags=(*PHP_JIT, "-dopcache.jit=off"), variant="opcache"),
    *(Build(NODE, version) for version in ("18", "20", "22", "24", "25", "26")),
    *(Build(RUBY, version) for version in ("3.1", "3.2", "3.3", "3.4", "4.0")),
    *map(yjit, ("3.3", "3.4", "4.0")),
    *(Build(PHP, version) for version in ("7.4", "8.0", "8.1", "8.5")), jit("8.5", "tracing")]


def builds_of(*languages, quick=(INSTALLED,)):
    return pytest.mark.parametrize("build", [
        pytest.param(build, id=str(build),
                     marks=[] if build.source in quick else [pytest.mark.slow])
        for build in BUILDS if build.language in languages])


every_build = builds_of(NODE, RUBY, PHP)
usual_builds = pytest.mark.parametrize("build", USUAL, ids=str)


def is_script(frame):
    return frame.endswith(("_[js]", "_[rb]", "_[php]", "_[i]"))


def script_frames(stack):
    return tuple(filter(is_script, stack))


def function_of(frame):
    return re.sub(r"( \([^ ]*\))?_\[\w+\]$", "", frame)


def functions(stack):
    """Without their files and marks."""
    return tuple(map(function_of, script_frames(stack)))


def running(stacks, function):
    return stacks.where(lambda stack: function in functions(stack))


def is_whole(stack):
    return TRUNCATED not in stack and not any(UNKNOWN in frame for frame in stack)
