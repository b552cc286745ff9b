"""Names come from the very file that was mapped, whatever has become of its path."""

import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from harness import debian
from harness.host import lacks
from harness.processes import NOBODY, as_user, let_work
from harness.sandboxes.mounts import need_filesystem
from harness.waiting import comes_true, wait_until
from harness.workloads import ENDLESS_MS, build, build_id, twin

NO_BUILD_ID = "-Wl,--build-id=none"


def plugin(name="work"):
    return build("plugin", "-shared", "-fPIC", f"-DWORK={name}")


def assert_runs(stacks, name):
    """All that happens below outer happens in the twin of this name."""
    stacks.assert_chain("main", "outer", name, at_least=30)
    assert stacks.holding(name).total() >= stacks.holding("outer").total() - 1, stacks


def assert_each_runs_its_own(recording, pids):
    for name, pid in pids.items():
        assert_runs(recording.stacks.under(f"pid={pid}"), name)


def record(hostprof, prepare, started, *commands):
    """Gives a recording by pid, and the pids. The commands start before it, or during it."""
    run = hostprof.start("--group-by", "pid") if started == "during" else None
    workloads = [prepare(*command) for command in commands]
    run = run or hostprof.start("--group-by", "pid")
    for workload in workloads:
        workload.release().wait()
    return run.stop(), [workload.pid for workload in workloads]


before_and_during = pytest.mark.parametrize("started", ["before", "during"])


def delete(path, mounts):
    path.unlink()


def replace(path, mounts):
    os.rename(shutil.copy(twin("other"), path.with_suffix(".new")), path)


def delete_and_leave_decoy(path, mounts):
    path.unlink()
    shutil.copy(twin("other"), f"{path} (deleted)")


def replace_by_fifo(path, mounts):
    path.unlink()
    os.mkfifo(path)


def mount_over(path, mounts):
    mounts.mount("tmpfs", at=path.parent)
    shutil.copy(twin("other"), path)


@before_and_during
@pytest.mark.parametrize("change", [delete, replace, delete_and_leave_decoy, replace_by_fifo,
                                    mount_over])
def test_path_no_longer_leads_to_the_program(hostprof, prepare, mounts, change, started):
    program = Path(shutil.copy(twin("first"), mounts.new_point()))
    run = hostprof.start() if started == "during" else None
    workload = prepare(program)
    change(program, mounts)
    run = run or hostprof.start()
    workload.release().wait()
    recording = run.stop()

    assert_runs(recording.stacks, "first")
    assert recording.process(workload.pid)["build_id"] == build_id(twin("first"))


def test_program_is_replaced_amid_a_storm_of_execs(hostprof, prepare, children, tmp_path):
    """A storm of familiar files wakes nobody."""
    program, dots = Path(shutil.copy(twin("first"), tmp_path)), tmp_path / "dots"
    run = hostprof.start("-F", "99", "--group-by", "pid")
    with open(dots, "wb") as output:
        children.start([build("exec_loop"), "/bin/true"], stdout=output)
    wait_until(lambda: dots.stat().st_size > 100, "the storm is under way")
    old = prepare(program, 700)
    replace(program, None)
    new = prepare(program, 700)
    for workload in (old, new):
        workload.release().wait()

    assert_each_runs_its_own(run.stop(), {"first": old.pid, "other": new.pid})


def test_brief_programs_are_deleted_amid_a_storm_of_execs(hostprof, prepare, children, tmp_path):
    """Each is gone long before the next batch, so its exec must wake hostprof."""
    program, dots, pids = tmp_path / "brief", tmp_path / "dots", []
    run = hostprof.start("-F", "99", "--group-by", "pid")
    with open(dots, "wb") as output:
        children.start([build("exec_loop"), "/bin/true"], stdout=output)
    for _ in range(25):
        execs = dots.stat().st_size
        wait_until(lambda: dots.stat().st_size > execs + 50, "the storm wakes nobody")
        workload = prepare(shutil.copy(twin("first"), program), 12)
        program.unlink()
        workload.release().wait()
        pids.append(workload.pid)
    stacks = run.stop().stacks

    own = [stacks.under(f"pid={pid}") for pid in pids]
    samples = sum(each.total() for each in own)
    assert sum(each.holding("first").total() for each in own) >= 10
    assert sum(each.holding("[truncated]").total() for each in own) <= samples / 10


