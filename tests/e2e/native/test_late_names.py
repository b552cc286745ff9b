"""report and diff name saved profiles. The judge is what addr2line, or a recording, says."""

import gzip
import json
import re
import shutil
import subprocess
import threading

import pytest

from harness import debian
from harness.stacks import Stacks
from harness.workloads import ENDLESS_MS, build, build_id, source_of, twin
from test_debuginfod import Program, StandIn

CHAIN = ("main", "outer", "inner")
INLINED_CHAIN = ("main", "host", "middle_[i]", "leaf_[i]", "callee")


class Saved:
    """A profile of a stripped program, which is gone."""

    def __init__(self, hostprof, folder, whole, *options):
        self.hostprof, self.whole, self.id = hostprof, whole, build_id(whole)
        self.path, self.symbols = folder / "saved.pb.gz", folder / "symbols"
        self.program = folder / whole.name
        subprocess.run(["objcopy", "--strip-all", whole, self.program], check=True)
        outcome = hostprof.run("-F", 999, *options, "-o", self.path, "--", self.program, 200)
        assert outcome.status == 0
        self.program.unlink()

    def install(self, place="{name}.debug", whole=None):
        path = self.symbols / place.format(name=self.whole.name, path=str(self.program)[1:],
                                           id=f"{self.id[:2]}/{self.id[2:]}")
        path.parent.mkdir(parents=True, exist_ok=True)
        subprocess.run(["objcopy", "--only-keep-debug", whole or self.whole, path], check=True)
        return path

    def report(self, *options):
        return report(self.hostprof, self.path, "--debug-dir", self.symbols, *options)


def report(hostprof, *arguments, **options):
    outcome = hostprof.run("report", *arguments, **options)
    assert outcome.status == 0
    outcome.stacks = Stacks.parse(outcome.stdout)
    return outcome


@pytest.fixture
def spin(hostprof, tmp_path):
    return Saved(hostprof, tmp_path, build("spin", "-g", "-Wl,--build-id"))


@pytest.mark.parametrize("place", [
    "{name}.debug", "{name}", "{path}.debug", ".build-id/{id}.debug",
    "usr/lib/debug/.build-id/{id}.debug", "usr/lib/debug/{path}.debug"])
def test_places_of_the_debug_file(hostprof, spin, place):
    spin.install(place)
    before, after = report(hostprof, spin.path).stacks, spin.report().stacks

    assert not before.holding("inner").total()
    after.assert_chain(*CHAIN)
    assert after.total() == before.total()


@pytest.mark.parametrize("flags", [(), ("-no-pie",), ("-fuse-ld=lld",), ("-fuse-ld=gold",),
                                   ("-static",), ("-gz",)], ids=" ".join)
def test_names_are_those_of_addr2line(hostprof, tmp_path, flags):
    saved = Saved(hostprof, tmp_path, build("spin", "-g", "-Wl,--build-id", *flags))
    saved.install()
    [(before, _)] = report(hostprof, saved.path).stacks.most_common(1)
    after = saved.report().stacks
    addresses = [frame.split("+")[1] for frame in before if frame.startswith("spin+")]
    names = subprocess.check_output(["addr2line", "-fe", saved.whole, *addresses], text=True)
    expected = names.splitlines()[::2]

    after.assert_chain(*CHAIN)
    assert after.holding(*expected[expected.index("main"):]).total() > after.total() / 2


def test_a_debug_file_that_keeps_the_segments(spin):
    """As eu-strip makes them for RPM packages."""
    strip = debian.program(debian.unpacked("elfutils"), "eu-strip")
    subprocess.run([*strip, "-f", spin.install(), "-o", spin.program, spin.whole], check=True)
    spin.program.unlink()

    spin.report().stacks.assert_chain(*CHAIN)


def test_inlines_from_a_package_made_with_dwz(hostprof, tmp_path):
    saved = Saved(hostprof, tmp_path, build("inlined", "-g", "-Wl,--build-id"))
    files = [saved.install("usr/lib/debug/.build-id/{id}.debug"), saved.install("twin")]
    shared = "usr/lib/debug/.dwz/shared.debug"
    (saved.symbols / shared).parent.mkdir()
    subprocess.run(["dwz", "-m", saved.symbols / shared, "-M", f"/{shared}", *files], check=True)

    saved.report("--inlines").stacks.assert_chain(*INLINED_CHAIN)


def test_a_recording_takes_the_root_of_a_package(hostprof, spin):
    spin.install("usr/lib/debug/.build-id/{id}.debug")
    subprocess.run(["objcopy", "--strip-all", spin.whole, spin.program], check=True)

    recording = hostprof.record("--debug-dir", spin.symbols, "--", spin.program, 200)
    recording.stacks.assert_chain(*CHAIN)


def test_filters_see_the_names(spin):
    spin.install()
    whole = spin.report().stacks

    assert spin.report("--include", "^inner$").stacks == whole.holding("inner")
    assert spin.report("--exclude", "^inner$").stacks == whole - whole.holding("inner")


def test_times_and_labels_stay(hostprof, spin, tmp_path):
    spin.install()
    spin.report("-o", tmp_path / "named.pb.gz")

    for cut in (["--until", "+0.1s"], ["--since", "+0.1s", "--comm", "spin", "--group-by", "pid"]):
        before = report(hostprof, spin.path, *cut).stacks
        after = report(hostprof, tmp_path / "named.pb.gz", *cut).stacks
        assert (after.total(), after.roots()) == (before.total(), before.roots())
        assert after == spin.report(*cut).stacks and after.holding("inner").total()


