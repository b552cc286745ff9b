"""The agent's HTTP server, as Prometheus, go tool pprof and careless clients meet it."""

import contextlib
import http.client
import os
import re
import signal
import socket
import subprocess

import pytest

from harness import debian
from harness.languages.go import DEBIAN_GO
from harness.processes import NOBODY, as_user
from harness.sandboxes.networks import private_network
from harness.stacks import Stacks
from harness.waiting import PATIENCE_S, wait_until

BRIEF = "/profile?seconds=0.1"
PROFILE_PATHS = (BRIEF, "/debug/pprof/profile?seconds=0.1")


class Agent:
    def __init__(self, hostprof, *options, listen="127.0.0.1:0", env=()):
        self.run = hostprof.launch("agent", "--listen", listen, "-F", 499, "--max-cpu", 100,
                                   *options, env=dict(env)).wait_for_log("hostprof: sampling")
        self.port = int(re.search(r"listening on http://\S+:(\d+)", self.run.read("stderr"))[1])
        wait_until(lambda: self.status("/healthz") == 200, "the agent is healthy")

    def ask(self, path, token=None, method="GET"):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE_S)
        connection.request(method, path,
                           headers={"Authorization": f"Bearer {token}"} if token else {})
        return contextlib.closing(connection)

    def get(self, path, **options):
        with self.ask(path, **options) as connection:
            response = connection.getresponse()
            return response.status, response.read()

    def status(self, path, **options):
        return self.get(path, **options)[0]

    def metric(self, name):
        return float(re.search(rf"^hostprof_{name} (\S+)$", self.get("/metrics")[1].decode(),
                               re.MULTILINE)[1])

    def connect(self):
        return socket.create_connection(("127.0.0.1", self.port), PATIENCE_S)


@pytest.fixture
def agent(hostprof, busy):
    return Agent(hostprof, "-p", busy.pid)


def test_profiles_on_demand_are_in_the_mode_of_the_agent(hostprof, busy):
    agent = Agent(hostprof, "--mode", "wall", "-p", busy.pid, "-p", os.getpid())

    status, table = agent.get("/profile?seconds=0.5&format=table")

    assert status == 200 and re.match(rb"[\d.]+ m?s of wall time, cpu-clock", table)
    assert re.search(rb"\n[\d.]+ m?s on CPU, [\d.]+ m?s off CPU", table)
    assert re.search(rb'hostprof_info{.*mode="wall"', agent.get("/metrics")[1])


def test_promtool_accepts_the_metrics(hostprof, busy):
    promtool = debian.promtool()
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        agent = Agent(hostprof, "-p", busy.pid, "--interval", "200ms", "--push", f"otlp={url}")
        failures = f'push_failed_requests_total{{protocol="otlp",url="{url}[^"]*"}}'
        wait_until(lambda: agent.metric(failures) and agent.metric("samples_written_total"),
                   "samples and failed pushes are counted")
        subprocess.run([*promtool, "check", "metrics"], input=agent.get("/metrics")[1], check=True)
    assert agent.metric("samples_written_total") <= agent.metric("samples_taken_total")
    assert agent.metric("memory_bytes") > 2**20 and agent.metric("sampling") == 1


def test_go_tool_pprof_reads_the_endpoint(agent, tmp_path):
    url = f"http://127.0.0.1:{agent.port}/debug/pprof/profile"
    traces = subprocess.check_output(
        [DEBIAN_GO, "tool", "pprof", "-traces", "-seconds", "1", url], text=True,
        env={**os.environ, "GOROOT": "", "PPROF_TMPDIR": tmp_path, "no_proxy": "*"})
    assert re.search(r"inner\s+outer\s+main\s", traces), traces
    assert "Type: cpu" in traces


def test_a_profile_has_the_format_and_the_pods_that_are_asked_for(agent):
    with (agent.ask("/profile?seconds=1") as plain, agent.ask("/profile?seconds=1&pod=*") as pods,
          agent.ask("/profile?seconds=1&format=svg") as svg):
        Stacks.parse(plain.getresponse().read().decode()).assert_chain("main", "outer", "inner",
                                                                       at_least=10)
        response = pods.getresponse()
        assert (response.status, response.read()) == (200, b"")
        response = svg.getresponse()
        assert response.headers["Content-Type"] == "image/svg+xml" and b"inner" in response.read()


def test_bad_requests_are_explained(agent):
    for path, status, text in [("/", 404, b"/metrics"), ("/profile?seconds=601", 400, b"600"),
                               ("/profile?seconds=nan", 400, b"seconds"),
                               ("/profile?seconds=", 400, b"seconds"),
                               ("/profile?format=gif", 400, b"collapsed"),
                               ("/profile?pods=web", 400, b"'pods'"),
                               ("/profile?seconds", 400, b"malformed"),
                               ("/" + "x" * 20000, 431, b"too large")]:
        answer = agent.get(path)
        assert answer[0] == status and text in answer[1], (path[:40], answer)
    assert agent.status("/metrics", method="POST") == 405
    assert agent.get("/healthz", method="HEAD") == (200, b"")
    with agent.connect() as client:
        client.sendall(b"\x16\x03\x01\x00\n")
        assert client.recv(12) == b"HTTP/1.1 400"


