"""A network namespace with nothing but loopback, for servers that listen on every address."""

import contextlib
import ctypes
import fcntl
import socket
import struct

from harness.host import lacks

CLONE_NEWNET = 0x40000000
SIOCSIFFLAGS, IFF_UP = 0x8914, 1


@contextlib.contextmanager
def private_network():
    """The calling thread is in it meanwhile, and so is all that it starts."""
    libc = ctypes.CDLL(None)
    with open("/proc/thread-self/ns/net") as before:
        if libc.unshare(CLONE_NEWNET):
            lacks("needs the privilege to make a network namespace")
        try:
            with socket.socket() as control:
                fcntl.ioctl(control, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
            yield
        finally:
            assert libc.setns(before.fileno(), CLONE_NEWNET) == 0
