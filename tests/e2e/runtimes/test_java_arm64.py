"""Java stacks on arm64, from Debian's JDK in a guest."""

import shutil
import subprocess

import pytest
from guests.packages import Unavailable, unpacked
from guests.programs import COMPILERS, libraries_of

from harness.host import lacks
from harness.languages.java import JAVA_SOURCES, build_java, java_home, methods
from harness.workloads import FLAGS
from runtimes.test_java import CALLED_BACK, MODES, PLAIN, assert_chains, is_whole, of_main_thread
from runtimes.test_java_stubs import assert_stubs

pytestmark = pytest.mark.slow

JDK = "usr/lib/jvm/java-17-openjdk-arm64"
# The JDK reaches its settings by links into /etc.
MOUNT = """
    mkdir -p /disk /etc
    until [ -e /dev/nvme0n1 ]; do sleep 0.1; done
    mount -t ext4 -o ro /dev/nvme0n1 /disk
    cp -a /disk/lib /disk/etc /"""
# An emulated CPU has no time for the usual warm-up, so methods are compiled sooner.
WARM_UP_ROUNDS = 1500
# G1, the default on all but small machines, has C2 record the methods within counted loops.
HASTE = ("-XX:CompileThresholdScaling=0.05", "-XX:+UseG1GC", "-XX:-UsePerfData")
# Emulated, an unrolled loop is so much faster than a system call that it would get few samples.
LOOPS = "-XX:LoopUnrollLimit=0"


def make_disk(folder):
    try:
        jdk, zlib = [unpacked(label, ("bookworm",), "arm64", package) for label, package in
                     (("jdk17", "openjdk-17-jre-headless"), ("zlib", "zlib1g"))]
    except Unavailable as error:
        lacks(str(error))
    files = folder / "files"
    shutil.copytree(jdk, files, symlinks=True)
    shutil.copytree(build_java(), files / "classes")
    subprocess.run([COMPILERS["arm64"], *FLAGS, "-shared", "-fPIC", f"-I{java_home()}/include",
                    f"-I{java_home()}/include/linux", JAVA_SOURCES / "chain.c",
                    "-o", files / "classes/libchain.so"], check=True)
    (files / "lib").mkdir()
    shutil.copy(next(zlib.rglob("libz.so.1")), files / "lib")
    for inside, library in libraries_of(files / JDK / "lib/server/libjvm.so", "arm64").items():
        shutil.copy(library, files / inside.lstrip("/"))
    subprocess.run(["mke2fs", "-q", "-t", "ext4", "-d", files, folder / "disk.raw", "400M"],
                   check=True)
    shutil.rmtree(files)
    return folder / "disk.raw"


@pytest.fixture(scope="module")
def guest(shared_guest, tmp_path_factory):
    booted = shared_guest("6.1-arm64", disk=make_disk(tmp_path_factory.mktemp("jdk")),
                          modules=("nvme", "ext4"))
    booted.sh(MOUNT)
    return booted


def start_jvm(guest, mode, *arguments, program="Chain"):
    return guest.prepare(f"/disk/{JDK}/bin/java", "-cp", "/disk/classes",
                         "-Djava.library.path=/disk/classes", *HASTE, LOOPS, *MODES[mode],
                         f"shop.{program}", *arguments)


def test_interpreted_chain(guest):
    """The emulated interpreter is so slow that the chains' native ends get next to no samples."""
    stacks = of_main_thread(guest.hostprof.follow(start_jvm(guest, "interpreter", 8000, 1)))

    inner = stacks.holding("shop.Chain.inner_[j]").where(is_whole)
    inner.assert_all(lambda stack: methods(stack) in (PLAIN, CALLED_BACK))
    for chain in (PLAIN, CALLED_BACK):
        assert inner.where(lambda stack: methods(stack) == chain).total() >= 20
    stacks.assert_most(lambda stack: is_whole(stack) and methods(stack)[:1] == PLAIN[:1],
                       share=0.95, at_least=100)


@pytest.mark.parametrize("mode", ["c1", "c2", "no_inlining"])
def test_compiled_chain(guest, mode):
    jvm = start_jvm(guest, mode, 20_000, WARM_UP_ROUNDS)
    assert " shop.Chain.inner\n" in guest.sh(f"cat $(hostprof jmaps {jvm.pid})")

    recording = guest.hostprof.follow(jvm)

    stacks = of_main_thread(recording)
    assert_chains(stacks)
    assert recording.process(jvm.pid)["runtime_version"].startswith("17.")
    if mode == "c2":
        stacks.where(lambda stack: methods(stack) == PLAIN).assert_most(
            lambda stack: "shop.Chain.inner_[i]" in stack, share=0.9, at_least=20)


@pytest.mark.parametrize("mode, kinds", [("c1", ["encode", "classify"]),
                                         ("c2", ["digest", "encrypt"])], ids=["c1", "c2"])
def test_intrinsics(guest, mode, kinds):
    jvm = start_jvm(guest, mode, 15_000, 700, program="Intrinsics")

    assert_stubs(of_main_thread(guest.hostprof.follow(jvm)), kinds, at_least=5)
