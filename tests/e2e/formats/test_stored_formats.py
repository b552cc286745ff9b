"""What each release has written still opens whole. Users have such files: never change these."""

import json
import shutil
from contextlib import closing

import pytest

from harness.paths import TREE
from harness.stacks import Stacks
from harness.stores import Store
from harness.waiting import wait_until
from harness.workloads import build

SPOOL_HEAD_BYTES, SPOOL_TAIL_BYTES = 24, 4
RELEASES = sorted(folder.name for folder in (TREE / "tests/stored").iterdir())

since_0_2 = pytest.mark.parametrize("stored", RELEASES[RELEASES.index("0.2.0"):], indirect=True)


@pytest.fixture(params=RELEASES)
def stored(request, tmp_path):
    return shutil.copytree(TREE / "tests/stored" / request.param, tmp_path / "stored",
                           symlinks=True)


def report(hostprof, *arguments):
    outcome = hostprof.run("report", *arguments)
    assert outcome.status == 0 and not outcome.warnings
    return outcome.stdout


def summary_in(path):
    return json.loads(path.read_text())


def keys_and_types(value, path=()):
    if isinstance(value, dict):
        return {leaf for key in value for leaf in keys_and_types(value[key], (*path, key))}
    if isinstance(value, list):
        return {leaf for item in value for leaf in keys_and_types(item, (*path, "[]"))}
    return {(path, type(value))}


@pytest.mark.parametrize("name, unit", [
    ("cpu", "samples"), ("off-cpu", "of off-CPU time"), ("wall", "of wall time")])
def test_profiles_keep_their_stacks_and_unit(hostprof, stored, name, unit):
    for path in (stored / f"{name}.pb.gz", stored / f"{name}.folded"):
        assert report(hostprof, path) == (stored / f"{name}.folded").read_text()
        assert unit in report(hostprof, path, "--format", "table").splitlines()[0]


@since_0_2
@pytest.mark.parametrize("name, unit", [
    ("wakers", "of off-CPU time"), ("heap", "in use"), ("calls", "1200 syscall:getppid")])
def test_later_kinds_of_profile_keep_theirs(hostprof, stored, name, unit):
    assert report(hostprof, stored / f"{name}.pb.gz") == (stored / f"{name}.folded").read_text()
    assert unit in report(hostprof, stored / f"{name}.pb.gz", "--format", "table").splitlines()[0]


@since_0_2
def test_samples_keep_their_time_and_app(hostprof, stored):
    def stacks(*options):
        return Stacks.parse(report(hostprof, stored / "cpu.pb.gz", *options))

    early, late = stacks("--until", "+0.3s"), stacks("--since", "+0.3s")

    assert early + late == stacks() and "inlined" in early.roots() and "node" in late.roots()
    assert "node" not in early.roots()
    assert set(stacks("--app", "shop.py").roots()) == {"python3"}


def test_pprof_keeps_its_header_labels_and_mappings(hostprof, stored):
    header = report(hostprof, stored / "cpu.pb.gz", "--format", "table").splitlines()[0]
    report(hostprof, stored / "cpu.pb.gz", "-o", stored / "cpu.otlp")
    converted, summary = (stored / "cpu.otlp").read_bytes(), summary_in(stored / "cpu.json")

    assert header.startswith(f"{summary['samples']['written']} samples, cpu-clock, 99 Hz, host ex")
    assert "% complete" in header and b"process.pid" in converted and b"thread.name" in converted
    [process] = [entry for entry in summary["processes"] if entry["comm"] == "inlined"]
    assert process["exe"].encode() in converted and process["build_id"].encode() in converted


def test_a_diff_keeps_both_sides(hostprof, stored):
    assert report(hostprof, stored / "diff.pb.gz") == (stored / "diff.folded").read_text()


@pytest.mark.parametrize("mode", ["cpu", "wall"])
def test_the_summary_keeps_its_keys(hostprof, stored, mode):
    old = keys_and_types(summary_in(stored / f"{mode}.json"))

    summary = hostprof.record("--mode", mode, "--", "sh", "-c", f"{build('spin')} 50; exit 3",
                              status=3).summary

    new = keys_and_types(summary)
    assert summary["format_version"] == summary_in(stored / f"{mode}.json")["format_version"]
    assert {path for path, _ in old} <= {path for path, _ in new}
    assert not [path for path, kind in old for other, new_kind in new
                if path == other and kind is not new_kind and type(None) not in (kind, new_kind)]


def test_the_agent_s_folder_is_read_and_taken_over(hostprof, stored, busy):
    folder = stored / "profiles"
    old = set(folder.glob("hostprof-*"))

    total = Stacks.parse(report(hostprof, *old)).total()
    outcome = hostprof.run("agent", "-p", busy.pid, "-d", "100ms", "--format", "pprof",
                           "--output-dir", folder, "--keep", 1)

    assert total == summary_in(stored / "agent.json")["samples"]["written"]
    [new] = folder.glob("hostprof-*")
    assert outcome.status == 0 and new not in old and (folder / "latest.pb.gz").samefile(new)


def assert_spool_is_sent(hostprof, stored, busy, kind, url):
    bodies = [path.read_bytes()[SPOOL_HEAD_BYTES:-SPOOL_TAIL_BYTES]
              for path in sorted(stored.glob(f"spool/{kind}-*/*.part"))]

    # The folder's name goes by the URL, so the stand-in takes the place of a proxy.
    with closing(Store(kind)) as store:
        store.read, store.admits = lambda path, headers, body: body, lambda part: True
        hostprof.launch(
            "agent", "-p", busy.pid, "--spool-dir", stored / "spool", "--push", f"{kind}={url}",
            env={"http_proxy": f"http://127.0.0.1:{store.port}", "no_proxy": "", "NO_PROXY": ""})
        wait_until(lambda: len(store.parts) >= len(bodies), "the parts arrive")

    # Several requests are under way at once, so any of them may arrive first.
    assert bodies and sorted(store.parts) == sorted(bodies)


@pytest.mark.parametrize("kind, url", [
    ("pyroscope", "http://store.test:4040"), ("otlp", "http://store.test:4318")])
def test_the_spool_is_sent(hostprof, stored, busy, kind, url):
    assert_spool_is_sent(hostprof, stored, busy, kind, url)


@since_0_2
def test_parca_s_spool_is_sent(hostprof, stored, busy):
    assert_spool_is_sent(hostprof, stored, busy, "parca", "http://store.test:7070")
