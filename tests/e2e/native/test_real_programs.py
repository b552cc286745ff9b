"""The distribution's own programs, as they are shipped."""

import shutil
import subprocess

from harness.processes import let_work
from harness.stacks import UNKNOWN, has_run
from harness.waiting import wait_until


def test_redis_under_load(hostprof, children, tmp_path):
    # One binary is both programs, and goes by the name that it is called by.
    program = tmp_path / "redis-server"
    program.symlink_to(shutil.which("redis-check-rdb"))
    socket = tmp_path / "socket"
    server = children.start([program, "--port", 0, "--unixsocket", socket, "--save", ""],
                            cwd=tmp_path)
    wait_until(socket.exists, "redis listens")
    children.start(["redis-benchmark", "-s", socket, "-P", 16, "-n", 20_000, "-q", "-l",
                    "-t", "set,get,lpush,lpop,sadd,zadd"], stdout=subprocess.DEVNULL)
    let_work(server.pid, 0.05)

    run = hostprof.start("-p", server.pid, "-F", 1999)
    let_work(server.pid, 0.7)
    stacks = run.stop().stacks

    whole = stacks.where(lambda stack: stack[1] == "_start" and has_run(stack, ("main", "aeMain"))
                         and UNKNOWN not in stack)
    assert stacks.total() >= 700
    assert stacks.share(whole) >= 0.99, stacks.where(lambda stack: stack not in whole)
    assert stacks.holding("processCommand") and stacks.in_kernel()
