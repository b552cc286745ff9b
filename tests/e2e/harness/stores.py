"""Stand-ins on loopback for Pyroscope, Parca, an OTLP receiver and a proxy, with their rules."""

import base64
import gzip
import json
import re
import select
import socket
import ssl
import struct
import subprocess
import threading
import time
from collections import defaultdict
from dataclasses import dataclass
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import BaseRequestHandler, UDPServer
from urllib.parse import urlsplit

MAX_BYTES = 4 << 20
HANG = "hang"
TIMES_FIELD = 1000
# Pyroscope's defaults. It answers at its next flush, and checks the rate before all else.
FLUSH_S = 0.5
BURST_BYTES, BYTES_PER_S = 2 << 20, 4 << 20


def varints(data):
    value = shift = 0
    for byte in data:
        value |= (byte & 0x7f) << shift
        shift += 7
        if byte < 0x80:
            yield value
            value = shift = 0


def decode(data):
    """A protobuf message, as the list of values of each field's number."""
    fields, stream = defaultdict(list), iter(data)
    for tag in varints(stream):
        if tag & 7 == 1:
            value = int.from_bytes(bytes(next(stream) for _ in range(8)), "little")
        else:
            assert tag & 7 in (0, 2), "unknown wire type"
            value = next(varints(stream))
            if tag & 7 == 2:
                value = bytes(next(stream) for _ in range(value))
        fields[tag >> 3].append(value)
    return fields


@dataclass
class Part:
    labels: dict
    start_ns: int
    samples: int
    stacks: int
    strings: list
    size: int
    sample_keys: set


def name_of(profile, strings):
    """The name under which a profile with that last sample type belongs."""
    kind = strings[decode(profile[1][-1])[1][0]]
    return {"cpu": "process_cpu", "off_cpu": "off_cpu", "wall": "wall"}.get(kind, kind)


def read_pyroscope(path, headers, body):
    assert path.endswith("/push.v1.PusherService/Push")
    assert headers["Content-Type"] == "application/proto"
    [series] = map(decode, decode(body)[1])
    labels = [(pair[1][0].decode(), pair[2][0].decode()) for pair in map(decode, series[1])]
    [sample] = map(decode, series[2])
    return read_series(labels, sample[1][0])


def read_parca(path, headers, body):
    assert path.endswith("/api/profiles/writeraw") and headers["Content-Type"] == "application/json"
    [series] = json.loads(body)["series"]
    [sample] = series["samples"]
    pprof = base64.b64decode(sample["raw_profile"], validate=True)
    for table in (3, 4, 5):
        ids = [decode(entry)[1][0] for entry in decode(gzip.decompress(pprof))[table]]
        assert ids == list(range(1, len(ids) + 1)), "ids are not sequential"
    return read_series([(one["name"], one["value"]) for one in series["labels"]["labels"]], pprof)


def read_series(labels, pprof):
    plain = gzip.decompress(pprof)
    profile = decode(plain)
    assert not profile[TIMES_FIELD]
    strings, samples = [text.decode() for text in profile[6]], list(map(decode, profile[2]))

    assert len(plain) <= MAX_BYTES and len(samples) <= 16000
    assert dict(labels)["__name__"] == name_of(profile, strings) and dict(labels)["service_name"]
    assert all(len(value.encode()) <= 2048 for _, value in labels)
    assert strings[0] == "" and profile[11], "no period type"
    assert not any("-" in strings[decode(kind)[1][0]] for kind in profile[1])
    assert profile[9][0] > time.time_ns() - 3600 * 10**9, "too old"
    # The server makes a series' labels of a sample's too, with underscores for dots.
    keys = set()
    for one in samples:
        own = [strings[label[1][0]] for label in map(decode, one[3]) if label[2]]
        keys.update(own)
        names = [name.replace(".", "_") for name in (*own, *(name for name, _ in labels))]
        assert len(set(names)) == len(names) <= 30
        assert all(re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) for name in names)
    return Part(dict(labels), profile[9][0], sum(next(varints(one[2][0])) for one in samples),
                len(samples), strings, len(plain), keys)


def otlp_times(sample):
    return [time for packed in sample[5] for time, in struct.iter_unpack("<Q", packed)]


def otlp_value(sample, profile):
    values, times = list(varints(b"".join(sample[4]))), otlp_times(sample)

    assert times, "Elastic's exporter makes events only from times"
    assert all(0 <= time - profile[3][0] <= profile[4][0] for time in times), "Parca refuses it"
    assert not values or len(values) == len(times) == 1, "Pyroscope refuses it"
    return sum(values) or len(times)


def read_otlp(path, headers, body):
    assert path.endswith("/v1development/profiles")
    assert headers["Content-Type"] == "application/x-protobuf"
    plain = gzip.decompress(body) if headers["Content-Encoding"] == "gzip" else body
    request = decode(plain)
    [resource], [dictionary] = map(decode, request[1]), map(decode, request[2])
    labels = [(pair[1][0].decode(), decode(pair[2][0])[1][0].decode())
              for pair in map(decode, decode(resource[1][0])[1])]
    [profile] = map(decode, decode(resource[2][0])[2])
    samples = list(map(decode, profile[2]))

    assert len(plain) <= MAX_BYTES and len(dict(labels)) == len(labels)
    assert all(dictionary[table][0] == b"" for table in range(1, 8)), "no zero value"
    assert all(one[1][0] < len(dictionary[7]) for one in samples)
    strings = [text.decode() for text in dictionary[5]]
    kinds = [strings[sum(decode(kind)[1])] for kind in (*profile[1], *profile[5])]
    # Parca wants a period's type. Pyroscope takes OTLP too, and names a profile after that.
    assert (kinds[1] or kinds[0] == "off_cpu") and not any("-" in kind for kind in kinds)
    for location in map(decode, dictionary[2][1:]):  # as Elastic's exporter demands
        [index] = varints(location[4][0])
        assert strings[decode(dictionary[6][index])[1][0]] == "profile.frame.type"
    keys = {strings[decode(dictionary[6][index])[1][0]]
            for one in samples for packed in one[2] for index in varints(packed)}
    return Part(dict(labels), profile[3][0], sum(otlp_value(one, profile) for one in samples),
                len(samples), strings, len(plain), keys)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *arguments):
        pass

    def body(self):
        return self.rfile.read(int(self.headers["Content-Length"]))

    def answer(self, status, body=b"", headers=()):
        self.send_response(status)
        for name, value in (("Transfer-Encoding", "chunked"), *headers):
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write((b"%x\r\n%s\r\n" % (len(body), body) if body else b"") + b"0\r\n\r\n")


