"""hostprof fdtransfer, with clients that are unprivileged and in namespaces of their own."""

import bisect
import errno
import os
import resource
import signal
from pathlib import Path

import pytest

from harness.fdtransfer import (DISABLED, KALLSYMS, KALLSYMS_REQUEST, MAIN_TID, SAMPLE_CALLCHAIN,
                                UID, Client, Reply, attr, granted, perf_request, refused)
from harness.waiting import wait_until

READY = "hostprof: ready on"
MAX_EVENTS = 4096

FORBIDDEN = {
    "raw samples": {"sample_type": SAMPLE_CALLCHAIN | 1 << 10},
    "branch samples": {"sample_type": 1 << 11, "branch_sample_type": 1 << 3},
    "user registers": {"sample_type": 1 << 12, "regs_user": 1},
    "kernel registers": {"sample_type": 1 << 18, "regs_intr": 1},
    "physical addresses": {"sample_type": 1 << 19},
    "tracepoint": {"type": 2, "config": 1},
    "breakpoint": {"type": 5, "bp_type": 2, "config1": 0x10000, "config2": 8},
    "probe": {"type": 6, "probe": b"vfs_read"},
    "children's events": {"flags": DISABLED | 1 << 1},
    "ksymbol records": {"flags": DISABLED | 1 << 29},
}


@pytest.fixture
def folder(tmp_path):
    made = tmp_path / "shared"
    made.mkdir()
    made.chmod(0o777)
    return made


@pytest.fixture
def new_client(hostprof, children, folder):
    return lambda **options: Client(children, folder, **options)


@pytest.fixture
def serve(hostprof, folder):
    def start(*arguments, socket=folder / "socket"):
        return hostprof.launch("fdtransfer", "--socket", socket, *arguments).wait_for_log(READY)
    return start


@pytest.fixture(params=["--pid", "--uid"])
def client(request, new_client, serve):
    """A connected client, once for each way of choosing it."""
    made = new_client()
    made.server = serve(request.param, made.pid if request.param == "--pid" else UID)
    return made.connect()


def open_events(pid):
    """A mapping keeps an event open, as a descriptor does."""
    return Path(f"/proc/{pid}/maps").read_text().count("[perf_event]")


def assert_ends_cleanly(server, folder):
    outcome = server.outcome()
    assert outcome.status == 0 and not outcome.errors, outcome.log
    assert not list(folder.iterdir())


def test_each_layout(client):
    tid = int(client.do("thread"))

    for layout in ("3.0", "4.0", "4.1"):
        for size in (96, 112, 120, 128, 136):
            assert client.ask(perf_request(tid, layout, size=size)) == granted(tid), (layout, size)
            assert client.do("map") == "0"


def test_padding_may_hold_anything(client):
    """Also what the 3.0 layout has in its place: the size of an attr that fits the length."""
    for cpu in (-1, min(os.sched_getaffinity(0))):
        for layout, size in (("4.0", 128), ("4.0", 136), ("4.1", 137)):
            request = perf_request(layout=layout, cpu=cpu, padding=size.to_bytes(4, "little"))
            assert client.ask(request) == granted(), (cpu, layout, size)


def test_many_threads_at_once(client):
    assert client.do("crowd", perf_request()) == "64"


def test_each_kallsyms_is_read_from_its_start(client, folder):
    for _ in range(2):
        assert client.ask(KALLSYMS_REQUEST) == Reply(8, KALLSYMS, 0, 0, True)
        assert client.do("save", "kallsyms") == "0"
        assert " vfs_read\n" in (folder / "kallsyms").read_text()


@pytest.mark.parametrize("option, uid", [("--pid", UID), ("--pid", 0), ("--uid", 0)])
def test_a_stranger_is_refused(new_client, serve, option, uid):
    """These get past the socket's permissions."""
    chosen, stranger = new_client(), new_client(uid=uid)
    serve(option, chosen.pid if option == "--pid" else UID)

    for request in (perf_request(), KALLSYMS_REQUEST):
        assert stranger.connect().ask(request) is None

    assert chosen.connect().ask(perf_request()) == granted()


