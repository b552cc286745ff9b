"""hostprof jmaps, judged by perf and by the JVM's own list of its code."""

import re
import shutil
import subprocess

import pytest

from harness import host
from harness.languages.java import every_jdk, java_command, java_container, java_home
from harness.workloads import ENDLESS_MS

COMPILED = ("-Xbatch", "-XX:TieredStopAtLevel=1", "-XX:-Inline")
WARM_UP_ROUNDS = 3000
# The program is opened first, since it may itself be under /tmp.
WITH_OTHER_TMP = 'exec 9<"$1"; shift; mount --bind "$0" /tmp && exec /proc/self/fd/9 "$@"'


@pytest.fixture
def tmp(tmp_path):
    """What jmaps and perf see as /tmp: the real one is for the host's pids."""
    (tmp_path / "tmp").mkdir()
    return tmp_path / "tmp"


def with_tmp(tmp):
    return ["unshare", "--mount", "sh", "-c", WITH_OTHER_TMP, tmp]


@pytest.fixture
def jmaps(hostprof, tmp):
    return lambda *arguments: hostprof.run("jmaps", *arguments, prefix=with_tmp(tmp))


@pytest.fixture
def start_container(containers, prepare):
    def start(**options):
        container = java_container(containers, "Chain", ENDLESS_MS, WARM_UP_ROUNDS, flags=COMPILED,
                                   **options)
        return container, prepare(*container.command)
    return start


def entries(path):
    found = [re.fullmatch(r"([0-9a-f]+) ([0-9a-f]+) (.+)", line)
             for line in path.read_text().splitlines()]
    assert all(found)
    return sorted((int(match[1], 16), int(match[2], 16), match[3]) for match in found)


def names(path):
    return {name for _, _, name in entries(path)}


@pytest.mark.slow
@pytest.mark.parametrize("options", [(), ("--in-container",)], ids=["host", "in_container"])
def test_perf_names_the_methods_of_a_container(jmaps, start_container, tmp, options):
    if not shutil.which("perf"):
        host.lacks("needs perf")

    def perf(*arguments):
        return subprocess.check_output([*with_tmp(tmp), shutil.which("perf"), *map(str, arguments)],
                                       cwd=tmp.parent, env={"PATH": "/usr/bin:/bin"}, text=True)

    def report():
        return perf("report", "-i", "perf.data", "--stdio", "--sort", "symbol")

    container, workload = start_container(writable_tmp=bool(options))
    workload.release()
    perf("record", "-q", "-N", "--no-bpf-event", "-e", "cpu-clock", "-p", container.pid,
         "-o", "perf.data", "--", "sleep", 0.5)
    assert "shop.Chain" not in report()

    outcome = jmaps(*options)

    assert outcome.status == 0 and not outcome.warnings
    assert outcome.stdout == (f"/proc/{container.pid}/root/tmp/perf-1.map\n" if options else
                              f"/tmp/perf-{container.pid}.map\n")
    assert re.search(r"\] shop\.Chain\.inner\b", report())


@every_jdk
def test_map_has_methods_and_stubs_without_overlaps(jmaps, start_container, tmp, jdk):
    container, _ = start_container(jdk=jdk)

    assert jmaps(container.pid).status == 0

    path = tmp / f"perf-{container.pid}.map"
    assert {"shop.Chain.outer", "shop.Chain.inner", "Interpreter"} <= names(path)
    assert any(name.endswith("arraycopy") for name in names(path))
    listed = entries(path)
    assert all(start + size <= after[0] for (start, size, _), after in zip(listed, listed[1:]))


def test_addresses_are_those_that_the_jvm_gives(jmaps, prepare, tmp):
    jvm = prepare(*java_command("Chain", 1, WARM_UP_ROUNDS, flags=COMPILED))
    own = subprocess.check_output([java_home() / "bin/jcmd", str(jvm.pid), "Compiler.codelist"],
                                  text=True)
    want = {(int(start, 16), name) for name, start in
            re.findall(r" (shop\.Chain\.\w+)\(.*\[0x\w+, 0x(\w+) - ", own)}

    assert jmaps(jvm.pid).status == 0

    assert len(want) >= 5
    assert want <= {(start, name) for start, _, name in entries(tmp / f"perf-{jvm.pid}.map")}


def test_links_are_replaced_and_not_followed(jmaps, start_container, tmp, tmp_path):
    container, _ = start_container(writable_tmp=True)
    precious = tmp_path / "precious"
    precious.write_text("kept")
    (tmp / "precious").write_text("kept")
    outer, inner = tmp / f"perf-{container.pid}.map", container.root / "tmp/perf-1.map"
    outer.symlink_to("precious")
    inner.symlink_to(precious)

    assert jmaps().status == jmaps("--in-container").status == 0

    assert precious.read_text() == (tmp / "precious").read_text() == "kept"
    for path in (outer, inner):
        assert not path.is_symlink() and "shop.Chain.inner" in names(path)


def test_tmp_that_is_a_link_is_refused(jmaps, start_container):
    container, _ = start_container(writable_tmp=True)
    shutil.rmtree(container.root / "tmp")
    (container.root / "elsewhere").mkdir()
    (container.root / "tmp").symlink_to("elsewhere")

    jmaps("--in-container").assert_refused(1, "its /tmp is a link")

    assert not list((container.root / "elsewhere").iterdir())


def test_read_only_tmp_is_explained(jmaps, start_container):
    start_container()

    jmaps("--in-container").assert_refused(1, "Read-only file system; without --in-container")


def test_full_disk_leaves_the_old_map(jmaps, start_container, tmp):
    container, _ = start_container()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=8k", "tmpfs", tmp], check=True)
    try:
        old = tmp / f"perf-{container.pid}.map"
        old.write_text("1 1 old\n")

        jmaps().assert_refused(1, "No space left")

        assert list(tmp.iterdir()) == [old] and old.read_text() == "1 1 old\n"
    finally:
        subprocess.run(["umount", tmp], check=True)


def test_bad_pid_does_not_stop_the_others(jmaps, start_container, busy):
    container, _ = start_container()

    outcome = jmaps(busy.pid, 2**31 - 1, container.pid)

    assert (outcome.status, outcome.stdout) == (1, f"/tmp/perf-{container.pid}.map\n")
    assert outcome.errors == [
        f"hostprof: error: process {busy.pid}: it is no JVM: it has not loaded libjvm.so",
        f"hostprof: error: process {2**31 - 1}: it is not running"]


def test_without_a_jvm(jmaps):
    outcome = jmaps()

    assert (outcome.status, outcome.stdout) == (0, "") and outcome.lines("found no JVM")
    jmaps("java").assert_refused(2, "'java' is no pid")
