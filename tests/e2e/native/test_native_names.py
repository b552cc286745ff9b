"""Where the names of native code come from. The right answers are the sources' and nm's."""

import os
import re
import shlex
import shutil
import subprocess

import pytest

from harness.processes import let_work, with_private_mounts
from harness.stacks import TRUNCATED, UNKNOWN, user_frames
from harness.workloads import ENDLESS_MS, build

SPIN = ("main", "outer", "inner")
RENAMED = ("-Douter=other_outer", "-Dinner=other_inner")
OWN_ID = "c0ffee" * 6 + "0001"
WITH_ID = f"-Wl,--build-id=0x{OWN_ID}"
BY_ID = f".build-id/{OWN_ID[:2]}/{OWN_ID[2:]}.debug"
WITHOUT_ID = "-Wl,--build-id=none"
NO_PIE = ("-fno-pie", "-no-pie")
# Without gcc-multilib, the kernel's headers are only in the 64-bit folder.
M32 = ("-m32", "-idirafter", "/usr/include/x86_64-linux-gnu")


def run(*command):
    return subprocess.check_output(command, text=True)


def places(program, file_name, names):
    """The frames by which these functions are shown when they have no symbols."""
    starts = {name: int(start, 16) for start, _, name in
              map(str.split, run("nm", "--defined-only", program).splitlines())}
    return [f"{file_name}+{starts[name]:#x}" for name in names]


def split(program, stripped, debug_file, *options, link=False):
    debug_file.parent.mkdir(parents=True, exist_ok=True)
    run("objcopy", "--only-keep-debug", *options, program, debug_file)
    run("objcopy", "--strip-all", *[f"--add-gnu-debuglink={debug_file}"] * link, program, stripped)
    return stripped


def assert_unnamed(stacks, program, file_name):
    assert stacks.share(stacks.holding(*places(program, file_name, SPIN))) > 0.9, stacks


def test_static_function_does_not_take_its_neighbours_name(hostprof, prepare, tmp_path):
    program = build("far_code", "-rdynamic", "-fno-toplevel-reorder")
    assert re.search(r" exported\n\w+ t neighbour\n", run("nm", "-n", program))
    run("strip", "-o", tmp_path / "stripped", program)
    neighbour, distant, inner = places(program, "stripped", ["neighbour", "distant", "inner"])

    stacks = hostprof.follow(prepare(tmp_path / "stripped")).stacks

    stacks.assert_chain("main", "exported", distant, inner)
    stacks.assert_chain("main", neighbour, at_least=30)


@pytest.mark.parametrize("layout", ["-pie", "-no-pie"])
@pytest.mark.parametrize("linker", ["bfd", "gold", "lld", "mold"])
def test_each_linker_with_two_text_segments(hostprof, prepare, linker, layout):
    program = build("far_code", f"-fuse-ld={linker}", layout,
                    "-Wl,--section-start=.text=0x2000000,--section-start=.distant=0x4000000")
    assert len(re.findall(r"LOAD .* R E ", run("readelf", "-lW", program))) >= 2

    stacks = hostprof.follow(prepare(program)).stacks

    stacks.assert_chain("main", "exported", "distant", "inner")


def test_forged_build_id_changes_nobody_elses_names(hostprof, prepare):
    honest, forged = build("spin", WITH_ID), build("spin", WITH_ID, *RENAMED, name="forged")

    stacks = hostprof.watch([prepare(forged), prepare(honest)]).stacks

    stacks.under("spin").assert_chain(*SPIN)
    stacks.under("forged").assert_chain("main", "other_outer", "other_inner")


def test_forged_debug_file_changes_nobody_elses_names(hostprof, prepare, tmp_path):
    program = build("spin", WITH_ID)
    forged = split(build("spin", WITH_ID, *RENAMED), tmp_path / "forged", tmp_path / "forged.debug",
                   link=True)
    run("strip", "-o", tmp_path / "honest", program)

    stacks = hostprof.watch([prepare(forged), prepare(tmp_path / "honest")]).stacks

    stacks.under("forged").assert_chain("main", "other_outer", "other_inner")
    assert_unnamed(stacks.under("honest"), program, "honest")


def test_fifo_as_debug_file(hostprof, prepare, tmp_path):
    program = build("spin", WITH_ID)
    stripped = split(program, tmp_path / "spin", tmp_path / "spin.debug", link=True)
    (tmp_path / "spin.debug").unlink()
    (tmp_path / BY_ID).parent.mkdir(parents=True)
    os.mkfifo(tmp_path / "spin.debug")
    os.mkfifo(tmp_path / BY_ID)

    stacks = hostprof.follow(prepare(stripped), "--debug-dir", tmp_path).stacks

    assert_unnamed(stacks, program, "spin")


@pytest.mark.parametrize("flags", [(), ("-Wl,-z,ibtplt",), ("-fuse-ld=mold",), M32],
                         ids=["plain", "ibt", "mold", "32-bit"])
def test_plt_stub(hostprof, prepare, flags):
    stacks = hostprof.follow(prepare(build("stubs", *NO_PIE, *flags))).stacks

    stacks.assert_chain("main", "call_stub", "endless@plt")


def test_vdso_has_its_own_symbols(hostprof, prepare):
    stacks = hostprof.follow(prepare(build("stubs", *NO_PIE), "time"), "-F", 4999).stacks

    # glibc binds time() straight to the vDSO's, so there is no frame between.
    stacks.assert_chain("main", "call_time", "time", at_least=10)


