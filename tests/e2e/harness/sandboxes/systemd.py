"""A small Debian in a guest, whose first process is systemd."""

import shlex
import shutil
import subprocess

from guests.packages import Unavailable, private_apt
from guests.programs import NATIVE

from harness.host import lacks
from harness.paths import CACHE
from harness.waiting import comes_true

PATIENCE_S = 600
KERNELS = {"bookworm": "6.1", "trixie": "6.12"}


def root_of(suite):
    """Made once, and kept."""
    folder = CACHE / "roots" / suite
    if not (folder / "complete").exists():
        try:
            archive = private_apt("archive_of", suite, NATIVE).strip()
        except Unavailable as error:
            lacks(str(error))
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        subprocess.run(["unshare", "--mount", "debootstrap", "--variant=minbase",
                        "--include=systemd-sysv", suite, folder, archive], check=True,
                       stdout=subprocess.DEVNULL)
        shutil.rmtree(folder / "var/cache/apt")
        (folder / "complete").touch()
    return folder


class System:
    def __init__(self, boot, suite, folder):
        disk = folder / "disk.raw"
        subprocess.run(["mke2fs", "-q", "-t", "ext4", "-d", root_of(suite), disk, "1G"], check=True)
        # As systemd sets up cgroups, the kernel patches its own code. A second emulated CPU may
        # not see that in time, and panics.
        self.guest = boot(f"{KERNELS[suite]}-{NATIVE}", cpus=1, disk=disk, modules=("nvme", "ext4"))
        self.guest.wait_until("[ -e /dev/nvme0n1 ]")
        self.guest.sh("mkdir /disk; mount -t ext4 /dev/nvme0n1 /disk")
        # As an initramfs does it: from within a chroot, no service could have its own mounts.
        self.guest.machine.write("/run/successor",
                                 b"cd /disk; mount -o move . /; exec chroot . /sbin/init")
        self.wait_until("systemctl is-active basic.target")

    def run(self, script):
        """By its path, or busybox would run its own programs."""
        return self.guest.run(f"chroot /proc/1/root /usr/bin/env -i PATH=/usr/sbin:/usr/bin "
                              f"sh -ec {shlex.quote(script)}")

    def sh(self, script):
        outcome = self.run(script)
        print(f"$ {script}\n{outcome.stdout[-2000:]}{outcome.log}")
        assert outcome.status == 0
        return outcome.stdout

    def copy(self, file, path):
        self.guest.machine.write(f"/proc/1/root{path}", file.read_bytes(), 0o755)

    def wait_until(self, script):
        assert comes_true(lambda: self.run(f"sleep 1; {script}").status == 0, PATIENCE_S), (
            self.run("journalctl -n 40").stdout or self.guest.machine.console())
