"""Names from debuginfod: from the real server, and despite servers that misbehave."""

import contextlib
import http.server
import os
import shutil
import signal
import subprocess
import threading
import time
import urllib.request

import pytest

from harness import debian
from harness.processes import let_work
from harness.sandboxes.networks import private_network
from harness.stacks import Stacks
from harness.waiting import PATIENCE_S, wait_until
from harness.workloads import ENDLESS_MS, build, build_id, twin

CHAIN = ("main", "outer", "inner")
PIECE_BYTES = 100 * 1024
DAY_S = 86400


class Program:
    """A stripped program, its debug file, and a cache."""

    def __init__(self, folder):
        self.path, self.debug = folder / "spin", folder / "served/spin.debug"
        self.debug.parent.mkdir()
        whole = build("spin", "-g", "-Wl,--build-id")
        subprocess.run(["objcopy", "--only-keep-debug", whole, self.debug], check=True)
        subprocess.run(["objcopy", "--strip-all", whole, self.path], check=True)
        self.id = build_id(whole)
        self.cache = folder / "home/.cache/debuginfod_client"
        self.cached = self.cache / self.id / "debuginfo"

    def environment(self, urls, **more):
        return {"DEBUGINFOD_URLS": urls, "HOME": str(self.cache.parents[1]), "XDG_CACHE_HOME": "",
                "no_proxy": "*", **more}