def test_debug_file_by_build_id(hostprof, prepare, tmp_path):
    stripped = split(build("spin", WITH_ID), tmp_path / "spin", tmp_path / "debug" / BY_ID)

    stacks = hostprof.follow(prepare(stripped), "--debug-dir", tmp_path / "debug").stacks

    stacks.assert_chain(*SPIN)


@pytest.mark.parametrize("proof", [WITH_ID, WITHOUT_ID], ids=["build-id", "checksum"])
class TestDebugLink:
    @pytest.mark.parametrize("place", ["spin.debug", ".debug/spin"])
    def test_is_followed(self, hostprof, prepare, tmp_path, proof, place):
        stripped = split(build("spin", proof), tmp_path / "spin", tmp_path / place, link=True)

        hostprof.follow(prepare(stripped)).stacks.assert_chain(*SPIN)

    def test_another_build_is_refused(self, hostprof, prepare, tmp_path, proof):
        program = build("spin", proof)
        stripped = split(program, tmp_path / "spin", tmp_path / "spin.debug", link=True)
        shutil.copy(build("spin", proof.replace("0001", "0002"), *RENAMED), tmp_path / "spin.debug")

        assert_unnamed(hostprof.follow(prepare(stripped)).stacks, program, "spin")


@pytest.mark.parametrize("place", ["debug-dir", "beside"])
def test_debug_file_that_is_installed_during_the_run(hostprof, prepare, tmp_path, place):
    program, waiting = build("spin"), tmp_path / "waiting/spin.debug"
    workload = prepare(split(program, tmp_path / "spin", waiting, link=True), ENDLESS_MS)
    symbols = tmp_path / "symbols"
    symbols.mkdir()
    profiling = hostprof.start("-v", "-p", workload.pid, "--debug-dir", symbols)
    let_work(workload.release().pid, 1.2)  # more than a batch

    waiting.rename((symbols if place == "debug-dir" else tmp_path) / "spin.debug")
    profiling.wait_for_log("found a debug file, spin.debug")
    let_work(workload.pid, 0.1)

    stacks = profiling.stop().stacks
    assert stacks.holding(*places(program, "spin", SPIN)), stacks
    stacks.holding("inner").assert_chain(*SPIN)


def test_debug_file_that_only_the_process_sees(hostprof, prepare, tmp_path):
    root = tmp_path / "root"
    root.mkdir()
    files = tmp_path / "files"
    split(build("spin", WITH_ID, "-static"), files / "spin", files / "usr/lib/debug" / BY_ID)
    source, target = shlex.quote(str(files)), shlex.quote(str(root))
    mounts = f"mount -t tmpfs none {target}; cp -a {source}/. {target}"

    workload = prepare(*with_private_mounts(mounts), "chroot", root, "/spin")

    hostprof.follow(workload).stacks.assert_chain(*SPIN)


@pytest.mark.parametrize("method", ["zlib", "zstd"])
def test_compressed_unwind_rules_in_a_debug_file(hostprof, prepare, tmp_path, method):
    if method not in run("objcopy", "--help"):
        pytest.skip(f"this objcopy lacks {method}")
    program = build("spin", "-g", "-fno-asynchronous-unwind-tables", "-fkeep-inline-functions",
                    "-fkeep-static-functions")
    stripped = split(program, tmp_path / "spin", tmp_path / "spin.debug",
                     f"--compress-debug-sections={method}", link=True)
    sections = run("readelf", "-tW", tmp_path / "spin.debug")
    assert re.search(rf"\.debug_frame\n.*\n.*COMPRESSED\n\s*{method.upper()}", sections)

    recording = hostprof.follow(prepare(stripped))

    recording.stacks.assert_chain(*SPIN)
    assert recording.account["guessed"] <= recording.account["written"] / 20


def test_mini_debug_info(hostprof, prepare, tmp_path):
    stripped = split(build("spin"), tmp_path / "spin", tmp_path / "mini")
    run("xz", tmp_path / "mini")
    run("objcopy", f"--add-section=.gnu_debugdata={tmp_path}/mini.xz", stripped)

    hostprof.follow(prepare(stripped)).stacks.assert_chain(*SPIN)


@pytest.mark.parametrize("bits", [(), M32], ids=["64-bit", "32-bit"])
def test_libc_has_its_public_names(hostprof, prepare, bits):
    """With or without libc's debug file, which adds aliases such as __GI_qsort."""
    stacks = hostprof.follow(prepare(build("library_calls", *bits), "qsort")).stacks

    # Only these need be complete: the unwind rules of glibc's i386 memcpy leave out a push.
    stacks.holding("compare").assert_all(
        lambda stack: user_frames(stack)[:2] == ("_start", "__libc_start_main")
        and re.search(r";main;call_qsort;qsort(_r)?;", ";".join(stack)), at_least=50)


def test_32_bit_system_calls_are_complete(hostprof, prepare):
    stacks = hostprof.follow(prepare(build("library_calls", *M32), "getpid")).stacks

    assert not stacks.holding(TRUNCATED) and not stacks.holding(UNKNOWN), stacks
    stacks.assert_chain("main", "call_getpid")
    assert stacks.holding("call_getpid", "getpid", "__kernel_vsyscall").total() >= 50, stacks