def test_the_token_guards_profiles_and_follows_its_file(hostprof, busy, tmp_path):
    (tmp_path / "token").write_text("first-secret\n")
    agent = Agent(hostprof, "-v", "-p", busy.pid, "--token-file", tmp_path / "token")
    for path in PROFILE_PATHS:
        for wrong in (None, "first", "first-secret2", "FIRST-SECRET"):
            assert agent.status(path, token=wrong) == 401
        assert agent.status(path, token="first-secret") == 200
    assert agent.status("/metrics") == 200

    (tmp_path / "token").write_text("\ufeffsecond-secret\r\n")
    assert agent.status(BRIEF, token="first-secret") == 401
    (tmp_path / "token").write_text("")
    assert agent.status(BRIEF) == agent.status(BRIEF, token=" ") == 401
    assert agent.status(BRIEF, token="second-secret") == 200
    assert "-secret" not in agent.run.read("stderr")


FETCH = """import socket, sys
client = socket.create_connection((sys.argv[1], sys.argv[2]))
client.sendall(f"GET {sys.argv[3]} HTTP/1.1\\r\\nHost: {sys.argv[4]}\\r\\n\\r\\n".encode())
print(client.recv(12)[9:].decode())"""


def test_on_loopback_profiles_are_for_root_and_who_ran_sudo(hostprof, busy):
    agent = Agent(hostprof, "-p", busy.pid, env={"SUDO_UID": "4321"})

    def status(uid, host="localhost", path=BRIEF, address="127.0.0.1"):
        return int(subprocess.check_output([*as_user(uid), "/usr/bin/python3", "-c", FETCH, address,
                                            str(agent.port), path, host], cwd="/"))

    assert [status(uid) for uid in (0, 4321, NOBODY)] == [200, 200, 403]
    assert status(NOBODY, path=PROFILE_PATHS[1]) == 403 and status(NOBODY, path="/metrics") == 200
    for host in ("127.0.0.1:80", "[::1]", "LOCALHOST:6060"):
        assert status(0, host) == 200
    for host in ("", "rebound.test", "localhost.rebound.test:6060", "127.0.0.1.rebound.test"):
        assert status(0, host) == 403
    if os.path.exists("/proc/net/tcp6"):
        assert [status(uid, address="::ffff:127.0.0.1") for uid in (4321, NOBODY)] == [200, 403]


def test_off_loopback_profiles_need_a_token(hostprof, busy, tmp_path):
    (tmp_path / "token").write_text("secret")
    with private_network():
        agent = Agent(hostprof, "-p", busy.pid, listen="0.0.0.0:0")
        assert [agent.status(path) for path in (*PROFILE_PATHS, "/metrics")] == [403, 403, 200]
        agent = Agent(hostprof, "-p", busy.pid, "--token-file", tmp_path / "token", listen=":0")
        assert agent.status(BRIEF) == 401 and agent.status(BRIEF, token="secret") == 200


def test_bad_options_are_refused(hostprof, tmp_path):
    (tmp_path / "empty").write_text("\n")
    for address in ("6060", "127.0.0.1:", "127.0.0.1:65536", "::1:80"):
        hostprof.run("agent", "--listen", address).assert_refused(2, "no address and port")
    hostprof.run("agent", "-o", "x.folded", "--token-file", "x").assert_refused(2, "--listen")
    hostprof.run("agent", "--listen", "127.0.0.1:0", "--token-file",
                 tmp_path / "empty").assert_refused(1, "one word")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        hostprof.run("agent", "--listen", f"127.0.0.1:{taken.getsockname()[1]}").assert_refused(
            1, "listen on 127.0.0.1.*in use")


def test_profiles_are_limited_in_number_and_end_with_their_clients(agent):
    with contextlib.ExitStack() as clients:
        for _ in range(4):
            clients.enter_context(agent.ask("/profile?seconds=600"))
        assert agent.status("/healthz") == 200
        assert agent.status(BRIEF) == 429
    wait_until(lambda: agent.status(BRIEF) == 200, "the places are free again")


def test_idle_clients_keep_nobody_out(agent):
    with contextlib.ExitStack() as stack:
        clients = [stack.enter_context(agent.connect()) for _ in range(100)]
        assert agent.status("/healthz") == 200
        clients[0].setblocking(False)
        assert clients[0].recv(1) == b""


def test_a_burst_of_requests_is_answered_in_full(agent):
    with contextlib.ExitStack() as stack:
        agent.run.process.send_signal(signal.SIGSTOP)
        clients = [stack.enter_context(agent.ask("/healthz")) for _ in range(100)]
        agent.run.process.send_signal(signal.SIGCONT)
        assert [client.getresponse().status for client in clients] == [200] * 100


@pytest.mark.slow
def test_a_trickling_client_is_dropped_while_sampling_goes_on(agent):
    written = agent.metric("samples_written_total")
    with agent.connect() as client, pytest.raises(ConnectionError):
        client.settimeout(0.1)
        for _ in range(600):  # Far less than would make the request too large.
            client.send(b"G")
            with contextlib.suppress(TimeoutError):
                assert client.recv(1) == b""
    assert agent.metric("samples_written_total") > written


def test_a_waiting_client_gets_what_there_is_at_the_end(agent):
    with agent.ask("/profile?seconds=600") as connection:
        assert agent.status("/profile?seconds=0.5") == 200
        agent.run.process.send_signal(signal.SIGTERM)
        response = connection.getresponse()
        assert response.status == 200 and b";outer;inner" in response.read()
    assert agent.run.outcome().status == 0
