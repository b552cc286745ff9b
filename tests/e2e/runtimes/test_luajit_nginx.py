"""Debian's nginx with OpenResty's module and libraries, judged by LuaJIT's own profiler."""

import urllib.request
from pathlib import Path

import pytest

from harness import debian
from harness.languages.lua import functions, openrestys_library, running, script
from harness.ports import free_port, is_listening
from harness.processes import let_work
from harness.stacks import TRUNCATED, UNKNOWN, has_run
from harness.waiting import PATIENCE_S, wait_until
from native.test_servers import start_http_load

STAGES = ("parse", "price", "render")
CONF = """
load_module {folder}/usr/lib/nginx/modules/ndk_http_module.so;
load_module {folder}/usr/lib/nginx/modules/ngx_http_lua_module.so;
daemon off;
user root;
pid nginx.pid;
events {{}}
http {{
    access_log off;
    client_body_temp_path body; proxy_temp_path proxy; fastcgi_temp_path fastcgi;
    uwsgi_temp_path uwsgi; scgi_temp_path scgi;
    lua_package_path "{folder}/usr/share/lua/5.1/?.lua;{scripts}/?.lua";
    server {{
        listen 127.0.0.1:{port};
        location / {{ content_by_lua_block {{ require("shop").serve() }} }}
        location /profile {{ content_by_lua_block {{ require("shop").profile() }} }}
    }}
}}
"""


def start_nginx(children, prefix, port):
    """Gives the pid of its worker."""
    folder = debian.unpacked("nginx", "libnginx-mod-http-lua", "libnginx-mod-http-ndk",
                             "lua-resty-core", "lua-resty-lrucache")
    (prefix / "nginx.conf").write_text(CONF.format(folder=folder, port=port,
                                                   scripts=script("shop").parent))
    env, libraries, nginx = debian.program(folder, "nginx")
    # The module takes either LuaJIT, and so the folder may have the other.
    master = children.start([env, libraries.replace("=", f"={openrestys_library().parent}:", 1),
                             nginx, "-p", prefix, "-c", "nginx.conf", "-e", "stderr"])
    workers = Path(f"/proc/{master.pid}/task/{master.pid}/children")
    wait_until(lambda: is_listening(port) and workers.read_text(), "nginx has a worker")
    return int(workers.read_text())


def own_counts(port):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(f"http://127.0.0.1:{port}/profile", None, PATIENCE_S) as answer:
        return [int(count) for count in answer.read().split()]


def shares(counts):
    return [count / sum(counts) for count in counts]


def test_nginx(hostprof, children, tmp_path):
    port = free_port()
    worker = start_nginx(children, tmp_path, port)
    start_http_load(children, port)
    let_work(worker, 0.1)

    run = hostprof.start("-p", worker, "-F", 1999)
    let_work(worker, 0.5)
    recording = run.stop()
    wait_until(lambda: sum(own_counts(port)) >= 300, "LuaJIT's profiler has enough samples")

    stacks = recording.stacks
    stacks.assert_most(lambda stack: TRUNCATED not in stack
                       and "ngx_process_events_and_timers" in stack, 0.98, at_least=700)
    # Only the code that PCRE has compiled is nameless, and it must not be taken for a trace.
    stacks.holding(UNKNOWN).assert_all(
        lambda stack: TRUNCATED in stack or "parse" in functions(stack)
        and any(has_run(stack, ("ngx_http_lua_ffi_exec_regex", match))
                for match in ("pcre_exec", "pcre2_match_8")))
    for stage in STAGES:
        running(stacks, stage).assert_all(
            lambda stack: TRUNCATED in stack or "ngx_http_lua_run_thread" in stack
            and functions(stack)[1:3] == ("shop.serve", stage))
    ours = shares([running(stacks, stage).total() for stage in STAGES])
    print(ours, shares(own_counts(port)))
    assert ours == pytest.approx(shares(own_counts(port)), abs=0.1)
    assert recording.process(worker)["runtime"] == "luajit" and not recording.warnings
