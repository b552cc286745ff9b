"""The agent's folder as a store, and the names of services in it."""

import re
import shutil
import signal
import sys
from contextlib import closing

import pytest

from agent.test_http import Agent
from harness.paths import TREE
from harness.sandboxes.cgroups import enter, own_folder
from harness.stacks import Stacks
from harness.stores import Store
from harness.waiting import wait_until
from harness.workloads import build

OLD = TREE / "tests/stored/0.1.0"
SERVICE = """
def {name}_work():
    while True:
        sum(range(1000))
print("ready", flush=True)
{name}_work()
"""
SECRET = "hunter2-of-the-command-line"


@pytest.fixture
def services(prepare, cgroups, tmp_path):
    """Two that differ in nothing but their script and their unit."""
    parent = cgroups.make(own_folder())
    started = []
    for name in ("cart", "search"):
        script = tmp_path / f"{name}.py"
        script.write_text(SERVICE.format(name=name))
        unit = cgroups.make(parent, f"shop-{name}.service")
        started.append(prepare(*enter(unit), sys.executable, "-u", script, f"--key={SECRET}"))
    return started


def ask(hostprof, *arguments, command="report"):
    outcome = hostprof.run(command, *arguments, env={"TZ": "UTC"})
    assert outcome.status == 0, outcome.log
    return outcome


def report(hostprof, *arguments):
    return Stacks.parse(ask(hostprof, *arguments).stdout)


def works(stacks):
    return {frame.split("_")[0] for stack in stacks for frame in stack if "_work (" in frame}


def files_in(folder):
    return sorted(folder.glob("hostprof-*"))


def fill(hostprof, folder, count, *options):
    run = hostprof.launch("agent", "--output-dir", folder, "--interval", "300ms", *options)
    wait_until(lambda: len(files_in(folder)) >= count, "the agent has written its files")
    run.process.send_signal(signal.SIGTERM)
    assert run.outcome().status == 0
    return folder


def test_two_python_services_are_told_apart(hostprof, services, tmp_path):
    folder = fill(hostprof, tmp_path / "store", 6)

    for option in ("--app=cart.py", "--unit=shop-cart", f"--pid={services[0].pid}"):
        assert works(report(hostprof, folder, option)) == {"cart"}
    assert works(report(hostprof, folder, "--comm", "python3")) == {"cart", "search"}
    grouped = report(hostprof, folder, "--app", "*.py", "--group-by", "unit,app,cgroup")
    grouped.assert_all(lambda stack: stack[0] == f"shop-{stack[1][:-3]}.service"
                       and stack[2].endswith(f"/{stack[0]}"), at_least=10)
    assert not report(hostprof, folder, "--app", "cart.py", "--unit", "shop-search")
    for format_name in ("html", "firefox"):
        assert SECRET not in ask(hostprof, folder, "--format", format_name).stdout


@pytest.mark.parametrize("options", [("--app", "search.py"), ("--unit", "shop-s*"),
                                     ("--app", "search.py", "--mode", "wall")], ids=" ".join)
def test_a_recording_takes_one_service(hostprof, services, options):
    recording = hostprof.record("-d", "500ms", "--group-by", "app", *options)

    assert set(recording.stacks.roots()) == {"search.py"} and works(recording.stacks) == {"search"}


def test_short_lived_scripts_have_their_app(hostprof, tmp_path):
    script = tmp_path / "job.py"
    script.write_text("import time\nwhile time.process_time() < 0.1: pass\n")

    stacks = hostprof.record("--group-by", "app", "--", "sh", "-c",
                             f"for i in 1 2 3 4 5; do {sys.executable} {script}; done").stacks

    assert stacks.share(stacks.under("job.py")) > 0.7


def test_a_filter_that_nothing_passes_says_so(hostprof, busy):
    assert "--group-by unit,app" in hostprof.record("-d", "200ms", "--app", "nosuch").warnings[0]


def test_top_shows_apps_and_units(hostprof, services):
    by_process, by_unit = (hostprof.run("top", "-d", 1, *options).stdout
                           for options in ((), ("--group-by", "unit")))

    assert re.search(r"PID +UNIT +APP +PROCESS", by_process)
    assert re.search(rf"{services[0].pid} +shop-cart\S* +cart.py +python3", by_process)
    assert re.search(r"PROCS +UNIT\n", by_unit) and "shop-search.service" in by_unit


@pytest.mark.parametrize("kind", ["pyroscope", "parca", "otlp"])
def test_pushes_have_a_service_for_each_app(hostprof, services, tmp_path, kind):
    with closing(Store(kind)) as store:
        folder = fill(hostprof, tmp_path / "store", 4, store.option(), "--spool-dir", "none",
                      "--app", "*.py")

    assert not store.breaches and store.samples == report(hostprof, folder).total()
    assert {part.labels.get("service_name") or part.labels["service.name"]
            for part in store.parts} == {"cart.py", "search.py"}
    assert all({"app", "unit", "cgroup"} <= part.sample_keys for part in store.parts)


