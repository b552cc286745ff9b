"""A file that has been seen before costs nothing until it is sampled, and keeps its names."""

import shutil
import time
from pathlib import Path

import pytest

from harness.processes import let_work
from harness.stacks import TRUNCATED
from harness.waiting import wait_until
from harness.workloads import build, twin
from processes.test_files import assert_runs, plugin


@pytest.fixture
def layered(mounts):
    """A folder on overlayfs."""
    return mounts.overlay(mounts.mount("tmpfs"), mounts.mount("tmpfs"))


def settled_copy(source, folder):
    """A file that was written within the last second does not become familiar."""
    copy = Path(shutil.copy(source, folder))
    wait_until(lambda: time.time() > copy.stat().st_ctime + 1.1, "the file has settled")
    return copy


class Storm:
    def __init__(self, children, folder, program="/bin/true", prefix=()):
        self.dots = folder / "dots"
        with open(self.dots, "wb") as output:
            children.start([*prefix, build("exec_loop"), program], stdout=output)

    def rage(self, execs):
        goal = self.dots.stat().st_size + execs
        wait_until(lambda: self.dots.stat().st_size > goal, f"{execs} more execs")


def turns_on_a_cpu(pid):
    return sum(int(path.read_text().split()[2])
               for path in Path(f"/proc/{pid}/task").glob("*/schedstat"))


@pytest.mark.parametrize("options", [
    pytest.param(("-F", 19), id="19-hz"),
    pytest.param(("-F", 999), id="999-hz", marks=pytest.mark.slow),
    pytest.param(("--mode", "wall", "-F", 99), id="wall", marks=pytest.mark.slow)])
def test_execs_on_overlayfs_wake_nobody(hostprof, children, layered, tmp_path, two_cpus, options):
    run = hostprof.start(*options, "-C", two_cpus[0])
    storm = Storm(children, tmp_path, settled_copy("/bin/true", layered),
                  ["taskset", "-c", two_cpus[1]])
    storm.rage(200)
    turns, execs = turns_on_a_cpu(run.pid), storm.dots.stat().st_size
    storm.rage(1500)

    assert turns_on_a_cpu(run.pid) - turns < (storm.dots.stat().st_size - execs) / 2
    assert run.stop().summary["tracking_gaps"] == 0


def test_brief_library_of_a_known_program(hostprof, prepare, children, tmp_path):
    library, pids = tmp_path / "plugin.so", []
    run = hostprof.start("-F", "99", "--group-by", "pid")
    storm = Storm(children, tmp_path)
    for _ in range(25):
        workload = prepare(build("plugins"), 25, shutil.copy(plugin(), library))
        storm.rage(50)
        workload.release().wait()
        library.unlink()
        pids.append(workload.pid)
    stacks = run.stop().stacks

    own = [stacks.under(f"pid={pid}") for pid in pids]
    samples = sum(each.total() for each in own)
    assert sum(each.holding("work").total() for each in own) >= 30
    assert sum(each.holding(TRUNCATED).total() for each in own) <= samples / 20


def make_familiar(prepare, children, folder, *command):
    prepare(*command).release().wait()
    Storm(children, folder).rage(100)


@pytest.mark.parametrize("idle_execs", [0, 2000], ids=["at-once", "after-idling"])
def test_familiar_program_is_deleted_before_its_first_sample(hostprof, prepare, children, layered,
                                                             tmp_path, idle_execs):
    program = settled_copy(twin("first"), layered)
    run = hostprof.start("-F", "199", "--group-by", "pid")
    make_familiar(prepare, children, tmp_path, program, 20)
    workload = prepare(program, 300)
    program.unlink()
    Storm(children, layered).rage(idle_execs)
    workload.release().wait()

    assert_runs(run.stop().stacks.under(f"pid={workload.pid}"), "first")


def test_orphan_of_a_familiar_program_that_is_deleted(hostprof, prepare, children, layered,
                                                      tmp_path):
    program = settled_copy(build("heir"), layered)
    run = hostprof.start("-F", "99", "--group-by", "pid")
    make_familiar(prepare, children, tmp_path, program, "child")
    workload = prepare(program, "lasting-orphan")
    program.unlink()
    orphan = int(workload.release().process.stdout.readline())
    let_work(orphan, 2)

    run.stop().stacks.under(f"pid={orphan}").assert_most(
        lambda stack: "in_heir" in stack and TRUNCATED not in stack, 0.9, at_least=100)
