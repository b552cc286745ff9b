"""A stand-in on loopback for Pyroscope and an OTLP receiver, which fails now and then."""

import gzip
import hashlib
import random
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from soak_test.pprof import Message, Profile

PUSH_TIMEOUT_S = 3
FAULTS = ("busy", "hang up", "stall", "nonsense", "reject")
FAULT_ONE_IN = 40
OUTAGE_S, OUTAGE_EVERY_S = 20, 200


class Handler(BaseHTTPRequestHandler):
    server: "Store"

    def do_POST(self) -> None:
        length = int(self.headers["Content-Length"])
        body = self.rfile.read(length)
        fault = self.server.next_fault()
        if len(body) < length or fault == "hang up":
            return
        if fault == "stall":
            time.sleep(PUSH_TIMEOUT_S + 1)
        elif fault == "nonsense":
            self.wfile.write(b"HTTP/1.1 " + random.randbytes(200))
        elif fault == "busy":
            self.answer(503)
        else:
            is_packed = self.headers["Content-Encoding"] == "gzip"
            self.server.settle(self.path, gzip.decompress(body) if is_packed else body)
            self.answer(400 if fault == "reject" else 200)

    def answer(self, status: int) -> None:
        self.wfile.write(f"HTTP/1.1 {status} Soak\r\nContent-Length: 0\r\n"
                         f"Content-Type: {self.headers['Content-Type']}\r\n\r\n".encode())


class Store(ThreadingHTTPServer):
    # Each protocol sends up to 32 parts at once. A shorter queue resets some, even when reliable.
    request_queue_size = 128

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.began = time.monotonic()
        self.is_reliable = False
        self.faults = 0
        # What was taken or rejected for good, by its hash: a part may come twice.
        self.pyroscope_totals: dict[bytes, int] = {}
        self.otlp_parts: set[bytes] = set()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def next_fault(self) -> str | None:
        is_out = (time.monotonic() - self.began) % OUTAGE_EVERY_S > OUTAGE_EVERY_S - OUTAGE_S
        if self.is_reliable or not is_out and self.faults and random.randrange(FAULT_ONE_IN):
            return None
        self.faults += 1
        return "busy" if is_out else FAULTS[self.faults % len(FAULTS)]

    def settle(self, path: str, body: bytes) -> None:
        key = hashlib.sha256(body).digest()
        if path.endswith("/Push"):
            self.pyroscope_totals[key] = sum(Profile(sample.blobs[1][0]).total()
                                             for series in Message(body).messages(1)
                                             for sample in series.messages(2))
        else:
            self.otlp_parts.add(key)
