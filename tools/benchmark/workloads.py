"""The programs that are profiled. Each works without end, and servers listen on loopback."""

import os
import re
import shutil
import socket
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from benchmark import SOURCES, TREE, Failure, fpm, wiki
from benchmark.processes import Group, new_group, release, wait_until
from benchmark.profilers import Subject

ENDLESS_MS = "86400000"
CACHE = Path(os.environ.get("HOSTPROF_TEST_CACHE", "/var/cache/hostprof-tests"))
NGINX = CACHE / "debian/nginx/usr/sbin/nginx"
WIKI = CACHE / "debian" / "+".join(wiki.PACKAGES)
FPM = next(CACHE.glob("debian/php*-fpm/usr/sbin/php-fpm*"), CACHE / "php-fpm")
NGINX_CONF = """
daemon off; master_process off; user root; pid nginx.pid; error_log stderr;
events {{}}
http {{
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .;
    scgi_temp_path .;
    access_log /dev/null;
    server {{ listen 127.0.0.1:{port}; root .; gzip on; gzip_types *; }}
}}
"""
# Runs a program in a root that is an overlay on ours, as a container's is on its image.
IN_OVERLAY = ["unshare", "--mount", "sh", "-ec", """
    top=$0.overlay; mkdir -p "$top"; mount -t tmpfs none "$top"; cd "$top"; mkdir upper work root
    mount -t overlay none -o lowerdir=/,upperdir=upper,workdir=work root
    cp "$0" root/program; exec chroot root /program "$@" """]


@dataclass
class Stage:
    """Where a workload runs. Its clients are apart, so that they are not profiled."""
    work: Group
    clients: Group
    folder: Path
    prefix: Sequence[str]
    # perf follows only the children that are forked later.
    with_workers: list[int] = field(default_factory=list)

    def subject(self) -> Subject:
        return Subject(self.with_workers or [process.pid for process in self.work.started],
                       self.work.cgroup)

    def check_alive(self) -> None:
        self.work.check_alive()
        self.clients.check_alive()

    def warm_up(self, cpu_s: float) -> None:
        def is_warm() -> bool:
            self.check_alive()
            return self.work.cpu_seconds() >= cpu_s
        wait_until(is_warm, "the workload is warm")


Progress = Callable[[], int]


@contextmanager
def new_stage(folder: Path, prefix: Sequence[str] = ()) -> Iterator[Stage]:
    with new_group() as work, new_group() as clients:
        yield Stage(work, clients, folder, prefix)


def build(name: str, folder: Path) -> Path:
    """With frame pointers, so that every profiler has the whole stack to walk."""
    program = folder / name
    if not program.exists():
        subprocess.run(["gcc", "-O2", "-pthread", "-fno-omit-frame-pointer",
                        *SOURCES.glob(f"*/{name}.c"), "-o", program], check=True)
    return program


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def await_listener(stage: Stage, port: int) -> None:
    def is_listening() -> bool:
        stage.check_alive()
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0
    wait_until(is_listening, "the server listens")


def python(script: str, arguments: list[str], stage: Stage) -> None:
    release(stage.work.prepare([sys.executable, "-S", "-B", SOURCES / "python" / script, ENDLESS_MS,
                                *arguments]))
    stage.warm_up(0.2)


def shell(stage: Stage) -> None:
    stage.work.start(["sh", "-c", "while :; do :; done"])


def redis(stage: Stage, launcher: Sequence[str] = ()) -> Progress:
    # The binary of redis-tools is the server too, under the server's name.
    server, port = stage.folder / "redis-server", free_port()
    if not server.exists():
        shutil.copy(str(shutil.which("redis-check-rdb")), server)
    stage.work.start([*stage.prefix, *launcher, server, "--bind", "127.0.0.1", "--port", str(port),
                      "--save", "", "--dir", stage.folder])
    await_listener(stage, port)
    stage.clients.start([*stage.prefix, "redis-benchmark", "-h", "127.0.0.1", "-p", str(port), "-q",
                         "-n", "2000000000", "-c", "20", "-P", "8", "-r", "10000",
                         "set", "key:__rand_int__", "value"])
    stage.warm_up(0.3)

    def commands() -> int:
        with socket.create_connection(("127.0.0.1", port)) as client:
            client.sendall(b"INFO stats\r\n")
            for line in client.makefile():
                if found := re.match(r"total_commands_processed:(\d+)", line):
                    return int(found[1])
        raise Failure("redis does not count its commands")
    return commands


