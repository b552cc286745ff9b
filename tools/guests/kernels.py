"""The kernels that guests boot, and their modules."""

import lzma
import re
from dataclasses import dataclass
from pathlib import Path

from guests import packages

ARCHITECTURES = ("amd64", "arm64")
BULLSEYE = ("bullseye",)
BOOKWORM = ("bookworm", "bookworm-security")

# By version: the suites, and the package's name between linux-image- and -unsigned.
SOURCES = {
    "5.10": (BULLSEYE, r"5\.10\.0-\d+-cloud-{architecture}"),
    "6.1": (BOOKWORM, r"6\.1\.0-\d+-cloud-{architecture}"),
    "6.12": (BOOKWORM, r"6\.12\.\d+\+deb12-cloud-{architecture}"),
    "6.12-16k": (BOOKWORM, r"6\.12\.\d+\+deb12-{architecture}-16k"),
}


@dataclass(frozen=True)
class Kernel:
    version: str
    architecture: str

    @classmethod
    def parse(cls, name: str) -> "Kernel":
        version, _, architecture = name.rpartition("-")
        if version not in SOURCES or architecture not in ARCHITECTURES:
            raise ValueError(f"no such kernel: {name}")
        return cls(version, architecture)

    @property
    def folder(self) -> Path:
        suites, flavor = SOURCES[self.version]
        pattern = f"linux-image-{flavor.format(architecture=self.architecture)}-unsigned"
        return packages.unpacked(f"linux-{self.version}", suites, self.architecture, pattern)

    @property
    def image(self) -> Path:
        return next(self.folder.glob("boot/vmlinuz-*"))

    def modules(self, *names: str) -> dict[str, bytes]:
        """With those that they need, in the order to load them. Built-in ones are left out."""
        def module_name(path: str | Path) -> str:
            return Path(path).name.partition(".")[0].replace("-", "_")

        files = {module_name(path): path for path in self.folder.rglob("*.ko*")}
        listing = next(self.folder.rglob("modules.builtin")).read_text()
        built_in = set(map(module_name, listing.split()))
        found: dict[str, bytes] = {}

        def add(name: str) -> None:
            if name in found or name in built_in:
                return
            if name not in files:
                raise packages.Unavailable(f"Linux {self.version} has no module {name}")
            content = files[name].read_bytes()
            if files[name].suffix == ".xz":
                content = lzma.decompress(content)
            depends = b"".join(re.findall(rb"\0depends=(.*?)\0", content))
            for needed in filter(None, depends.split(b",")):
                add(module_name(needed.decode()))
            found[name] = content

        for name in names:
            add(module_name(name))
        return found


def busybox(architecture: str) -> Path:
    folder = packages.unpacked("busybox", BOOKWORM, architecture, "busybox-static")
    return next(folder.rglob("bin/busybox"))
