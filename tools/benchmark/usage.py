"""What a running process uses, as the kernel tells it to an outsider."""

import ctypes
import re
import subprocess
import time
from pathlib import Path

from benchmark import Failure
from benchmark.processes import wait_until

MB = 1_000_000
RING_MAP_TYPE = "27"


def cpu_seconds(pid: int) -> float:
    """Of all its threads, those that have ended too."""
    clock = ctypes.c_int()
    if ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)):
        raise Failure(f"process {pid} has ended")
    return time.clock_gettime(clock.value)


def status_bytes(pid: int, key: str) -> int:
    return 1024 * int(re.findall(rf"{key}:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[0])


def bpf_bytes(fdinfos: list[str]) -> int:
    """Of maps and programs, each once. Before Linux 6.4 a ring's memlock is 0."""
    sizes = {}
    for text in fdinfos:
        fields = dict(re.findall(r"^(\w+):\s+(\S+)$", text, re.M))
        if "memlock" in fields:
            ring = int(fields["max_entries"]) if fields.get("map_type") == RING_MAP_TYPE else 0
            sizes[fields.get("map_id"), fields.get("prog_id")] = max(int(fields["memlock"]), ring)
    return sum(sizes.values())


def mapped_bytes(smaps: str, name: str, key: str) -> int:
    pattern = rf"anon_inode:{re.escape(name)}\n(?:.*\n)*?{key}: +(\d+)"
    return 1024 * sum(map(int, re.findall(pattern, smaps)))


def bytes_beyond_resident(fdinfos: list[str], smaps: str) -> int:
    """BPF objects and perf buffers, less what the resident figure already has of them."""
    return (bpf_bytes(fdinfos) - mapped_bytes(smaps, "bpf-map", "Rss")
            + mapped_bytes(smaps, "[perf_event]", "Size")
            - mapped_bytes(smaps, "[perf_event]", "Rss"))


def uncounted_bytes(pid: int) -> int:
    fdinfos = []
    for path in Path(f"/proc/{pid}/fdinfo").iterdir():
        try:
            fdinfos.append(path.read_text())
        except FileNotFoundError:
            continue
    return bytes_beyond_resident(fdinfos, Path(f"/proc/{pid}/smaps").read_text())


def child_of(pid: int) -> int:
    def printed() -> bytes:
        return subprocess.run(["pgrep", "--parent", str(pid)], capture_output=True).stdout

    wait_until(lambda: bool(printed()), f"process {pid} has started its child")
    return int(printed())