def test_old_and_new_build_run_side_by_side(hostprof, prepare, tmp_path):
    program = Path(shutil.copy(twin("first"), tmp_path))
    old = prepare(program)
    replace(program, None)
    new = prepare(program)

    recording = hostprof.watch([old, new], "--group-by", "pid")

    assert_each_runs_its_own(recording, {"first": old.pid, "other": new.pid})


@pytest.mark.parametrize("flags", [(), (NO_BUILD_ID,), ("-Wl,--build-id=0x0123456789abcdef",)],
                         ids=["own-ids", "no-id", "same-id"])
@pytest.mark.parametrize("how", ["in-place", "new-inode"])
def test_program_is_overwritten_between_two_runs(hostprof, prepare, tmp_path, how, flags):
    builds = {name: twin(name, *flags) for name in ("first", "other")}
    program, pids = tmp_path / "program", {}
    run = hostprof.start("--group-by", "pid")
    for name, source in builds.items():
        if how == "new-inode":
            program.unlink(missing_ok=True)
        shutil.copy(source, program)
        os.utime(program, (1, 1))
        workload = prepare(program, 100).release()
        workload.wait()
        pids[name] = workload.pid
    recording = run.stop()

    # The first one's bytes may be gone before they are read: then it has no names, not wrong ones.
    assert not recording.stacks.under(f"pid={pids['first']}").holding("other")
    if how == "in-place":
        del pids["first"]
    assert_each_runs_its_own(recording, pids)


@before_and_during
@pytest.mark.parametrize("name", ["two  words ", "line\nbreak", "back\\012slash", "x (deleted)"])
def test_odd_path(hostprof, prepare, tmp_path, name, started):
    program = shutil.copy(twin("first"), tmp_path / name)

    recording, [pid] = record(hostprof, prepare, started, [program])

    assert_runs(recording.stacks, "first")
    if "\n" not in name and "\\" not in name:
        assert recording.process(pid)["exe"] == str(program)


@before_and_during
def test_program_that_exists_only_in_memory(hostprof, prepare, started):
    with open(os.memfd_create("program"), "wb") as memory:
        memory.write(twin("first").read_bytes())
        memory.flush()
        with open(f"/proc/self/fd/{memory.fileno()}", "rb") as readable:
            memory.close()
            path = f"/proc/{os.getpid()}/fd/{readable.fileno()}"
            recording, _ = record(hostprof, prepare, started, [path])

    assert_runs(recording.stacks, "first")


@pytest.mark.parametrize("arguments", [(), ("late",)], ids=["before", "during"])
def test_5000_mappings(hostprof, prepare, arguments):
    stacks = hostprof.follow(prepare(build("many_mappings"), *arguments)).stacks

    stacks.assert_chain("main", "crowded", at_least=120)


@before_and_during
@pytest.mark.parametrize("prefix, mode", [
    pytest.param(as_user(NOBODY), 0o755, id="another-user"),
    pytest.param(["unshare", "--user", "--map-root-user"], 0o755, id="user-namespace"),
    # Whoever runs a file that they cannot read is not dumpable.
    pytest.param(as_user(NOBODY), 0o711, id="not-dumpable"),
])
def test_other_credentials(hostprof, prepare, mounts, prefix, mode, started):
    folder = mounts.mount("tmpfs")
    os.chmod(shutil.copy(twin("first"), folder), mode)

    recording, _ = record(hostprof, prepare, started, ["env", "-C", folder, *prefix, "./spin"])

    assert_runs(recording.stacks, "first")


@before_and_during
def test_equal_inode_numbers_in_two_overlays(hostprof, prepare, mounts, started):
    names, programs = ["first", "other"], []
    for name in names:
        lower = mounts.mount("tmpfs")
        os.utime(shutil.copy(twin(name, NO_BUILD_ID), lower), (1, 1))
        programs.append(mounts.overlay(lower, mounts.mount("tmpfs")) / "spin")

    recording, pids = record(hostprof, prepare, started, *[[path] for path in programs])

    assert_each_runs_its_own(recording, dict(zip(names, pids)))


