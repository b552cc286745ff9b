"""Debian's packages of any suite and architecture: unpacked into a cache, never installed."""

import fcntl
import os
import re
import subprocess
import tempfile
from pathlib import Path

CACHE = Path(os.environ.get("HOSTPROF_TEST_CACHE", "/var/cache/hostprof-tests")) / "guests"
PRIVATE_APT = Path(__file__).resolve().parent.parent / "setup/private-apt.sh"


class Unavailable(Exception):
    """This machine lacks, or cannot download, something that a guest needs."""


def private_apt(*command: str | Path) -> str:
    """Calls a function of tools/setup/private-apt.sh."""
    result = subprocess.run(["bash", "-c", 'source "$0"; "$@"', PRIVATE_APT, *command],
                            capture_output=True, text=True)
    if result.returncode:
        raise Unavailable(f"cannot fetch Debian's packages for a guest: {result.stderr.strip()}")
    return result.stdout


def newest(names: list[str], pattern: str) -> str:
    matching = [name for name in names if re.fullmatch(pattern, name)]
    if not matching:
        raise Unavailable(f"no package of Debian matches {pattern}")
    return max(matching, key=lambda name: [int(number) for number in re.findall(r"\d+", name)])


def unpacked(label: str, suites: tuple[str, ...], architecture: str, pattern: str) -> Path:
    """The files of the newest package whose name matches. Fetched once for each label."""
    folder = CACHE / f"{label}-{architecture}"
    if folder.exists():
        return folder
    CACHE.mkdir(parents=True, exist_ok=True)
    state = CACHE / "apt" / f"{suites[0]}-{architecture}"
    with open(CACHE / "lock", "w") as lock, tempfile.TemporaryDirectory(dir=CACHE) as scratch:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            private_apt("private_apt_init", state, architecture, *suites)
            names = private_apt("private_apt", state, "apt-cache", "pkgnames").split()
            files = Path(scratch, "files")
            private_apt("private_apt_unpack", state, files, newest(names, pattern))
            files.rename(folder)
    return folder
