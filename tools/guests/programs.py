"""What a program needs in a guest, whatever its architecture."""

import functools
import platform
import re
import subprocess
from pathlib import Path

COMPILERS = {"amd64": "x86_64-linux-gnu-gcc", "arm64": "aarch64-linux-gnu-gcc"}
CROSS_FOLDERS = {"amd64": "x86_64", "arm64": "arm64"}
NATIVE = {"x86_64": "amd64", "aarch64": "arm64"}.get(platform.machine())


def hostprof_for(architecture: str, build: Path) -> Path:
    folder = build if architecture == NATIVE else build / CROSS_FOLDERS[architecture]
    return folder / "hostprof"


@functools.cache
def find_library(name: str, architecture: str) -> Path:
    command = [COMPILERS[architecture], f"-print-file-name={name}"]
    return Path(subprocess.check_output(command, text=True).strip()).resolve()


def libraries_of(program: Path, architecture: str) -> dict[str, Path]:
    """By their paths in the guest. They are the ones that the compiler links with."""
    headers = subprocess.run(["env", "LC_ALL=C", "readelf", "--segments", "--dynamic", program],
                             capture_output=True, text=True).stdout
    found = {path: find_library(Path(path).name, architecture)
             for path in re.findall(r"interpreter: (\S+)\]", headers)}
    for name in re.findall(r"Shared library: \[(\S+)\]", headers):
        library = find_library(name, architecture)
        found |= {f"/lib/{name}": library, **libraries_of(library, architecture)}
    return found