def test_another_user_is_refused(new_client, serve, folder):
    serve("--uid", UID)
    (folder / "socket").chmod(0o777)

    assert new_client(uid=UID + 1).connect().ask(KALLSYMS_REQUEST) is None
    assert new_client().connect().ask(perf_request()) == granted()


def test_foreign_tids_are_refused(client, new_client):
    neighbour = new_client()
    neighbours_thread = int(neighbour.do("thread"))

    for tid in (neighbours_thread, neighbour.pid, client.server.pid, client.pid, 2**31 - 1):
        assert client.ask(perf_request(tid)) == refused(errno.ESRCH, tid)

    assert client.ask(perf_request()) == granted()


def test_only_events_of_a_thread_pass(client):
    """To the kernel, -1 would be every process, and 0 the server."""
    for tid, cpu in ((-1, 0), (-1, -1), (0, -1), (-2, 0)):
        reply = client.ask(perf_request(tid, cpu=cpu))
        assert reply.errno and reply == refused(reply.errno, tid)

    assert client.ask(perf_request(-1, cpu=0)).errno == errno.EACCES
    assert client.ask(perf_request()) == granted()


def test_forbidden_fields_are_refused(client):
    for name, fields in FORBIDDEN.items():
        for layout in ("3.0", "4.0", "4.1"):
            assert client.ask(perf_request(layout=layout, **fields)) == refused(errno.EACCES), name

    assert client.ask(perf_request()) == granted()


def test_malformed_messages_are_refused(client):
    whole = perf_request(layout="4.0")

    for message in (whole[:2], whole[:4], whole[:8], whole[:40], whole[:-1], whole + b"no end",
                    whole + b"x" * 8000, b"\7\0\0\0"):
        reply = client.ask(message)
        assert reply.errno and not reply.has_fd, message

    assert client.ask(whole[:40]).tid == MAIN_TID
    assert client.ask(whole) == granted()


def test_connections_are_capped(new_client, serve):
    serve("--uid", UID)
    greedy, late = new_client(), new_client()
    for _ in range(64):
        assert greedy.connect().ask(perf_request()) == granted()

    assert late.connect().ask(perf_request()) is None
    greedy.end()
    wait_until(lambda: late.connect().ask(perf_request()) == granted(), "there is room again")


def hoard(new_client):
    """A client that keeps as many events as one connection gives."""
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    if limits[1] < MAX_EVENTS + 100:
        pytest.skip("needs a higher limit on open files")
    resource.setrlimit(resource.RLIMIT_NOFILE, (limits[1], limits[1]))
    greedy = new_client().connect()
    resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    for _ in range(MAX_EVENTS):
        assert greedy.ask(perf_request()) == granted()
        assert greedy.do("keep") == "0"
    return greedy


@pytest.mark.slow
def test_a_connections_events_are_capped(new_client, serve):
    serve("--uid", UID)

    assert hoard(new_client).ask(perf_request()) == refused(errno.EMFILE)
    assert new_client().connect().ask(perf_request()) == granted()


@pytest.mark.slow
def test_events_that_outlive_their_connection_are_capped(new_client, serve):
    serve("--uid", UID)
    for _ in range(4):
        greedy = hoard(new_client)
        assert greedy.do("hangup") == "0"
    late = new_client().connect()

    assert late.ask(perf_request()) == refused(errno.EMFILE)
    greedy.end()
    wait_until(lambda: late.ask(perf_request()) == granted(), "there is room again")


def test_round_after_round_on_one_connection(new_client, serve):
    """With loop=, async-profiler closes its events and asks for new ones."""
    client = new_client()
    serve("--pid", client.pid)
    client.connect()

    for _ in range(MAX_EVENTS + 10):
        assert client.ask(perf_request()) == granted()


def test_the_kernels_errno_comes_back(client, new_client):
    tid = int(client.do("thread"))
    unknown = {"type": 0, "config": 9999, "flags": DISABLED}
    # It depends on whether there are hardware counters.
    roots_errno = int(new_client(uid=0).do("open", attr(**unknown)))

    assert client.ask(perf_request(tid, **unknown)) == refused(roots_errno, tid)
    assert client.ask(perf_request(tid, cpu=100_000)) == refused(errno.EINVAL, tid)


