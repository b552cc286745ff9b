"""PHP-FPM on a socket in a folder, and as much of a FastCGI client as is needed to load it.

As a program: fpm.py FOLDER SCRIPT QUERY asks for that without end.
"""

import socket
import struct
import sys
from pathlib import Path

BEGIN_REQUEST, END_REQUEST, PARAMS, STDIN, STDOUT = 1, 3, 4, 5, 6
RESPONDER = 1
HEADER = struct.Struct(">BBHHBx")
CONFIGURATION = """
[global]
error_log = {folder}/fpm.log
[pool]
listen = {folder}/fpm.sock
pm = static
pm.max_children = {workers}
clear_env = no
"""


def configure(folder: Path, workers: int = 1) -> list[str]:
    """Gives the arguments of php-fpm."""
    (folder / "fpm.conf").write_text(CONFIGURATION.format(folder=folder, workers=workers))
    (folder / "fpm.sock").unlink(missing_ok=True)
    return ["--nodaemonize", "--allow-to-run-as-root", "--fpm-config", f"{folder}/fpm.conf"]


def extensions_of_cli(program: str) -> str:
    """The variable that gives them to a php-fpmX.Y that is only unpacked."""
    return f"PHP_INI_SCAN_DIR=/etc/php/{program.removeprefix('php-fpm')}/cli/conf.d"


def is_listening(folder: Path) -> bool:
    with socket.socket(socket.AF_UNIX) as client:
        return client.connect_ex(f"{folder}/fpm.sock") == 0


def record(kind: int, content: bytes = b"") -> bytes:
    return HEADER.pack(1, kind, 1, len(content), 0) + content


def request(folder: Path, script: Path, query: str = "") -> bytes:
    """Gives the answer, with its headers."""
    variables = {"REQUEST_METHOD": "GET", "SERVER_NAME": "localhost", "REMOTE_ADDR": "127.0.0.1",
                 "SCRIPT_FILENAME": str(script), "SCRIPT_NAME": f"/{script.name}",
                 "QUERY_STRING": query, "REQUEST_URI": f"/{script.name}?{query}"}
    pairs = [(name.encode(), value.encode()) for name, value in variables.items()]
    packed = b"".join(struct.pack(">II", len(name) | 1 << 31, len(value) | 1 << 31) + name + value
                      for name, value in pairs)
    answer = b""
    with socket.socket(socket.AF_UNIX) as client, client.makefile("rb") as stream:
        client.connect(f"{folder}/fpm.sock")
        client.sendall(record(BEGIN_REQUEST, struct.pack(">H6x", RESPONDER))
                       + record(PARAMS, packed) + record(PARAMS) + record(STDIN))
        while True:
            _, kind, _, length, padding = HEADER.unpack(stream.read(HEADER.size))
            content = stream.read(length + padding)[:length]
            if kind == END_REQUEST:
                return answer
            if kind == STDOUT:
                answer += content


if __name__ == "__main__":
    while True:
        request(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3])
