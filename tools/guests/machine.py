"""A running guest: QEMU without acceleration or network, and the conversation with its init."""

import shlex
import shutil
import socket
import stat
import subprocess
import tempfile
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from guests.kernels import Kernel, busybox
from guests.packages import Unavailable
from guests.programs import libraries_of

TIMEOUT_S = 180.0
PORT_MODULES = ("virtio_pci", "virtio_console")


@dataclass(frozen=True)
class Board:
    emulator: str
    machine: str
    cpu: str
    console: str


BOARDS = {
    "amd64": Board("qemu-system-x86_64", "pc", "max", "ttyS0"),
    "arm64": Board("qemu-system-aarch64", "virt", "cortex-a72", "ttyAMA0"),
}


@dataclass(frozen=True)
class Options:
    cpu: str | None = None
    cpus: int = 2
    append: str = ""
    modules: tuple[str, ...] = ()
    silent_pmu: bool = False
    memory_mb: int = 1024
    disk: Path | None = None  # A raw image, which the guest has as /dev/nvme0n1.


@dataclass(frozen=True)
class Result:
    status: int
    stdout: bytes
    stderr: bytes


class GuestFailed(Exception):
    """It crashed or hung. The message ends with its console."""


def cpio_entry(name: str, mode: int, content: bytes = b"") -> bytes:
    """In the "newc" format, which the kernel unpacks."""
    def padded(data: bytes) -> bytes:
        return data + bytes(-len(data) % 4)

    fields = (0, mode, 0, 0, 1, 0, len(content), 0, 0, 0, 0, len(name) + 1, 0)
    header = "070701" + "".join(f"{field:08x}" for field in fields)
    return padded(f"{header}{name}\0".encode()) + padded(content)


def initramfs(kernel: Kernel, modules: tuple[str, ...]) -> bytes:
    files = {"init": Path(__file__).with_name("init").read_bytes(),
             "bin/busybox": busybox(kernel.architecture).read_bytes()}
    for order, (name, content) in enumerate(kernel.modules(*PORT_MODULES, *modules).items()):
        files[f"modules/{order:02}-{name}.ko"] = content
    return b"".join([*(cpio_entry(name, stat.S_IFDIR | 0o755) for name in ("bin", "modules")),
                     *(cpio_entry(name, stat.S_IFREG | 0o755, content)
                       for name, content in files.items()),
                     cpio_entry("TRAILER!!!", 0)])


def silence_pmu(qemu: list[str], tree: Path) -> list[str]:
    """The device tree names an interrupt that the PMU never raises: it counts, and never fires."""
    subprocess.run([*qemu, "-machine", f"dumpdtb={tree}"], check=True, capture_output=True)
    subprocess.run(["fdtput", "-t", "x", tree, "/pmu", "interrupts", "1", "6", "304"], check=True)
    return ["-dtb", str(tree)]


class Machine:
    """Boots when it is made; close() pulls the plug. Scripts run in /t, which leads the PATH."""

    def __init__(self, kernel: Kernel, options: Options = Options()):
        self.kernel = kernel
        self.copied: dict[str, Path] = {}
        with ExitStack() as resources:
            self.folder = Path(resources.enter_context(tempfile.TemporaryDirectory()))
            self.port, far_end = socket.socketpair()
            resources.enter_context(self.port)
            self.answers = resources.enter_context(self.port.makefile("rb"))
            with far_end, open(self.folder / "console", "wb") as console:
                self.qemu = resources.enter_context(subprocess.Popen(
                    self._command(options, far_end.fileno()), pass_fds=[far_end.fileno()],
                    stdin=subprocess.DEVNULL, stdout=console, stderr=console))
            resources.callback(self.qemu.kill)
            self._exchange(b"", TIMEOUT_S)
            self.resources = resources.pop_all()

    def close(self) -> None:
        self.resources.close()

    def is_alive(self) -> bool:
        return self.qemu.poll() is None

    def console(self) -> str:
        return (self.folder / "console").read_text(errors="replace")

    def run(self, script: str, timeout_s: float = TIMEOUT_S) -> Result:
        """With busybox's sh. What it starts in the background goes on running."""
        return self._request(f"run {len(script.encode())}", script.encode(), timeout_s)

    def write(self, path: str, content: bytes, mode: int = 0o644) -> None:
        line = f"put {len(content)} {mode:o} {Path('/t', path)}"
        result = self._request(line, content, TIMEOUT_S)
        if result.status:
            raise GuestFailed(f"cannot write {path}: {result.stderr.decode()}")

    def read(self, path: str) -> bytes:
        result = self.run(f"cat {shlex.quote(path)}")
        if result.status:
            raise GuestFailed(result.stderr.decode())
        return result.stdout

    def copy(self, source: Path, path: str | None = None, root: str = "") -> str:
        """To /t unless told, and with its libraries. Gives its path, as seen from root."""
        path = str(Path("/t", path or source.name))
        files = {**libraries_of(source, self.kernel.architecture), path: source}
        for inside, file in files.items():
            if self.copied.get(root + inside) != file:
                self.write(root + inside, file.read_bytes(), stat.S_IMODE(file.stat().st_mode))
                self.copied[root + inside] = file
        return path

    def _command(self, options: Options, port_fd: int) -> list[str]:
        board = BOARDS[self.kernel.architecture]
        if not shutil.which(board.emulator):
            raise Unavailable(f"{board.emulator} is not installed")
        (self.folder / "initramfs").write_bytes(initramfs(self.kernel, options.modules))
        qemu = [board.emulator, "-nodefaults", "-accel", "tcg", "-machine", board.machine,
                "-cpu", options.cpu or board.cpu, "-smp", str(options.cpus),
                "-m", str(options.memory_mb), "-display", "none", "-no-reboot"]
        if options.disk:
            qemu += ["-drive", f"file={options.disk},format=raw,if=none,id=disk,cache=unsafe",
                     "-device", "nvme,drive=disk,serial=disk"]
        tree = silence_pmu(qemu, self.folder / "dtb") if options.silent_pmu else []
        return [*qemu, *tree, "-serial", "stdio", "-device", "virtio-serial-pci",
                "-chardev", f"socket,id=port,fd={port_fd}",
                "-device", "virtserialport,chardev=port",
                "-kernel", str(self.kernel.image), "-initrd", str(self.folder / "initramfs"),
                "-append", f"console={board.console} quiet panic=-1 cryptomgr.notests "
                           f"{options.append}"]

    def _exchange(self, request: bytes, timeout_s: float) -> bytes:
        """Gives the first line of the answer."""
        try:
            self.port.settimeout(timeout_s)
            self.port.sendall(request)
            if line := self.answers.readline():
                return line
            reason = "it has stopped"
        except OSError as error:
            reason = str(error)
        # A late answer would be taken for that of the next request.
        self.qemu.kill()
        self.qemu.wait()
        raise GuestFailed(f"no answer from the guest to {request[:200]!r}: {reason}\n"
                          f"{self.console()[-4000:]}")

    def _request(self, line: str, content: bytes, timeout_s: float) -> Result:
        answer = self._exchange(f"{line}\n".encode() + content, timeout_s)
        status, stdout_size, stderr_size = map(int, answer.split())
        return Result(status, self.answers.read(stdout_size), self.answers.read(stderr_size))