def test_waits_keep_their_time(hostprof, tmp_path):
    saved = Saved(hostprof, tmp_path, build("nap", "-g", "-Wl,--build-id"), "--mode", "wall")
    saved.install()

    for cut in ([], ["--min-wait", "50ms"]):
        after = saved.report(*cut).stacks
        assert after.total() == report(hostprof, saved.path, *cut).stacks.total()
        assert after.holding("main").total() > 150_000


def test_inlines_and_lines(hostprof, tmp_path):
    saved = Saved(hostprof, tmp_path, build("inlined", "-g", "-Wl,--build-id"))
    saved.install()
    source = source_of("inlined").read_text().splitlines()
    host, middle, leaf = (source.index(f"\t{name}(ms);") + 1
                          for name in ("middle", "leaf", "callee"))
    both = saved.report("--inlines", "--lines").stacks

    saved.report().stacks.assert_chain("main", "host", "callee")
    saved.report("--inlines").stacks.assert_chain(*INLINED_CHAIN)
    assert saved.report("--lines").stacks.holding(f"host (inlined.c:{host})").total() > 50
    assert both.holding(f"host (inlined.c:{host})", f"middle (inlined.c:{middle})_[i]",
                        f"leaf (inlined.c:{leaf})_[i]").total() > 50
    for first, second in (("--inlines", "--lines"), ("--lines", "--inlines")):
        saved.report(first, "-o", tmp_path / "half.pb.gz")
        assert report(hostprof, tmp_path / "half.pb.gz", "--debug-dir", saved.symbols,
                      second).stacks == both


def test_a_program_that_is_still_there_gives_its_inlines(hostprof, tmp_path):
    path = tmp_path / "saved.pb.gz"
    hostprof.run("-F", 999, "-o", path, "--", build("inlined", "-g", "-Wl,--build-id"), 200)

    report(hostprof, path, "--inlines").stacks.assert_chain(*INLINED_CHAIN)


def test_another_build_gives_no_name(hostprof, tmp_path):
    saved = Saved(hostprof, tmp_path, twin("first", "-g"))
    for place in ("{name}.debug", ".build-id/{id}.debug"):
        saved.install(place, twin("other", "-g"))
    outcome = saved.report()

    assert outcome.stacks == report(hostprof, saved.path).stacks
    assert outcome.lines(f"{saved.program} still has unnamed frames; its build id is {saved.id}")


def test_another_build_with_the_same_id_gives_no_name(hostprof, spin):
    spin.install(whole=build("spin", "-g", "-O0", f"-Wl,--build-id=0x{spin.id}"))
    outcome = spin.report()

    assert outcome.stacks == report(hostprof, spin.path).stacks
    assert "but other functions" in outcome.warnings[0]


def test_a_damaged_debug_file_gives_no_name(hostprof, spin):
    path = spin.install()
    path.write_bytes(path.read_bytes()[:1500])

    assert spin.report().stacks == report(hostprof, spin.path).stacks


def test_a_build_id_that_is_no_number_is_not_looked_up(hostprof, spin, tmp_path):
    program = Program(tmp_path)
    spin.path.write_bytes(gzip.decompress(spin.path.read_bytes()).replace(
        spin.id.encode(), b"../" + spin.id[3:].encode()))

    with StandIn(program) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        outcome = hostprof.run("report", "-v", spin.path, env=program.environment(server.url))
        server.shutdown()
    assert outcome.status == 0 and not re.search("debuginfod.*spin", outcome.log)


def test_collapsed_stacks_cannot_be_named(hostprof, spin, tmp_path):
    spin.install()
    before = report(hostprof, spin.path)
    spin.path.write_text(before.stdout)
    outcome = spin.report()

    assert outcome.stacks == before.stacks and "no addresses to name" in outcome.warnings[0]


def test_debuginfod_is_waited_for(hostprof, spin, tmp_path):
    program = Program(tmp_path)
    program.path.unlink()

    with StandIn(program) as server:
        server.pause_s = 0.3
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        outcomes = [hostprof.run("report", spin.path, env=program.environment(server.url))
                    for _ in range(2)]
        server.shutdown()
    for outcome in outcomes:
        Stacks.parse(outcome.stdout).assert_chain(*CHAIN)
    assert server.requests == 1


def test_diff_matches_two_builds_by_name(hostprof, tmp_path):
    sides = []
    for level in ("-O1", "-O2"):
        (tmp_path / level).mkdir()
        sides.append(Saved(hostprof, tmp_path / level,
                           build("spin", "-g", "-Wl,--build-id", level)))
        sides[-1].install()
    outcome = hostprof.run("diff", *(word for side in sides
                                     for word in (side.path, "--debug-dir", side.symbols)))

    rows = [line.rsplit(" ", 2) for line in outcome.stdout.splitlines()]
    assert any(";".join(CHAIN) in stack and min(int(before), int(after)) > 50
               for stack, before, after in rows)


def test_the_folder_of_an_agent(hostprof, prepare, spin, tmp_path):
    spin.install()
    subprocess.run(["objcopy", "--strip-all", spin.whole, spin.program], check=True)
    workload = prepare(spin.program, ENDLESS_MS).release()
    folder, summary = tmp_path / "profiles", tmp_path / "summary.json"
    hostprof.run("agent", "-p", workload.pid, "-F", 999, "-d", "1500ms", "--interval", "100ms",
                 "--output-dir", folder, "--summary", summary)
    shutil.move(spin.program, tmp_path / "elsewhere")
    named = report(hostprof, folder, "--debug-dir", spin.symbols).stacks

    named.assert_chain(*CHAIN)
    assert named.total() == report(hostprof, folder).stacks.total()
    assert named.total() == json.loads(summary.read_text())["samples"]["written"]
    assert named.holding("inner") == report(
        hostprof, folder, "--debug-dir", spin.symbols, "--include", "^inner$").stacks