class Server(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, handler):
        super().__init__(("127.0.0.1", 0), handler)
        self.port = self.server_address[1]
        self.closing = threading.Event()

    def start(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self.closing.set()
        self.shutdown()
        self.server_close()


class StoreHandler(Handler):
    def do_POST(self):
        store, body = self.server, self.body()
        if len(body) < int(self.headers["Content-Length"]):
            return
        fault = store.faults.pop(0) if store.faults else store.lasting_fault
        store.requests.append((time.monotonic(), self.headers))
        if fault == HANG:
            store.closing.wait()
        elif fault:
            self.answer(*fault)
        elif store.token and self.headers["Authorization"] != f"Bearer {store.token}":
            self.answer(401, f"unknown: {self.headers['Authorization']}".encode())
        else:
            try:
                part = store.read(self.path, self.headers, body)
            except Exception as breach:
                store.breaches.append(repr(breach))
                self.answer(400, repr(breach).encode())
            else:
                self.take(part)

    def take(self, part):
        store = self.server
        if not store.admits(part):
            self.answer(429, b"push rate limit exceeded")
            return
        store.parts.append(part)
        if store.kind == "pyroscope":
            store.closing.wait(FLUSH_S - time.monotonic() % FLUSH_S)
        self.answer(200, headers=[("Content-Type", self.headers["Content-Type"])])


class Store(Server):
    """A fault is HANG, or the arguments of Handler.answer. Each of faults meets one request."""

    def __init__(self, kind, certificate=None):
        super().__init__(StoreHandler)
        self.kind = kind
        self.read = {"pyroscope": read_pyroscope, "parca": read_parca, "otlp": read_otlp}[kind]
        self.parts, self.requests, self.breaches, self.faults = [], [], [], []
        self.lasting_fault = self.token = None
        self.allowance, self.allowed_at, self.lock = BURST_BYTES, time.monotonic(), threading.Lock()
        self.scheme = "https" if certificate else "http"
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate, certificate.with_suffix(".key"))
            self.socket = context.wrap_socket(self.socket, server_side=True)
        self.start()

    def admits(self, part):
        with self.lock:
            now = time.monotonic()
            self.allowance = min(self.allowance + (now - self.allowed_at) * BYTES_PER_S,
                                 BURST_BYTES)
            self.allowed_at = now
            if part.size > self.allowance:
                return False
            self.allowance -= part.size
            return True

    def option(self, host="127.0.0.1"):
        return f"--push={self.kind}={self.scheme}://{host}:{self.port}"

    @property
    def samples(self):
        return sum(part.samples for part in self.parts)


class ProxyHandler(Handler):
    """Whatever host is asked for, it goes to that port on loopback."""

    def note(self):
        self.server.requests.append((self.command, self.path, self.headers["Proxy-Authorization"]))

    def do_POST(self):
        self.note()
        url = urlsplit(self.path)
        onward = HTTPConnection("127.0.0.1", url.port)
        onward.request("POST", url.path, self.body(), dict(self.headers))
        answer = onward.getresponse()
        self.answer(answer.status, headers=[("Content-Type", answer.getheader("Content-Type", ""))])
        onward.close()

    def do_CONNECT(self):
        self.note()
        self.close_connection = True
        with socket.create_connection(("127.0.0.1", int(self.path.split(":")[1]))) as onward:
            self.wfile.write(b"HTTP/1.1 200 Connected\r\n\r\n")
            other = {onward: self.connection, self.connection: onward}
            while data := (ready := select.select(list(other), [], [])[0][0]).recv(65536):
                other[ready].sendall(data)


class Proxy(Server):
    def __init__(self):
        super().__init__(ProxyHandler)
        self.requests = []
        self.start()


class NameHandler(BaseRequestHandler):
    def handle(self):
        query, channel = self.request
        question = query[12:query.index(0, 12) + 5]
        is_known = question == b"\5store\4test\0\0\1\0\1"
        head = query[:2] + struct.pack(">5H", 0x8180, 1, is_known, 0, 0)
        record = struct.pack(">3HIH4B", 0xc00c, 1, 1, 60, 4, 127, 0, 0, 1)
        channel.sendto(head + question + record * is_known, self.client_address)


class NameServer(UDPServer):
    """DNS that knows only store.test, as 127.0.0.1."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), NameHandler)
        self.port = self.server_address[1]
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()


def make_certificate(path, names):
    """Self-signed, for names such as "DNS:localhost". Its key lies beside it."""
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt",
                    "ec_paramgen_curve:P-256", "-nodes", "-subj", f"/CN={path.stem}", "-addext",
                    f"subjectAltName={names}", "-keyout", path.with_suffix(".key"), "-out", path],
                   check=True, capture_output=True)
    return path