def test_an_abstract_socket_is_in_the_clients_network(new_client, serve):
    client = new_client()
    serve("--pid", client.pid, socket="@profiler")

    assert client.connect("@profiler").ask(perf_request()) == granted()


def test_a_path_can_be_among_the_clients_mounts(new_client, serve):
    client = new_client(private_folder="/mnt")
    serve("--pid", client.pid, socket=f"/proc/{client.pid}/root/mnt/profiler")

    assert client.connect("/mnt/profiler").ask(perf_request()) == granted()
    assert not Path("/mnt/profiler").exists()


def test_a_user_has_many_processes_and_their_events_end_with_them(new_client, serve, folder):
    server = serve("--uid", UID)
    clients = [new_client().connect() for _ in range(3)]

    for client in clients:
        assert client.ask(perf_request()) == granted()
    assert open_events(server.pid) == 3
    for client in clients:
        client.end()
    wait_until(lambda: open_events(server.pid) == 0, "the events are closed")

    assert new_client().connect().ask(perf_request()) == granted()
    server.process.send_signal(signal.SIGTERM)
    assert_ends_cleanly(server, folder)


def test_it_ends_with_its_peer_and_runs_again_at_once(new_client, serve, folder):
    for connects in (True, False, True):
        client = new_client()
        server = serve("--pid", client.pid)
        if connects:
            assert client.connect().ask(perf_request()) == granted()
        client.end()
        assert_ends_cleanly(server, folder)


def test_it_runs_again_after_it_was_killed(new_client, serve):
    killed = serve("--uid", UID)
    killed.process.kill()
    killed.outcome()

    serve("--uid", UID)

    assert new_client().connect().ask(perf_request()) == granted()


def test_it_gives_up_without_a_client(new_client, serve, folder):
    outcome = serve("--pid", new_client().pid, "--timeout", "100ms").outcome()

    assert outcome.status == 1 and outcome.errors
    assert not list(folder.iterdir())


def test_background_returns_when_the_socket_is_ready(hostprof, new_client, folder):
    client = new_client()

    outcome = hostprof.run("fdtransfer", "--socket", folder / "socket", "--pid", client.pid,
                           "--background")

    assert outcome.status == 0 and READY in outcome.log
    assert client.connect().ask(perf_request()) == granted()
    client.end()
    wait_until(lambda: not list(folder.iterdir()), "the socket is removed")


def test_a_file_in_the_way_is_kept(hostprof, folder):
    (folder / "socket").write_text("precious")

    outcome = hostprof.run("fdtransfer", "--socket", folder / "socket", "--uid", UID,
                           "--background")

    assert outcome.status == 1 and outcome.errors
    assert (folder / "socket").read_text() == "precious"


def test_kernel_stacks_on_a_hardened_host(shared_guest):
    guest = shared_guest("6.1-amd64")
    guest.sh("sysctl -w kernel.perf_event_paranoid=3 kernel.kptr_restrict=1; mkdir -m 777 /tmp/jvm")
    guest.hostprof.launch("fdtransfer", "--socket", "/tmp/jvm/socket", "--uid",
                          UID).wait_for_log(READY)
    steps = [f"open {attr().hex()}", "connect /tmp/jvm/socket", f"ask {perf_request().hex()}",
             "sample", f"ask {KALLSYMS_REQUEST.hex()}", "save /tmp/jvm/kallsyms"]

    _, own_errno, _, reply, frames, _, _ = guest.sh(
        guest.words(["printf", r"%s\n", *steps]) + " | " +
        guest.words([guest.build("fdtransfer_client"), UID])).splitlines()

    assert int(own_errno) == errno.EACCES
    assert Reply(*map(int, reply.split())) == granted()
    lines = guest.machine.read("/tmp/jvm/kallsyms").decode().splitlines()
    symbols = sorted((int(words[0], 16), words[2]) for words in map(str.split, lines))
    names = {symbols[bisect.bisect(symbols, (int(frame, 16), "~")) - 1][1]
             for frame in frames.split()}
    assert {"vfs_read", "do_syscall_64"} <= names