def test_windows_add_up_and_open_only_their_files(hostprof, busy, tmp_path):
    folder = fill(hostprof, tmp_path / "store", 8, "-F", 499, "--max-cpu", 100)
    windows = (["--until=+0.5s"], ["--since=+0.5s", "--until=+1s"], ["--since=+1s"])

    parts = [report(hostprof, folder, *window) for window in windows]

    assert all(parts) and sum(parts, Stacks()) == report(hostprof, folder)
    assert report(hostprof, folder, "--since", "1h") == report(hostprof, *files_in(folder))
    assert 1 <= len(ask(hostprof, folder, "-v", *windows[1]).lines("read ")) <= 4


def test_the_hosts_of_several_folders_become_a_label(hostprof, busy, tmp_path):
    folders = [fill(hostprof, tmp_path / "fleet" / name, 2, "--hostname", name, "-F", 199)
               for name in ("web1", "web2")]
    merged = tmp_path / "merged.pb.gz"
    ask(hostprof, *folders, "-o", merged)

    for source in (tmp_path / "fleet", merged):
        assert report(hostprof, source, "--host", "web2") == report(hostprof, folders[1])
        assert set(report(hostprof, source, "--group-by", "host").roots()) == {"web1", "web2"}


def test_diff_compares_a_window_with_the_one_before(hostprof, prepare, tmp_path):
    workload = prepare(build("stalls"), "cpu", 2, 2600)
    run = hostprof.launch("agent", "--output-dir", "out", "--interval", "300ms", "-F", 499,
                          "--max-cpu", 100, "-p", workload.pid).wait_for_log("sampling")
    began, ended = workload.release().wait().split()
    assert run.outcome().status == 0

    lines = ask(hostprof, run.folder / "out", f"--since=@{began}", f"--until=@{ended}",
                command="diff").stdout.splitlines()

    def sides(function):
        return [sum(int(line.split()[side]) for line in lines if function in line)
                for side in (-2, -1)]

    assert sides("rebuild_index")[0] <= 1 < sides("rebuild_index")[1]
    assert sides("handle_request")[0] > 1 >= sides("handle_request")[1]


@pytest.fixture
def old_folder(tmp_path):
    folder = shutil.copytree(OLD / "profiles", tmp_path / "store", symlinks=True)
    shutil.copy(OLD / "cpu.folded", folder / "hostprof-20261225T152800.000Z.folded")
    return folder


def test_old_files_open_whole_among_new_ones(hostprof, busy, old_folder, tmp_path):
    folded, *pprof = (report(hostprof, path) for path in files_in(old_folder))
    fill(hostprof, old_folder, 5)
    new = report(hostprof, *files_in(old_folder)[3:])
    ask(hostprof, old_folder, "-o", tmp_path / "all.pb.gz")

    def total(*window):
        return report(hostprof, old_folder, *window).total()

    for source in (old_folder, tmp_path / "all.pb.gz"):
        assert set(report(hostprof, source)) == {*folded, *pprof[0], *pprof[1], *new}
    assert total() == report(hostprof, *files_in(old_folder)).total()
    assert total("--until", "2026-12-25 15:28:01") == folded.total()
    assert total("--since", "2026-12-25T15:29:24.5", "--until", "15:30") == pprof[1].total()
    assert total("--since", "1m") == new.total()


@pytest.mark.parametrize("window, status, cause", [
    (["--since", "2026-12-26"], 1, "after the last sample"),
    (["--until", "2026-12-25 15:00"], 1, "before the first sample"),
    (["--since", "15:29", "--until", "2026-12-25 15:29:30"], 0, ""),
    (["--since", "15:29:00", "--until", "15:28:30"], 2, "not before its end"),
    (["--since", "+2s", "--until", "+1s"], 2, "not before its end"),
], ids=["late", "early", "inside", "swapped", "backwards"])
def test_a_time_outside_the_data_is_refused_with_the_range(hostprof, old_folder, window, status,
                                                           cause):
    outcome = hostprof.run("report", old_folder, *window, env={"TZ": "UTC"})

    assert outcome.status == status and cause in outcome.log
    assert bool(status) == ("from 2026-12-25T15:28:00.000Z to 2026-12-25T15:29:2" in outcome.log)


def test_old_files_say_that_they_have_no_services(hostprof, old_folder):
    assert any("2 files had no app" in line
               for line in ask(hostprof, old_folder, "--app", "*").warnings)


def test_old_files_keep_their_place_in_a_merge(hostprof, tmp_path):
    ask(hostprof, OLD / "profiles", "-o", tmp_path / "all.pb.gz")
    first = report(hostprof, files_in(OLD / "profiles")[0])

    early = ask(hostprof, tmp_path / "all.pb.gz", "--until=+0.2s")

    assert 0 < Stacks.parse(early.stdout).total() < first.total() and "coarse" in early.warnings[0]


def test_diff_sets_no_file_against_itself(hostprof):
    outcome = hostprof.run("diff", OLD / "profiles", "--since=+0.1s", "--until=+0.2s")

    outcome.assert_refused(1, "too long for the window")


