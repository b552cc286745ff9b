"""How each runtime is started. For each line "NUMBER MS", its program makes code that has the
number in its name, and works in that."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

PROGRAMS = Path(__file__).resolve().parent / "programs"
# The tests unpack what they must not install.
CACHE = Path(os.environ.get("HOSTPROF_TEST_CACHE", "/var/cache/hostprof-tests"))

Command = list[str | Path]


def java(javac: Path, folder: Path) -> Command:
    subprocess.run([javac, "-J-XX:TieredStopAtLevel=1", "-J-XX:-UsePerfData", "-d", folder,
                    PROGRAMS / "Loader.java"], check=True)
    return [javac.with_name("java"), "-Xmx32m", "-XX:+UseSerialGC", "-XX:-UsePerfData",
            "-cp", folder, "Loader"]


def erlang(erl: Path, folder: Path) -> Command:
    """What the script `erl` does, wherever it lies. A node looks its host up, so it has no net."""
    root = erl.parent.parent
    programs = next(root.glob("erts-*/bin"))
    start: Command = [
        str(shutil.which("unshare")), "--net", "env", "HOME=/", f"ROOTDIR={root}",
        f"BINDIR={programs}", "EMU=beam", "PROGNAME=erl", programs / "erlexec", "+S1", "+sbwt",
        "none", "-noshell", "-boot", root / "bin/no_dot_erlang"]
    subprocess.run([*start, "-eval", "{ok, _} = compile:file(hd(init:get_plain_arguments())),"
                    "halt().", "-extra", PROGRAMS / "loader.erl"], cwd=folder, check=True)
    return [*start, "-pa", folder, "-run", "loader", "main"]


def dotnet(host: Path, folder: Path) -> Command:
    os.environ.update(DOTNET_SYSTEM_GLOBALIZATION_INVARIANT="1", DOTNET_EnableDiagnostics_IPC="0",
                      DOTNET_EnableDiagnostics_Debugger="0")
    references = max(host.parent.glob("packs/Microsoft.NETCore.App.Ref/*")).glob("ref/*/*.dll")
    subprocess.run([host, max(host.parent.glob("sdk/*/Roslyn/bincore/csc.dll")), "-nologo",
                    "-optimize", f"-out:{folder}/Emitter.dll", *(f"-r:{dll}" for dll in references),
                    PROGRAMS / "Emitter.cs"], check=True)
    (folder / "Emitter.runtimeconfig.json").write_text(json.dumps({"runtimeOptions": {
        "rollForward": "Major",
        "framework": {"name": "Microsoft.NETCore.App", "version": "8.0.0"}}}))
    return [host, folder / "Emitter.dll"]


def script(name: str, *flags: str) -> Callable[[Path, Path], Command]:
    return lambda interpreter, folder: [interpreter, *flags, PROGRAMS / name]


@dataclass(frozen=True)
class Runtime:
    program: str
    prepare: Callable[[Path, Path], Command]  # takes the program, and a folder to build in
    brief_ms: int = 100  # of work, in a process that then ends
    brief_period_s: float = 10
    fed_ms: int = 15  # of work in each new piece of code, in the process that lasts
    fed_period_s: float = 1
    unpacked: str = ""  # where the cache has the program

    def find(self) -> Path | None:
        found = shutil.which(self.program) or shutil.which(str(CACHE / self.unpacked))
        return Path(found).resolve() if found else None


RUNTIMES = {
    "python": Runtime(sys.executable, script("compiler.py", "-IS"), 25, 3),
    "java": Runtime("javac", java, 150),
    "node": Runtime("node", script("compiler.js"), 150),
    "ruby": Runtime("ruby", script("compiler.rb", "--disable-gems")),
    "php": Runtime("php", script("compiler.php", "-n", "-dmemory_limit=-1")),
    "perl": Runtime("perl", script("compiler.pl")),
    "lua": Runtime("luajit", script("compiler.lua"), unpacked="debian/luajit/usr/bin/luajit"),
    "erlang": Runtime("erl", erlang, unpacked="debian/erlang-base/usr/lib/erlang/bin/erl"),
    # A dynamic method has its name only from hostprof's first reading of it.
    "dotnet": Runtime("dotnet", dotnet, 250, fed_ms=250, fed_period_s=5,
                      unpacked="conda/dotnet-sdk_8/lib/dotnet/dotnet"),
}
