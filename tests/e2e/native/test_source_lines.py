"""--inlines and --lines, judged by the text of the workload's source."""

import os
import shutil
import subprocess

import pytest

from harness.workloads import SOURCES, build

LINES = (SOURCES / "stacks/inlined.c").read_text().splitlines()


def calling(function, callee):
    number, = (at for at, text in enumerate(LINES, 1) if text.startswith(f"\t{callee}("))
    return f"{function} (inlined.c:{number})"


MAIN, HOST = calling("main", "host"), calling("host", "middle")
CALLEE = calling("callee", "burn_ms")
WHOLE_CHAIN = (MAIN, HOST, calling("middle", "leaf") + "_[i]", calling("leaf", "callee") + "_[i]",
               CALLEE)
BOTH = ("--inlines", "--lines")


def run(folder, *command):
    subprocess.run(command, cwd=folder, check=True)


def shared_by_dwz(folder):
    """A program, and the file into which dwz has moved a part of its DWARF."""
    for name in ("inlined", "twin"):
        shutil.copy(build("inlined", "-g"), folder / name)
    run(folder, "dwz", "-m", folder / "shared", "inlined", "twin")
    return folder / "inlined", folder / "shared"


@pytest.mark.parametrize("options, chain", [
    pytest.param((), ("main", "host", "callee"), id="neither"),
    pytest.param(("--inlines",), ("main", "host", "middle_[i]", "leaf_[i]", "callee"),
                 id="inlines"),
    pytest.param(("--lines",), (MAIN, HOST, CALLEE), id="lines"),
    pytest.param(BOTH, WHOLE_CHAIN, id="both"),
])
def test_options(hostprof, prepare, options, chain):
    hostprof.follow(prepare(build("inlined", "-g")), *options).stacks.assert_chain(*chain)


def test_clang(hostprof, prepare, tmp_path):
    run(tmp_path, "clang", "-O2", "-g", "-fno-optimize-sibling-calls", SOURCES / "stacks/inlined.c")

    hostprof.follow(prepare(tmp_path / "a.out"), *BOTH).stacks.assert_chain(*WHOLE_CHAIN)


def test_program_without_dwarf_keeps_its_names(hostprof, prepare):
    hostprof.follow(prepare(build("inlined")), *BOTH).stacks.assert_chain("main", "host", "callee")


def test_separate_debug_file_with_a_shared_part(hostprof, prepare, tmp_path):
    program, _ = shared_by_dwz(tmp_path)
    run(tmp_path, "objcopy", "--only-keep-debug", "--compress-debug-sections", program, "it.debug")
    run(tmp_path, "objcopy", "--strip-all", "--add-gnu-debuglink=it.debug", program)

    hostprof.follow(prepare(program), *BOTH).stacks.assert_chain(*WHOLE_CHAIN)


def test_fifo_in_place_of_the_shared_part(hostprof, prepare, tmp_path):
    program, shared = shared_by_dwz(tmp_path)
    shared.unlink()
    os.mkfifo(shared)

    hostprof.follow(prepare(program), "--lines").stacks.assert_chain(MAIN, HOST, CALLEE)


def test_fifo_in_place_of_a_split_unit(hostprof, prepare, tmp_path):
    run(tmp_path, "gcc", "-O1", "-g", "-gsplit-dwarf", SOURCES / "stacks/inlined.c",
        "-o", "inlined")
    split, = tmp_path.glob("*.dwo")
    split.unlink()
    os.mkfifo(split)

    stacks = hostprof.follow(prepare(tmp_path / "inlined"), *BOTH).stacks

    stacks.assert_chain("main", "host", "callee")


def build_split(folder, *flags, compiler="gcc"):
    """The program, and its .dwo file, which is in a folder of its own."""
    objects = folder / "objects"
    objects.mkdir(exist_ok=True)
    run(objects, compiler, "-O2", "-g", "-gsplit-dwarf", "-fno-optimize-sibling-calls", *flags,
        "-c", SOURCES / "stacks/inlined.c")
    run(folder, compiler, objects / "inlined.o", "-o", "inlined")
    return folder / "inlined", objects / "inlined.dwo"


@pytest.mark.parametrize("place", ["as-built", "beside", "package", "debug-dir"])
def test_split_dwarf(hostprof, prepare, tmp_path, place):
    program, split = build_split(tmp_path, compiler="clang" if place == "package" else "gcc")
    symbols = tmp_path / "symbols"
    symbols.mkdir()
    if place == "package":
        run(tmp_path, "llvm-dwp", split, "-o", "inlined.dwp")
        split.unlink()
    elif place != "as-built":
        shutil.move(split, tmp_path if place == "beside" else symbols)

    recording = hostprof.follow(prepare(program), *BOTH, "--debug-dir", symbols)

    recording.stacks.assert_chain(*WHOLE_CHAIN)
    assert not recording.warnings


@pytest.mark.parametrize("cause", ["was not found", "is from another build"])
def test_split_dwarf_that_is_not_to_be_had(hostprof, prepare, tmp_path, cause):
    program, split = build_split(tmp_path)
    program = program.rename(tmp_path / "first")
    split.unlink()
    if "another" in cause:
        build_split(tmp_path, "-Dmiddle=other")

    recording = hostprof.follow(prepare(program), *BOTH)

    recording.stacks.assert_chain("main", "host", "callee")
    warning, = recording.warnings
    assert f"{program} lacks" in warning and f"{split} {cause}" in warning