@before_and_during
def test_equal_inode_numbers_in_btrfs_snapshots(hostprof, prepare, mounts, tmp_path, started):
    need_filesystem("btrfs")
    if not os.access("/dev/loop-control", os.W_OK):
        lacks("there are no loop devices")
    tools, image = debian.unpacked("btrfs-progs"), tmp_path / "image"
    image.touch()
    os.truncate(image, 32 << 20)
    subprocess.run([*debian.program(tools, "mkfs.btrfs"), "-q", "--mixed", image], check=True)
    top = mounts.mount("btrfs", image, "loop")
    first, other = top / "spin", top / "snapshot/spin"
    shutil.copy(twin("first", NO_BUILD_ID), first)
    subprocess.run([*debian.program(tools, "btrfs"), "subvolume", "snapshot", top, other.parent],
                   check=True)
    shutil.copy(twin("other", NO_BUILD_ID), other)
    assert first.stat().st_ino == other.stat().st_ino

    recording, pids = record(hostprof, prepare, started, [first], [other])

    assert_each_runs_its_own(recording, dict(zip(["first", "other"], pids)))


@pytest.mark.parametrize("size", [0, 100, 5000])
def test_library_shrinks_after_it_was_opened(hostprof, prepare, tmp_path, busy, size):
    library = shutil.copy(plugin(), tmp_path)
    workload = prepare(build("plugins"), ENDLESS_MS, library)
    run = hostprof.start()
    let_work(workload.release().pid, 0.1)
    workload.process.send_signal(signal.SIGSTOP)
    os.truncate(library, size)
    let_work(busy.pid, 0.1)
    recording = run.stop()

    assert recording.stacks.under("plugins").total() >= 50
    recording.stacks.under("spin").assert_chain("main", "outer", "inner")


@pytest.mark.parametrize("operation", ["getattr", "open", "read", "flush"])
def test_stalled_mount(hostprof, prepare, mounts, tmp_path, operation):
    need_filesystem("fuse")
    point, switch = mounts.new_point(), tmp_path / "stall"
    # Started first, so killed first: that frees all who wait for it.
    prepare(build("stalling_fs", "-Wl,--no-as-needed", "-lfuse3"), point, twin("first"), operation,
            switch)
    stalled = prepare(point / "stalled", ENDLESS_MS).release()
    let_work(stalled.pid, 0.02)
    switch.touch()

    run = hostprof.start("-o", "profile.folded")
    let_work(stalled.pid, 0.1)
    prepare(twin("other")).release().wait()
    run.process.send_signal(signal.SIGINT)
    wait_until((run.folder / "summary.json").exists, "the profile is written during the stall")
    wait_until(lambda: switch.stat().st_size, "a request has stalled")
    if operation in ("getattr", "open"):
        run.wait_for_log("does not answer")
    # The kernel lets no process end while a FUSE server holds a request of one of its threads.
    switch.unlink()
    stacks = run.finish(profile="profile.folded").stacks

    assert_runs(stacks.under("spin"), "other")
    assert stacks.under("stalled").total() >= 50


def test_many_stalled_processes_do_not_hold_up_the_start(hostprof, prepare, mounts, tmp_path):
    need_filesystem("fuse")
    switch = tmp_path / "stall"
    # A wait of 2 s for each would outlast the harness's patience.
    points = [mounts.new_point() for _ in range(40)]
    for point in points:
        prepare(build("stalling_fs", "-Wl,--no-as-needed", "-lfuse3"), point, twin("first"),
                "open", switch)
    workloads = [prepare(point / "stalled", 100) for point in points]
    switch.touch()

    run = hostprof.start("--comm", "stalled")
    assert switch.stat().st_size, "no request has stalled"
    switch.unlink()
    workloads[-1].release().wait()

    assert run.stop().stacks.under("stalled").total() >= 30


def assert_unmounts(mounts, point):
    # The promise is 3 s; the rest is for a busy machine.
    assert comes_true(lambda: mounts.try_unmount(point), 10), "hostprof keeps the mount busy"


@before_and_during
def test_mount_is_free_after_its_last_process(hostprof, prepare, mounts, started):
    point = mounts.mount("tmpfs")
    run = hostprof.start() if started == "during" else None
    workload = prepare(shutil.copy(twin("first"), point))
    run = run or hostprof.start()
    workload.release().wait()

    assert_unmounts(mounts, point)
    assert_runs(run.stop().stacks, "first")


@pytest.mark.parametrize("arguments", [("early",), ()], ids=["before", "during"])
def test_mount_is_free_after_its_library_is_unloaded(hostprof, prepare, mounts, arguments):
    point = mounts.mount("tmpfs")
    workload = prepare(build("unload"), shutil.copy(plugin(), point), *arguments)
    run = hostprof.start("-p", workload.pid)
    assert workload.release().process.stdout.readline() == "unloaded\n"

    assert_unmounts(mounts, point)
    run.stop().stacks.assert_chain("main", "run", "work")