def test_diff_tells_of_a_gap(hostprof, busy, tmp_path):
    folder = fill(hostprof, tmp_path / "store", 7)
    window = (folder, "--since=+1s", "--until=+2s")
    assert not ask(hostprof, *window, command="diff").warnings

    files_in(folder)[1].unlink()

    assert "covers 1.0 s of the window" in ask(hostprof, *window, command="diff").warnings[0]


def test_a_file_that_is_there_twice_counts_once(hostprof, old_folder):
    whole = report(hostprof, old_folder)
    (old_folder / "kept").mkdir()
    shutil.copy(files_in(old_folder)[1], old_folder / "kept")
    shutil.move(files_in(old_folder)[0], old_folder / "kept")

    assert report(hostprof, old_folder) == whole
    assert report(hostprof, old_folder, old_folder / "kept", *old_folder.glob("latest.*")) == whole


def test_a_damaged_file_hides_no_other(hostprof, old_folder):
    first, damaged, last = files_in(old_folder)
    damaged.write_bytes(damaged.read_bytes()[:300])

    outcome = ask(hostprof, old_folder)

    assert Stacks.parse(outcome.stdout) == report(hostprof, first, last)
    assert damaged.name in outcome.warnings[0] and "skipped" in outcome.warnings[0]


def test_a_time_of_day_in_two_days_or_in_a_gap_is_refused(hostprof, old_folder):
    shutil.copy(OLD / "cpu.folded", old_folder / "hostprof-20261223T120000.000Z.folded")

    def refusal(*window):
        return hostprof.run("report", old_folder, *window, env={"TZ": "UTC"})

    refusal("--since", "14:05").assert_refused(
        2, "ambiguous: it may be 2026-12-23T14:05.* or 2026-12-24T14:05", "data is from 2026-12-23")
    refusal("--since", "2026-12-24 10:00", "--until", "11:00").assert_refused(1, "has a gap there")


@pytest.mark.parametrize("arguments, status, cause", [
    ([OLD / "cpu.folded", "--since", "10m"], 2, "does not say when"),
    ([OLD / "cpu.folded", "--app", "spin"], 2, "no labels"),
    ([OLD / "off-cpu.pb.gz", "--min-wait", "1ms"], 2, "lengths of waits"),
    ([OLD / "cpu.pb.gz", "--group-by", "cpu"], 2, "when you record"),
    ([OLD / "spool"], 1, "no profiles of the agent"),
], ids=["no-time", "no-labels", "no-lengths", "no-cpu", "no-files"])
def test_what_the_files_cannot_tell_is_refused(hostprof, arguments, status, cause):
    hostprof.run("report", *arguments).assert_refused(status, cause)


def test_the_agent_answers_for_the_past(hostprof, services, tmp_path):
    folder = tmp_path / "store"
    agent = Agent(hostprof, "--output-dir", folder, "--interval", "500ms")
    wait_until(lambda: len(files_in(folder)) >= 3, "the agent has written its files")

    def answer(query):
        status, body = agent.get(f"/profile?{query}")
        assert status == 200, body
        return Stacks.parse(body.decode())

    assert answer("since=+0.2s&until=%2B0.9s") == report(hostprof, folder, "--since=+0.2s",
                                                         "--until=+0.9s")
    assert works(answer("since=1h&app=cart.py")) == {"cart"}
    assert set(answer("seconds=0.2&unit=shop-*&group-by=app").roots()) == {"cart.py", "search.py"}
    assert b'"times":{' in agent.get("/profile?since=1h&format=html")[1]
    for query, status, cause in (("until=2020-01-01", 404, b"the data is from"),
                                 ("since=soon", 400, b"not a time"),
                                 ("since=1m&seconds=1", 400, b"looks ahead")):
        assert agent.get(f"/profile?{query}")[0] == status
        assert cause in agent.get(f"/profile?{query}")[1]


def test_the_past_includes_the_interval_that_is_not_written_yet(hostprof, busy, tmp_path):
    agent = Agent(hostprof, "--output-dir", tmp_path / "store", "-p", busy.pid)
    wait_until(lambda: agent.metric("samples_written_total") >= 50, "it has samples")

    status, body = agent.get("/profile?since=10m")

    assert status == 200 and Stacks.parse(body.decode()).total() >= 50
    assert not files_in(tmp_path / "store")


def test_a_past_that_is_too_large_is_refused(hostprof, busy, tmp_path):
    (tmp_path / "store").mkdir()
    for minute in range(40):
        (tmp_path / f"store/hostprof-20260101T00{minute:02}00.000Z.folded").write_text(
            "".join(f"main;{minute}_{i:0200} 1\n" for i in range(10000)))
    agent = Agent(hostprof, "--output-dir", tmp_path / "store", "-p", busy.pid, "-F", 19)

    status, body = agent.get("/profile?since=2026-01-01Z")

    assert status == 503 and b"ask for a shorter time" in body, body
    assert agent.status("/profile?since=2026-01-01Z&until=00:02Z") == 200


def test_an_agent_without_a_folder_has_no_past(hostprof, busy):
    status, body = Agent(hostprof, "-p", busy.pid).get("/profile?since=10m")

    assert status == 400 and b"--output-dir" in body
