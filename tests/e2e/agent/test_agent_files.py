"""The agent's files: their format and modes, the room that they leave, and writes that block."""

import contextlib
import fcntl
import gzip
import os
import re
import shutil
import signal
import stat

import pytest

from harness.sandboxes.mounts import need_filesystem
from harness.stacks import Stacks
from harness.stores import Store
from harness.waiting import wait_until
from harness.workloads import build
from agent.test_agent import FAST, profiles, start, stop, summary_of, wait_for_profiles
from agent.test_http import Agent

SOMEONE = 4321


def mode_of(path):
    return stat.S_IMODE(path.stat().st_mode)


def wait_for_intervals(agent, count):
    due = agent.metric("intervals_total") + count
    wait_until(lambda: agent.metric("intervals_total") >= due, f"{count} more intervals end")


@pytest.fixture
def full_pipe():
    """Both ends of a pipe that takes no further byte."""
    reader, writer = os.pipe()
    os.write(writer, b"\n" * fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, 4096))
    yield reader, writer
    os.close(reader)
    os.close(writer)


@pytest.fixture
def hung_folder(mounts, prepare, tmp_path):
    """Any call on a path in it blocks."""
    need_filesystem("fuse")
    point = mounts.new_point()
    server = prepare(build("stalling_fs", "-Wl,--no-as-needed", "-lfuse3"), point, "/dev/null",
                     "none", tmp_path / "never")
    server.process.send_signal(signal.SIGSTOP)
    yield point / "profiles"
    server.process.kill()


def test_by_default_files_keep_their_labels_and_are_private(hostprof, busy, tmp_path):
    folder, single = tmp_path / "new/profiles", tmp_path / "last.folded"
    single.touch(0o644)
    run = hostprof.launch("agent", "-d", "500ms", "-F", 499, "-p", busy.pid, "--output-dir", folder,
                          "-o", single, "--summary", "summary.json", umask=0o022,
                          env={"SUDO_UID": str(SOMEONE), "SUDO_GID": str(SOMEONE)})

    assert run.outcome().status == 0
    [profile] = profiles(folder)
    assert (folder / "latest.pb.gz").samefile(profile)
    assert b"process.pid" in gzip.decompress(profile.read_bytes())
    assert {mode_of(path) for path in (profile, single, run.folder / "summary.json")} == {0o640}
    for made in (folder, folder.parent):
        assert (mode_of(made), made.stat().st_gid) == (0o750, SOMEONE)


def test_a_folder_of_collapsed_files_is_taken_over(hostprof, busy, tmp_path):
    old, link = tmp_path / "hostprof-20010101T000000.000Z.folded", tmp_path / "latest.folded"
    old.write_text("main 1\n")
    link.symlink_to(old.name)
    arguments = ("agent", "-d", "100ms", "-p", busy.pid, "--output-dir", tmp_path)

    assert hostprof.run(*arguments).lines("latest.folded is of a run in another format")
    assert link.read_text() == "main 1\n" and (tmp_path / "latest.pb.gz").exists()
    assert hostprof.run(*arguments, "--keep", 1).status == 0
    assert not old.exists() and not link.is_symlink()


def test_the_last_of_the_disk_stays_free(hostprof, busy, mounts):
    disk = mounts.mount("tmpfs", options="size=2000k")
    (disk / "ballast").write_bytes(bytes(1880 * 1024))
    agent = Agent(hostprof, "-p", busy.pid, "--interval", "100ms", "--output-dir", disk)
    wait_for_intervals(agent, 10)

    assert shutil.disk_usage(disk).free >= 100 * 1024
    wait_until(lambda: agent.metric("files_skipped_total") >= 2, "skipped files are counted")
    kept = profiles(disk)
    assert len(kept) == agent.metric("files_written_total") > 0
    (disk / "ballast").unlink()
    agent.run.wait_for_log("being written again")
    [error] = stop(agent.run).errors
    assert "skipped" in error and "--keep" in error and set(kept) < set(profiles(disk))


