"""A program of Debian's in a guest, in a root of its own that has only what it needs."""

import re
import subprocess

from guests.packages import Unavailable, unpacked

from harness.host import lacks


def needed_by(program):
    headers = subprocess.check_output(["env", "LC_ALL=C", "readelf", "-ld", program], text=True)
    return re.findall(r"(?:interpreter: |Shared library: \[)(\S+)\]", headers)


def folders_of(guest, suite, packages):
    try:
        return [unpacked(f"{package}-{suite}", (suite,), guest.architecture, re.escape(package))
                for package in (*packages, "libc6")]
    except Unavailable as error:
        lacks(str(error))


def install_library(guest, suite, name, packages):
    """Gives a folder that has the library, and those that it needs but for the C library."""
    folders, names = folders_of(guest, suite, packages), [name]
    inside = f"/tmp/libraries-{next(guest.serial_numbers)}"
    for name in names:
        path = next(path for folder in folders for path in folder.glob(f"**/{name}"))
        guest.machine.write(f"{inside}/{name}", path.read_bytes(), 0o755)
        names += [needed for needed in needed_by(path)
                  if needed not in names and not re.match(r"libc\.|ld-", needed)]
    return inside


def install(guest, suite, program, packages, patterns=(), app_files=()):
    """The program, its libraries and what the patterns match come from the packages, and app_files
    go to /app. Gives the command that runs it."""
    folders = folders_of(guest, suite, packages)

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
