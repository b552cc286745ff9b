"""A process that changes its root without an exec. Its libraries are named by their debug files."""

import subprocess
import time

import pytest

from harness.workloads import build

FILE_CLOCK_LAG_S = 0.05  # A file that is newer than this may have changed since it was mapped.


def stripped_library(work, folder, debug_folder):
    """Its static function is called `work`."""
    library = build("plugin", "-shared", "-fPIC", f"-DWORK={work}")
    stripped, debug_file = folder / f"{work}.so", debug_folder / f"{work}.debug"
    for place in (folder, debug_folder):
        place.mkdir(parents=True, exist_ok=True)
    subprocess.run(["objcopy", "--only-keep-debug", library, debug_file], check=True)
    subprocess.run(["objcopy", "--strip-all", f"--add-gnu-debuglink={debug_file}", library,
                    stripped], check=True)
    return stripped


@pytest.fixture
def jail(tmp_path):
    """jail(WHEN, FOLDER) gives a command whose inner library has its debug file in that folder."""
    def command(when, debug_folder):
        root, outside = tmp_path / "root", tmp_path / "lib"
        outer = stripped_library("outer_work", outside, outside)
        # From within, its folder has the same name as the one outside.
        inside = root / outside.relative_to("/")
        stripped_library("inner_work", inside, {"inside": inside, "outside": outside}[debug_folder])
        time.sleep(FILE_CLOCK_LAG_S)
        return build("jail"), root, when, outer, outside / "inner_work.so"

    return command


def test_files_from_both_roots_keep_their_names(hostprof, prepare, jail):
    stacks = hostprof.follow(prepare(*jail("after", "inside"))).stacks

    for work in ("outer_work", "inner_work"):
        stacks.assert_chain("main", "run_library", "run", work)


def test_program_that_starts_later(hostprof, prepare, jail):
    command = jail("before", "inside")
    run = hostprof.start()
    prepare(*command).release().wait()
    stacks = run.stop().stacks.under("jail")

    for work in ("outer_work", "inner_work"):
        stacks.assert_chain("main", "run_library", "run", work)


def test_root_that_was_changed_before_the_run(hostprof, prepare, jail):
    stacks = hostprof.follow(prepare(*jail("before", "inside"))).stacks

    stacks.assert_chain("main", "run_library", "run", "inner_work")
    assert stacks.holding("main", "run_library", "run").total() > 300
    assert not stacks.holding("outer_work"), "its debug file is outside the only root that is known"


@pytest.mark.parametrize("when", ["before", "after"])
def test_nothing_is_sought_outside_for_a_file_from_inside(hostprof, prepare, jail, when):
    stacks = hostprof.follow(prepare(*jail(when, "outside"))).stacks

    assert stacks.where(lambda stack: "inner_work.so+0x" in stack[-1]).total() > 100, stacks
    assert not stacks.holding("inner_work")
