"""A later JDK on arm64, and the sampler for virtual threads on the oldest kernel."""

import signal
import subprocess

import pytest

from harness.languages.java import build_java, debian_root
from harness.workloads import ENDLESS_MS
from runtimes.test_java import MODES, of_main_thread
from runtimes.test_java_arm64 import HASTE
from runtimes.test_java_stubs import assert_barriers
from runtimes.test_java_virtual_threads import assert_parked

pytestmark = pytest.mark.slow

MOUNT = """
    mkdir -p /disk
    until [ -e /dev/nvme0n1 ]; do sleep 0.1; done
    mount -t ext4 -o ro /dev/nvme0n1 /disk
    mount -t proc proc /disk/proc"""


@pytest.fixture(scope="module")
def start_jvm(shared_guest, tmp_path_factory):
    """Gives the guest with that kernel, and the JVM in it."""
    guests = {}

    def boot(kernel):
        root, java = debian_root(25, "trixie", kernel.rpartition("-")[2])
        folder = tmp_path_factory.mktemp("jdk")
        files = folder / "files"
        subprocess.run(["cp", "--archive", root, files], check=True)
        subprocess.run(["cp", "--archive", build_java(), files / "classes"], check=True)
        (files / "proc").mkdir()
        for name in ("lib", "lib64"):
            (files / name).symlink_to(f"usr/{name}")
        subprocess.run(["mke2fs", "-q", "-t", "ext4", "-d", files, folder / "disk.raw", "400M"],
                       check=True)
        subprocess.run(["rm", "-r", files], check=True)
        guest = shared_guest(kernel, disk=folder / "disk.raw", modules=("nvme", "ext4"))
        guest.sh(MOUNT)
        return guest, f"/{java}"

    def start(kernel, *arguments):
        if kernel not in guests or not guests[kernel][0].machine.is_alive():
            guests[kernel] = boot(kernel)
        guest, java = guests[kernel]
        return guest, guest.prepare("chroot", "/disk", java, "-cp", "/classes", *arguments)

    return start


@pytest.mark.parametrize("kernel, flags", [
    ("5.10-amd64", ["-XX:+UseG1GC"]), ("5.10-arm64", ["-XX:+UseG1GC"]),
    ("5.10-arm64", ["-XX:+UseZGC", "-Xint"])], ids=["amd64", "arm64", "arm64-zgc-interpreter"])
def test_frozen_frames(start_jvm, kernel, flags):
    guest, jvm = start_jvm(kernel, "-Xmx128m", *flags, "shop.Parked", ENDLESS_MS, 4, "yield")

    run = guest.hostprof.start("-p", jvm.pid)
    guest.let_work(jvm.release().pid, 10)
    jvm.process.send_signal(signal.SIGKILL)

    assert_parked(run.stop().stacks, 4)


@pytest.mark.parametrize("mode", ["c1", "c2"])
@pytest.mark.parametrize("collector", ["Z", "Shenandoah"])
def test_barriers_on_arm64(start_jvm, mode, collector):
    guest, jvm = start_jvm("5.10-arm64", "-Xmx128m", HASTE[0], f"-XX:+Use{collector}GC",
                           *MODES[mode], "shop.Barriers", 20_000)

    assert_barriers(of_main_thread(guest.hostprof.follow(jvm)), at_least=5)
