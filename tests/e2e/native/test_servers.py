"""Servers under load on loopback. A stack is whole if it has the outer frames of their sources."""

import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness import debian
from harness.ports import free_port, is_listening
from harness.processes import NOBODY, as_user, let_work
from harness.stacks import TRUNCATED, UNKNOWN, has_run
from harness.waiting import PATIENCE_S, wait_until
from harness.workloads import SOURCES

NGINX_CONF = """
daemon off; master_process off; pid nginx.pid; error_log stderr;
events {{}}
http {{
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .;
    scgi_temp_path .;
    access_log /dev/null;
    server {{ listen 127.0.0.1:{port}; root .; gzip on; gzip_types *; }}
}}
"""


def start_http_load(children, port, path="/"):
    children.start(["wrk", "-t1", "-c4", "-d10m", "-H", "Accept-Encoding: gzip",
                    f"http://127.0.0.1:{port}{path}"])


def record_work(hostprof, pid):
    let_work(pid, 0.05)
    run = hostprof.start("-p", pid, "-F", 1999)
    let_work(pid, 0.7)
    return run.stop().stacks


def assert_whole(stacks, *outer_frames):
    stacks.assert_most(lambda stack: TRUNCATED not in stack and UNKNOWN not in stack
                       and all(has_run(stack, run) for run in outer_frames), 0.99, at_least=700)


def test_nginx(hostprof, children, tmp_path):
    nginx, port = debian.program(debian.unpacked("nginx"), "nginx"), free_port()
    (tmp_path / "nginx.conf").write_text(NGINX_CONF.format(port=port))
    server = children.start([*nginx, "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr",
                             "-g", "user root;"])
    wait_until(lambda: is_listening(port), "nginx listens")
    start_http_load(children, port, "/nginx.conf")

    stacks = record_work(hostprof, server.pid)

    assert_whole(stacks, ("nginx", "_start"), ("main", "ngx_single_process_cycle"))
    assert stacks.holding("deflate") and stacks.in_kernel()


@pytest.fixture
def folder_of_nobody():
    """pytest's own folders are closed to other users."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        Path(folder).chmod(0o777)
        yield Path(folder)


@pytest.mark.slow
def test_postgresql(folder_of_nobody, hostprof, children):
    [package] = [name for name in debian.dependencies("postgresql") if name[-1].isdigit()]
    unpacked = debian.unpacked(package, package.replace("-", "-client-"))
    data, port = folder_of_nobody / "data", free_port()

    def start(name, *arguments):
        return children.start([*as_user(NOBODY), *debian.program(unpacked, name), *arguments],
                              cwd=folder_of_nobody)

    client = ["-h", "127.0.0.1", "-p", port, "-U", "test"]
    assert start("initdb", "--no-sync", "--no-locale", "-U", "test", data).wait(PATIENCE_S) == 0
    server = start("postgres", "-D", data, "-h", "127.0.0.1", "-p", port, "-k", "", "-F",
                   "-c", "autovacuum=off", "-c", "dynamic_shared_memory_type=mmap")
    try:
        wait_until(lambda: start("pg_isready", "-q", *client).wait() == 0, "PostgreSQL is ready")
        assert start("pgbench", *client, "-iq", "postgres").wait(PATIENCE_S) == 0
        run = hostprof.start("-p", server.pid, "-F", 1999)
        assert start("pgbench", *client, "-c2", "-t3000", "postgres").wait(PATIENCE_S) == 0
        stacks = run.stop().stacks
    finally:
        # Only a server that is asked to stop removes its shared memory and ends its workers.
        server.send_signal(signal.SIGQUIT)
        server.wait(PATIENCE_S)

    assert_whole(stacks.with_user_stack(), ("postgres", "_start"), ("main", "PostmasterMain"))
    assert stacks.holding("PostgresMain").holding("standard_ExecutorRun") and stacks.in_kernel()


@pytest.mark.slow
@pytest.mark.parametrize("mangling", [
    pytest.param((), id="legacy"),
    pytest.param(("-Csymbol-mangling-version=v0",), id="v0", marks=pytest.mark.slow),
])
def test_rust_release_build(hostprof, children, tmp_path, mangling):
    program = tmp_path / "word_server"
    subprocess.run(["/usr/bin/rustc", "--edition=2021", "-Copt-level=3", *mangling, "-o", program,
                    SOURCES / "stacks/word_server.rs"], check=True)
    server = children.start([program], stdout=subprocess.PIPE)
    start_http_load(children, int(server.stdout.readline()))

    stacks = record_work(hostprof, server.pid)

    assert_whole(stacks, ("word_server::serve",))
    stacks.holding("word_server::serve").assert_all(
        lambda stack: any(frame.endswith("::thread_start") for frame in stack))
    assert stacks.holding("word_server::Tally::of") or stacks.holding("<word_server::Tally>::of")
