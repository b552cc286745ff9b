"""async-profiler's fdtransfer protocol, spoken through the workload fdtransfer_client.c."""

import struct
import subprocess
from collections import namedtuple

from harness.workloads import build

UID = 8888
PERF, KALLSYMS = 0, 1
MAIN_TID = 1  # A client is the first process of its PID namespace.

# From linux/perf_event.h.
SOFTWARE = 1
SAMPLE_CALLCHAIN = 1 << 5
DISABLED, PRECISE_IP_2 = 1 << 0, 2 << 15
ATTR_OFFSETS = {"type": ("I", 0), "size": ("I", 4), "config": ("Q", 8), "period": ("Q", 16),
                "sample_type": ("Q", 24), "read_format": ("Q", 32), "flags": ("Q", 40),
                "wakeup_events": ("I", 48), "bp_type": ("I", 52), "config1": ("Q", 56),
                "config2": ("Q", 64), "branch_sample_type": ("Q", 72), "regs_user": ("Q", 80),
                "stack_user": ("I", 88), "regs_intr": ("Q", 96)}
# What async-profiler asks for with event=cpu-clock.
USUAL_ATTR = {"type": SOFTWARE, "period": 5_000_000, "sample_type": SAMPLE_CALLCHAIN,
              "read_format": 3, "flags": DISABLED | PRECISE_IP_2, "wakeup_events": 1}

KALLSYMS_REQUEST = struct.pack("=I", KALLSYMS)

Reply = namedtuple("Reply", "length type errno tid has_fd")


def attr(size=128, **fields):
    packed = bytearray(size)
    for name, value in {**USUAL_ATTR, "size": size, **fields}.items():
        code, offset = ATTR_OFFSETS[name]
        struct.pack_into(f"={code}", packed, offset, value)
    return bytes(packed)


def perf_request(tid=MAIN_TID, layout="4.1", cpu=-1, probe=b"", padding=b"\xaa" * 4, **fields):
    middle = b"" if layout == "3.0" else struct.pack("=i", cpu) + padding
    end = probe + b"\0" if layout == "4.1" else b""
    return struct.pack("=Ii", PERF, tid) + middle + attr(**fields) + end


def granted(tid=MAIN_TID):
    return Reply(12, PERF, 0, tid, True)


def refused(errno, tid=MAIN_TID):
    return Reply(12, PERF, errno, tid, False)


class Client:
    """Works in folder, whose parents it need not be able to enter."""

    def __init__(self, children, folder, uid=UID, private_folder=None):
        command = [build("fdtransfer_client"), uid, *filter(None, [private_folder])]
        self.process = children.start(command, cwd=folder, stdin=subprocess.PIPE,
                                      stdout=subprocess.PIPE, text=True)
        self.pid = int(self.process.stdout.readline())

    def do(self, verb, argument=""):
        text = argument.hex() if isinstance(argument, bytes) else argument
        print(verb, text, file=self.process.stdin, flush=True)
        answer = self.process.stdout.readline()
        assert answer, f"the client ended in {verb}"
        return answer.strip()

    def connect(self, path="socket"):
        assert self.do("connect", path) == "0"
        return self

    def ask(self, request):
        """Gives None if the server has hung up."""
        answer = self.do("ask", request)
        return None if answer == "closed" else Reply(*map(int, answer.split()))

    def end(self):
        self.process.stdin.close()
        assert self.process.wait() == 0