class StandIn(http.server.ThreadingHTTPServer):
    """Has one file, and holds it back until `ready` is set."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            if self.path != self.server.path or not self.server.body:
                return self.send_error(404)
            self.server.requests += 1
            self.server.ready.wait(PATIENCE_S)
            self.send_response(200)
            self.send_header("Content-Length", len(self.server.body) + self.server.missing_bytes)
            with contextlib.suppress(ConnectionError):
                self.end_headers()
                for at in range(0, len(self.server.body), PIECE_BYTES):
                    self.wfile.write(self.server.body[at:at + PIECE_BYTES])
                    time.sleep(self.server.pause_s)

    def __init__(self, program):
        super().__init__(("127.0.0.1", 0), self.Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.path, self.body = f"/buildid/{program.id}/debuginfo", program.debug.read_bytes()
        self.requests = self.missing_bytes = self.pause_s = 0
        self.ready = threading.Event()
        self.ready.set()


@pytest.fixture
def program(tmp_path):
    return Program(tmp_path)


@pytest.fixture
def server(program):
    with StandIn(program) as stand_in:
        threading.Thread(target=stand_in.serve_forever, args=[0.01]).start()
        yield stand_in
        stand_in.ready.set()
        stand_in.shutdown()


def record(hostprof, program, urls, *options, **variables):
    return hostprof.record(*options, "--", program.path, 200,
                           env=program.environment(urls, **variables))


def assert_unnamed(recording):
    assert recording.stacks.total() > 50 and not recording.stacks.holding("inner").total()


def is_served(url):
    try:
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url).close()
    except OSError:
        return False
    return True


def test_the_real_server_names_a_stripped_program(hostprof, children, program):
    command = debian.program(debian.unpacked("debuginfod"), "debuginfod")
    url = "http://127.0.0.1:8002"
    with private_network():  # It listens on every address.
        server = children.start([*command, "-d", ":memory:", "-F", program.debug.parent])
        wait_until(lambda: is_served(f"{url}/buildid/{program.id}/debuginfo"), "it has scanned")
        recording = record(hostprof, program, f"http://127.0.0.1:1 {url}/")
        recording.stacks.assert_chain(*CHAIN)
        assert program.cached.read_bytes() == program.debug.read_bytes()

        server.kill()
        recording = record(hostprof, program, url, "--lines")
        assert "inner (spin.c:" in recording.stdout


def test_nothing_is_used_without_the_variable(hostprof, program):
    assert_unnamed(record(hostprof, program, ""))
    assert not program.cache.exists()
    program.cached.parent.mkdir(parents=True)
    shutil.copy(program.debug, program.cached)
    assert_unnamed(record(hostprof, program, ""))


@pytest.mark.parametrize("fault", ["other program", "cut short", "too large",
                                   pytest.param("too slow", marks=pytest.mark.slow)])
def test_a_bad_download_leaves_nothing(hostprof, program, server, fault):
    variables = {"too large": {"DEBUGINFOD_MAXSIZE": "1000"},
                 "too slow": {"DEBUGINFOD_MAXTIME": "1"}}.get(fault, {})
    if fault == "other program":
        server.body = twin("other").read_bytes()
    if fault == "too slow":
        server.ready.clear()
    server.missing_bytes = int(fault == "cut short")
    recording = record(hostprof, program, server.url, **variables)
    assert_unnamed(recording)
    assert recording.lines("warning: debuginfod: no debug file for")
    assert server.requests == 1 and not list(program.cached.parent.iterdir())


def test_a_miss_is_remembered_for_a_while(hostprof, program, server):
    body, server.body = server.body, None
    assert not record(hostprof, program, server.url).warnings
    server.body = body
    assert_unnamed(record(hostprof, program, server.url))
    (program.cache / "cache_miss_s").write_text("0\n")
    record(hostprof, program, server.url).stacks.assert_chain(*CHAIN)


def test_a_server_that_needs_signatures_is_not_asked(hostprof, program, server):
    recording = record(hostprof, program, f"ima:enforcing {server.url}")

    assert_unnamed(recording)
    assert recording.lines("ima:enforcing") and not server.requests
    assert not program.cached.exists()

    url = server.url.replace("//", "//me:hunter2@")
    recording = record(hostprof, program, f"ima:enforcing http://127.0.0.1:1 ima:ignore {url}")
    recording.stacks.assert_chain(*CHAIN)
    assert len(recording.lines(f"asking {server.url}")) == 1 and "hunter2" not in recording.log


def test_a_download_may_outlast_the_timeout_while_it_goes_on(hostprof, prepare, program, server):
    server.body += bytes(15 * PIECE_BYTES)
    server.pause_s = 0.2
    workload = prepare(program.path, ENDLESS_MS).release()
    run = hostprof.start("-p", workload.pid, "-F", 99, "-v",
                         env=program.environment(server.url, DEBUGINFOD_TIMEOUT="2"))

    wait_until(lambda: program.cached.exists() or "no debug file" in run.read("stderr"), "it ends")
    assert program.cached.read_bytes() == server.body


def test_the_cache_is_pruned(hostprof, program, server, tmp_path):
    def cached(name, days, own_gib=0, file_name="debuginfo"):
        path = program.cache / name / file_name
        path.parent.mkdir(parents=True)
        with path.open("wb") as file:
            file.truncate(own_gib << 30)
        if own_gib:
            path.with_name("hostprof").touch()
        for each in (path, path.parent):
            os.utime(each, (time.time() - days * DAY_S,) * 2)
        return path

    gone = [cached("aa" * 20, 8), cached("bb" * 20, 3, own_gib=3)]
    kept = [cached("cc" * 20, 6), cached("dd" * 20, 1, own_gib=3),
            cached("2024", 8), cached("ff" * 20, 8, file_name="notes")]
    (program.cache / ("ee" * 20)).symlink_to("2024")

    record(hostprof, program, server.url).stacks.assert_chain(*CHAIN)

    assert all(path.exists() for path in kept) and not any(path.parent.exists() for path in gone)


def test_a_useless_file_is_fetched_once(hostprof, program, server):
    server.body = program.path.read_bytes()
    for _ in range(2):
        assert_unnamed(record(hostprof, program, server.url))
    assert server.requests == 1


def test_a_hung_server_costs_no_samples_and_the_run_ends(hostprof, program, server):
    server.ready.clear()
    recording = record(hostprof, program, server.url)
    assert_unnamed(recording)
    assert recording.account["taken"] == recording.account["written"]
    assert recording.lines("did not arrive in time")


@pytest.mark.slow
def test_a_late_file_names_the_agents_later_samples(hostprof, prepare, program, server, tmp_path):
    server.ready.clear()
    workload, profile = prepare(program.path, ENDLESS_MS).release(), tmp_path / "last.folded"
    let_work(workload.pid, 0.01)
    run = hostprof.launch("agent", "-p", workload.pid, "-F", 499, "--max-cpu", 100, "--interval",
                          "200ms", "-o", profile, env=program.environment(server.url))
    wait_until(lambda: profile.exists() and "spin+0x" in profile.read_text(), "it gives up waiting")
    server.ready.set()
    wait_until(lambda: Stacks.parse(profile.read_text()).holding("inner").total(), "names appear")
    run.process.send_signal(signal.SIGTERM)
    assert run.outcome().lines(" 0 lost") and server.requests == 1


@pytest.mark.slow
def test_samples_stop_waiting_before_they_would_be_lost(hostprof, program, server):
    server.ready.clear()
    whole = build("big_buffer", "-DBURN_MS=3000")  # 100 MB of stacks
    server.path = f"/buildid/{build_id(whole)}/debuginfo"
    subprocess.run(["objcopy", "--strip-all", whole, program.path], check=True)
    recording = hostprof.record("--", program.path, env=program.environment(server.url))
    assert recording.account["written"] > 2000 and not recording.account["lost"]["backlog"]
    assert server.requests == 1
