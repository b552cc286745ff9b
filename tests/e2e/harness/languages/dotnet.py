""".NET's versions, the programs of tests/workloads/dotnet, and their frames."""

import functools
import hashlib
import json
import shutil
import subprocess

import pytest

from harness import conda
from harness.paths import CACHE
from harness.workloads import SOURCES

# It needs no ICU, opens no socket or pipe for tools, and calls nobody.
SETTINGS = ("DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1", "DOTNET_EnableDiagnostics_IPC=0",
            "DOTNET_EnableDiagnostics_Debugger=0", "DOTNET_CLI_TELEMETRY_OPTOUT=1",
            "POWERSHELL_TELEMETRY_OPTOUT=1", "POWERSHELL_UPDATECHECK=Off")
FRAMEWORK = "Microsoft.NETCore.App"
SUFFIX = "_[net]"
SDK = 8

every_version = pytest.mark.parametrize("version", [8, 9, 10])


def root(version):
    package = "dotnet-sdk" if version == SDK else "dotnet-runtime"
    return conda.environment(f"{package}={version}") / "lib/dotnet"


def framework(version):
    """Its folder, whose name is the full version."""
    [folder] = root(version).glob(f"shared/{FRAMEWORK}/*")
    return folder


def in_sdk(pattern):
    [path] = root(SDK).glob(pattern)
    return path


@functools.cache
def assembly(name, *libraries):
    """Built by the compiler alone, which needs no NuGet. It runs on any later version."""
    sources = [SOURCES / f"dotnet/{name}.cs", SOURCES / "dotnet/Work.cs"]
    key = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:16]
    path = CACHE / "dotnet" / key / f"{name}.dll"
    settings = path.with_suffix(".runtimeconfig.json")
    if not settings.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        references = [*root(SDK).glob(f"packs/{FRAMEWORK}.Ref/*/ref/*/*.dll"), *libraries]
        subprocess.run(["env", *SETTINGS, root(SDK) / "dotnet",
                        in_sdk("sdk/*/Roslyn/bincore/csc.dll"), "-optimize", "-unsafe",
                        f"-out:{path}", *(f"-r:{dll}" for dll in references), *sources], check=True)
        for library in libraries:
            shutil.copy(library, path.parent)
        settings.write_text(json.dumps({"runtimeOptions": {
            "rollForward": "Major", "framework": {"name": FRAMEWORK, "version": f"{SDK}.0.0"}}}))
    return path


def command(version, name, *arguments, settings=()):
    """Start it with prepare(*command)."""
    return ["env", *SETTINGS, *settings, root(version) / "dotnet", assembly(name), *arguments]


def publish(version, name, folder, as_one_file=False):
    """A self-contained program `billing` in that folder. Only the SDK's version can be one file."""
    parts = folder.with_name("parts") if as_one_file else folder
    shutil.copytree(framework(version), parts, ignore=shutil.ignore_patterns("*.json"))
    shutil.copy(next(root(version).glob("host/fxr/*/libhostfxr.so")), parts)
    shutil.copy(assembly(name), parts)
    (parts / f"{name}.runtimeconfig.json").write_text(json.dumps({"runtimeOptions": {
        "includedFrameworks": [{"name": FRAMEWORK, "version": framework(version).name}]}}))
    if as_one_file:
        (parts / f"{name}.deps.json").write_text(json.dumps(dependencies(parts)))
    host = in_sdk(f"packs/{FRAMEWORK}.Host.*/*/runtimes/*/native/"
                  + ("singlefilehost" if as_one_file else "apphost"))
    tool = assembly("Publish", in_sdk("sdk/*/Microsoft.NET.HostModel.dll"))
    subprocess.run(["env", *SETTINGS, root(SDK) / "dotnet", tool, host, parts, "billing",
                    f"{name}.dll", *([folder] if as_one_file else [])], check=True)
    shutil.copy(assembly(name), folder)
    return folder / "billing"


def dependencies(folder):
    assemblies = {path.name: {} for path in folder.glob("*.dll")}
    return {"runtimeTarget": {"name": "all"},
            "targets": {"all": {"billing/1.0.0": {"runtime": assemblies}}},
            "libraries": {"billing/1.0.0": {"type": "project", "sha512": ""}}}


def methods(stack):
    return tuple(frame.removesuffix(SUFFIX) for frame in stack if frame.endswith(SUFFIX))