def test_a_removed_folder_is_made_again(hostprof, busy, tmp_path):
    folder = tmp_path / "above/profiles"
    run = start(hostprof, *FAST, "-p", busy.pid, "--output-dir", folder)
    wait_for_profiles(folder, 1)
    folder.parent.rename(tmp_path / "cleared")
    wait_for_profiles(folder, 2)
    stop(run)

    assert mode_of(folder) == 0o750 and (folder / "latest.folded").exists()


def test_sigterm_ends_it_while_every_stream_is_blocked(hostprof, busy, full_pipe, tmp_path):
    os.mkfifo(tmp_path / "unread")
    run = hostprof.launch("agent", *FAST, "-v", "-p", busy.pid, "--output-dir", tmp_path,
                          "-o", "-", "-o", tmp_path / "unread", "--summary", "summary.json",
                          stdout=full_pipe[1], stderr=full_pipe[1])
    wait_for_profiles(tmp_path, 4)
    stop(run, status=1)

    written = Stacks.parse(hostprof.run("report", "--format", "collapsed",
                                        *profiles(tmp_path)).stdout)
    assert written.total() == summary_of(run)["samples"]["written"] > 0


def test_sigterm_ends_it_while_the_summary_is_blocked(hostprof, busy, tmp_path):
    os.mkfifo(tmp_path / "unread")
    run = hostprof.launch("agent", "-p", busy.pid, "--output-dir", tmp_path,
                          "--summary", tmp_path / "unread").wait_for_log("hostprof: sampling")
    stop(run, status=1)

    assert profiles(tmp_path)


def test_a_reader_that_comes_back_misses_no_sample(hostprof, busy, full_pipe, tmp_path):
    run = start(hostprof, *FAST, "-p", busy.pid, "--output-dir", tmp_path, "-o", "-",
                stdout=full_pipe[1])
    wait_for_profiles(tmp_path, 5)
    text = bytearray()

    def has_ended():
        ended = run.process.poll() is not None
        with contextlib.suppress(BlockingIOError):
            while True:
                text.extend(os.read(full_pipe[0], 1 << 16))
        return ended

    os.set_blocking(full_pipe[0], False)
    run.process.terminate()
    wait_until(has_ended, "the agent ends")

    counts = re.findall(rb" (\d+)$", text, re.MULTILINE)
    assert run.outcome().status == 0
    assert sum(map(int, counts)) == summary_of(run)["samples"]["written"] > 0


@pytest.mark.parametrize("from_the_start", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_a_hung_folder_stops_nothing_else(hostprof, busy, hung_folder, tmp_path, from_the_start):
    link = tmp_path / "folder"
    link.symlink_to(hung_folder if from_the_start else tmp_path)
    with contextlib.closing(Store("otlp")) as store:
        agent = Agent(hostprof, "-p", busy.pid, "--interval", "200ms", "--output-dir", link,
                      "--push", f"otlp=http://127.0.0.1:{store.port}",
                      "--spool-dir", tmp_path / "spool")
        (tmp_path / "next").symlink_to(hung_folder)
        (tmp_path / "next").rename(link)
        wait_for_intervals(agent, 3)
        pushed = len(store.parts)
        wait_until(lambda: len(store.parts) >= pushed + 2, "pushes go on")

        assert agent.status("/healthz") == 200 and agent.metric("write_blocked_seconds") > 0
        assert b";inner" in agent.get("/profile?seconds=0.5")[1]
        assert stop(agent.run, status=1).lines(f"gave up on {link}")


@pytest.mark.parametrize("from_the_start", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_a_hung_spool_stops_nothing_else(hostprof, busy, hung_folder, tmp_path, from_the_start):
    link = tmp_path / "spool"
    link.symlink_to(hung_folder if from_the_start else tmp_path)
    with contextlib.closing(Store("otlp")) as store:
        agent = Agent(hostprof, "-p", busy.pid, "--interval", "200ms", store.option(),
                      "--spool-dir", link, "--summary", "summary.json")
        (tmp_path / "next").symlink_to(hung_folder)
        (tmp_path / "next").rename(link)
        wait_for_intervals(agent, 5)

        assert agent.status("/healthz") == 200
        stop(agent.run)
        assert store.samples == summary_of(agent.run)["samples"]["written"] > 0
