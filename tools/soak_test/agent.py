"""The agent under test: how it is started, and what can be seen of it from outside."""

import http.client
import os
import re
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from soak_test.store import PUSH_TIMEOUT_S

PATIENCE_S = 120
KEEP_BYTES = 512 * 1024
FORMATS = ("collapsed", "pprof", "html", "svg", "otlp", "table")
# A sanitizer's own memory would count towards the agent's limit.
SANITIZED_LIMITS = ("--max-memory", "2G")
# Far more than by default, and not to be lowered, so that brief processes are sampled.
RATE = ("-F", "99", "--max-cpu", "100")
SANITIZER_OPTIONS = {"ASAN_OPTIONS": "quarantine_size_mb=32:detect_stack_use_after_return=1",
                     "UBSAN_OPTIONS": "print_stacktrace=1",
                     "TSAN_OPTIONS": "second_deadlock_stack=1"}


@dataclass
class Reading:
    time_s: float
    memory_bytes: int
    descriptors: int
    threads: int


class Agent:
    def __init__(self, program: Path, folder: Path, store_url: str, options: list[str]) -> None:
        self.is_sanitized = bool(re.search(rb"__[at]san_init", program.read_bytes()))
        self.profiles, self.spool = folder / "profiles", folder / "spool"
        self.log, self.summary = folder / "agent.log", folder / "summary.json"
        self.readings: list[Reading] = []
        with open(self.log, "w") as log:
            self.process = subprocess.Popen(
                [program, "agent", "-v", *RATE, "--format", "pprof", "--summary", self.summary,
                 "--output-dir", self.profiles, "--keep", str(KEEP_BYTES),
                 "--listen", "127.0.0.1:0", "--spool-dir", self.spool,
                 "--push", f"pyroscope={store_url}", "--push", f"otlp={store_url}",
                 "--push-timeout", str(PUSH_TIMEOUT_S),
                 *(SANITIZED_LIMITS if self.is_sanitized else ()), *options],
                stderr=log, env={**SANITIZER_OPTIONS, **os.environ}, start_new_session=True)
        self.wait_for_log("hostprof: sampling")
        self.port = int(self.wait_for_log(r"(?:listening|serving).*127\.0\.0\.1:(\d+)")[1])
        self.began = time.monotonic()

    def wait_for_log(self, pattern: str) -> re.Match[str]:
        deadline = time.monotonic() + PATIENCE_S
        while not (match := re.search(pattern, self.log.read_text())):
            if self.process.poll() is not None or time.monotonic() > deadline:
                raise SystemExit(f"the agent did not start:\n{self.log.read_text()}")
            time.sleep(0.1)
        return match

    def get(self, target: str) -> bytes:
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE_S)
        try:
            connection.request("GET", target)
            answer = connection.getresponse()
            if answer.status != 200:
                raise ValueError(f"{target} gave status {answer.status}")
            return answer.read()
        finally:
            connection.close()

    def waiting_parts(self) -> int:
        return sum(map(int, re.findall(rb"(?m)^hostprof_push_waiting_parts.* (\d+)$",
                                       self.get("/metrics"))))

    def scrape(self, turn: int) -> None:
        self.get("/metrics" if turn % 2 else "/healthz")

    def fetch_profile(self, turn: int) -> None:
        if not self.get(f"/profile?seconds=2&format={FORMATS[turn % len(FORMATS)]}"):
            raise ValueError("an empty profile")

    def abandon_profile(self, turn: int) -> None:
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE_S)
        connection.request("GET", "/profile?seconds=600&pod=soak/*")
        time.sleep(1)
        connection.close()

    def take_reading(self, turn: int) -> None:
        """Memory is the resident size and that of the BPF maps, which may grow too."""
        proc = Path(f"/proc/{self.process.pid}")
        status = dict(re.findall(r"(\w+):\s+(\d+)", (proc / "status").read_text()))
        descriptors = os.listdir(proc / "fd")
        memory = 1024 * int(status["VmRSS"])
        for name in descriptors:
            try:
                if os.readlink(f"{proc}/fd/{name}") == "anon_inode:bpf-map":
                    info = (proc / "fdinfo" / name).read_text()
                    memory += sum(map(int, re.findall(r"memlock:\s+(\d+)", info)))
            except FileNotFoundError:
                pass
        self.readings.append(Reading(time.monotonic() - self.began, memory, len(descriptors),
                                     int(status["Threads"])))

    def stop(self) -> int:
        self.process.terminate()
        try:
            return self.process.wait(PATIENCE_S)
        except subprocess.TimeoutExpired:
            self.process.kill()
            return self.process.wait()
