"""A program of Debian's in a guest, in a root of its own that has only what it needs."""

import re
import subprocess

from guests.packages import Unavailable, unpacked

from harness.host import lacks


def needed_by(program):
    headers = subprocess.check_output(["env", "LC_ALL=C", "readelf", "-ld", program], text=True)
    return re.findall(r"(?:interpreter: |Shared library: \[)(\S+)\]", headers)


def install(guest, suite, program, packages, patterns=(), app_files=()):
    """The program, its libraries and what the patterns match come from the packages, and app_files
    go to /app. Gives the command that runs it."""
    try:
        folders = [unpacked(f"{package}-{suite}", (suite,), guest.architecture, re.escape(package))
                   for package in (*packages, "libc6")]
    except Unavailable as error:
        lacks(str(error))

    def find(pattern):
        return {f"/{path.relative_to(folder)}": path
                for folder in folders for path in folder.glob(pattern) if path.is_file()}

    files = find(program[1:])
    programs = [files[program]]
    for needed in (name for path in programs for name in needed_by(path)):
        inside = needed if "/" in needed else f"/lib/{needed}"
        if inside not in files:
            files[inside], *_ = find(f"**/*-linux-gnu/{needed.rpartition('/')[2]}").values()
            programs.append(files[inside])
    for pattern in patterns:
        files |= find(pattern)
    files |= {f"/app/{file.name}": file for file in app_files}
    root = f"/tmp/root-{next(guest.serial_numbers)}"
    for inside, file in files.items():
        guest.machine.write(f"{root}{inside}", file.read_bytes(), 0o755)
    return ["chroot", root, program]