def nginx(stage: Stage) -> None:
    port = free_port()
    (stage.folder / "nginx.conf").write_text(NGINX_CONF.format(port=port))
    stage.work.start([shutil.which("nginx") or NGINX, "-p", stage.folder, "-c", "nginx.conf",
                      "-e", "stderr"])
    await_listener(stage, port)
    stage.clients.start(["wrk", "-t1", "-c16", "-d24h", "-H", "Accept-Encoding: gzip",
                         f"http://127.0.0.1:{port}/nginx.conf"])
    stage.warm_up(0.3)


def gcc(stage: Stage) -> None:
    script = ('while :; do for file in "$0"/src/base/*.c; do '
              'TMPDIR="$1" gcc -O2 -g -D_GNU_SOURCE -I"$0/src" -I"$0" -c "$file" -o "$1/out.o"; '
              'done; done')
    stage.work.start(["sh", "-ec", script, TREE, stage.folder])
    stage.warm_up(0.3)


def javac(stage: Stage) -> None:
    subprocess.run(["javac", "--release", "8", "-d", stage.folder,
                    SOURCES / "java/shop/Compile.java", SOURCES / "java/shop/Workload.java"],
                   check=True)
    release(stage.work.prepare(["java", "-XX:-UsePerfData", "-cp", stage.folder, "shop.Compile",
                                ENDLESS_MS]))


def typescript(stage: Stage) -> None:
    release(stage.work.prepare([*stage.prefix, "node", SOURCES / "node/compile.js", ENDLESS_MS]))


def rubocop(stage: Stage) -> None:
    release(stage.work.prepare([*stage.prefix, "ruby", SOURCES / "ruby/lint.rb", ENDLESS_MS]))


def mediawiki(stage: Stage) -> None:
    stage.work.start([*stage.prefix, "env", fpm.extensions_of_cli(FPM.name),
                      wiki.install(WIKI, stage.folder), FPM, *fpm.configure(stage.folder)])
    wait_until(lambda: fpm.is_listening(stage.folder), "FPM listens")
    if wiki.PROOF not in fpm.request(stage.folder, wiki.index(WIKI), wiki.QUERY):
        raise Failure("MediaWiki does not serve its page")
    stage.with_workers = stage.work.pids()
    stage.clients.start([sys.executable, "-P", fpm.__file__, stage.folder, wiki.index(WIKI),
                         wiki.QUERY])


def warmed(start: Callable[[Stage], None], cpu_s: float, stage: Stage) -> None:
    start(stage)
    stage.warm_up(cpu_s)


def execs(enter: Sequence[str], stage: Stage) -> Progress:
    dots = stage.folder / "dots"
    with open(dots, "wb") as output:
        stage.work.start([*stage.prefix, *enter, build("exec_loop", stage.folder), "/bin/true"],
                         stdout=output)
    stage.warm_up(0.3)
    return lambda: dots.stat().st_size


PYTHONS = {"python": partial(python, "mix.py", []),
           "deep-python": partial(python, "deep.py", ["47"])}
SCRIPTS = {"typescript": typescript, "rubocop": rubocop, "mediawiki": mediawiki}
COLD = {"shell": shell, "javac": javac, **SCRIPTS}
PROFILED: dict[str, Callable[[Stage], object]] = {
    **PYTHONS, "redis": redis, "nginx": nginx, "gcc": gcc, "javac": partial(warmed, javac, 10),
    **{name: partial(warmed, start, 3) for name, start in SCRIPTS.items()}}
EXECS = {"execs": partial(execs, []), "container-execs": partial(execs, IN_OVERLAY)}
COUNTED: dict[str, Callable[[Stage], Progress]] = {"redis": redis, **EXECS}
NAMES = list(PROFILED | COUNTED)
