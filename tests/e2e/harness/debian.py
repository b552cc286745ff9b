"""The distribution's packages that must not be installed, since that would start a service or
rebuild the initramfs. They are unpacked into the cache, and none of their scripts runs."""

import platform
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from harness.host import lacks
from harness.paths import CACHE

# Debian 13 has promtool apart from Prometheus, and OpenResty's fork as its only LuaJIT.
IS_BEFORE_13 = platform.freedesktop_os_release().get("VERSION_CODENAME") in ("bookworm", "noble")


def dependencies(*packages):
    if not shutil.which("apt-cache"):
        lacks(f"needs apt, to download {' '.join(packages)}")
    result = subprocess.run(["env", "LC_ALL=C", "apt-cache", "depends", "--important", *packages],
                            capture_output=True, text=True)
    if result.returncode:
        lacks(f"apt does not know {' '.join(packages)}; try apt-get update")
    return set(re.findall(r"Depends: ([a-z]\S+)", result.stdout))


def is_installed(package):
    query = ["dpkg-query", "-W", "-f", "${db:Status-Status}\n", package]
    return "installed" in subprocess.run(query, capture_output=True, text=True).stdout.split()


def missing_libraries(*packages):
    """Those that they need, and that those need in turn."""
    missing = set()
    while packages := {name for name in dependencies(*packages) - missing
                       if name.startswith("lib") and not is_installed(name)}:
        missing |= packages
    return missing


def unpacked(*packages):
    """The folder with their files, and those of the libraries that they lack. Made once."""
    folder = CACHE / "debian" / "+".join(packages).replace("=", "_")
    if not (folder / "complete").exists():
        libraries = missing_libraries(*packages)
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory() as downloads:
            result = subprocess.run(["apt-get", "download", "-q", *packages, *libraries],
                                    cwd=downloads, capture_output=True, text=True)
            if result.returncode:
                lacks(f"cannot download {' '.join(packages)}; try apt-get update: {result.stderr}")
            for archive in Path(downloads).glob("*.deb"):
                subprocess.run(["dpkg-deb", "--extract", archive, folder], check=True)
        (folder / "complete").touch()
    return folder


def program(folder, name):
    """The command that runs a program of an unpacked folder."""
    path = next(path for path in folder.glob(f"**/*bin/{name}") if path.is_file())
    libraries = ":".join(map(str, folder.glob("**/lib/*-linux-gnu")))
    return ["env", f"LD_LIBRARY_PATH={libraries}", path]


def promtool():
    return program(unpacked("prometheus" if IS_BEFORE_13 else "promtool"), "promtool")
