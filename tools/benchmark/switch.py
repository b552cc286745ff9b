"""Turns a running profiler's sampling off and on, through copies of its descriptors."""

import ctypes
import fcntl
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from benchmark import Failure

SYS_PIDFD_GETFD = 438
PERF_EVENT_IOC_ENABLE = 0x2400
PERF_EVENT_IOC_DISABLE = 0x2401


class Switch:
    def __init__(self, events: list[int]) -> None:
        self.events = events
        self.off_s = 0.0
        self.off_since_s: float | None = None

    def turn(self, is_on: bool) -> None:
        now_s = time.monotonic()
        self.off_s += now_s - (self.off_since_s or now_s)
        self.off_since_s = None if is_on else now_s
        for event in self.events:
            fcntl.ioctl(event, PERF_EVENT_IOC_ENABLE if is_on else PERF_EVENT_IOC_DISABLE, 0)


def perf_descriptors(pid: int) -> Iterator[int]:
    for link in Path(f"/proc/{pid}/fd").iterdir():
        try:
            if os.readlink(link) == "anon_inode:[perf_event]":
                yield int(link.name)
        except FileNotFoundError:
            continue


def has_counted(event: int) -> bool:
    """The events that report mappings count nothing."""
    return int.from_bytes(os.read(event, 64)[:8], sys.byteorder) > 0


@contextmanager
def switch_of(pid: int, is_wanted: Callable[[int], bool] = has_counted) -> Iterator[Switch]:
    libc, events = ctypes.CDLL(None, use_errno=True), []
    with ExitStack() as held:
        process = os.pidfd_open(pid)
        held.callback(os.close, process)
        for number in perf_descriptors(pid):
            event = libc.syscall(SYS_PIDFD_GETFD, process, number, 0)
            if event < 0:
                raise OSError(ctypes.get_errno(), f"cannot copy the descriptors of process {pid}")
            held.callback(os.close, event)
            if is_wanted(event):
                events.append(event)
        if not events:
            raise Failure(f"process {pid} has no event that samples")
        switch = Switch(events)
        held.callback(switch.turn, True)
        yield switch
