"""The JDKs, the programs of tests/workloads/java, and the frames of their stacks."""

import functools
import hashlib
import os
import re
import shutil
import subprocess
import uuid
from pathlib import Path

import pytest
from guests.packages import Unavailable, unpacked

from harness import conda
from harness.paths import BUILD, CACHE
from harness.sandboxes.containers import HOST_PROGRAMS
from harness.workloads import FLAGS, SOURCES

JAVA_SOURCES = SOURCES / "java"
USUAL_JDK = 21 if "-21-" in Path("/usr/lib/jvm/default-java").resolve().name else 17
JDKS = (8, 11, 17, 21, 25)
NEWER_JDKS = (26, 27)  # from Debian's unstable suite, for as long as it has them
UID = 8888
LIBRARIES = "/usr/lib/x86_64-linux-gnu"


def on_jdks(*jdks):
    """All but the distribution's own are slow."""
    return pytest.mark.parametrize(
        "jdk", [pytest.param(jdk, marks=() if jdk == USUAL_JDK else pytest.mark.slow)
                for jdk in jdks], ids="jdk{}".format)


every_jdk = on_jdks(*JDKS)


def java_home(jdk=USUAL_JDK):
    """The distribution's, if it has that version, or else conda-forge's."""
    for javac in Path("/usr/lib/jvm").glob(f"java-{jdk}-openjdk-*/bin/javac"):
        return javac.parents[1]
    return (conda.environment(f"openjdk={jdk}") / "bin/javac").resolve().parents[1]


def debian_root(jdk, suite, architecture):
    """A folder with a JDK of another suite and the libraries that it needs, and its java there."""
    root = CACHE / "jdks" / f"{jdk}-{suite}-{architecture}"
    if not root.exists():
        unfinished = root.with_suffix(f".{uuid.uuid4().hex}")
        for package in (f"openjdk-{jdk}-jre-headless", "libc6", "libstdc++6", "libgcc-s1",
                        "zlib1g"):
            try:
                files = unpacked(f"{package}-{suite}", (suite,), architecture, re.escape(package))
            except Unavailable as error:
                shutil.rmtree(unfinished, ignore_errors=True)
                pytest.skip(str(error))
            unfinished.mkdir(parents=True, exist_ok=True)
            subprocess.run(["cp", "--archive", "--link", f"{files}/.", unfinished], check=True)
        # The JDK reaches its settings by links into /etc.
        for link in [path for path in unfinished.glob("usr/lib/jvm/**/*") if path.is_symlink()]:
            if (target := os.readlink(link)).startswith("/etc/"):
                link.unlink()
                link.symlink_to(os.path.relpath(unfinished / target[1:], link.parent))
        unfinished.rename(root)
    return root, f"usr/lib/jvm/java-{jdk}-openjdk-{architecture}/bin/java"


def launcher(jdk):
    if jdk not in NEWER_JDKS:
        return [java_home(jdk) / "bin/java"]
    root, java = debian_root(jdk, "sid", "amd64")
    return ["unshare", "--mount", "sh", "-c",
            f'mount --bind {root}{LIBRARIES} {LIBRARIES} && exec "$@"', "sh", root / java]


@functools.cache
def build_java():
    """The folder with the workloads' classes and their JNI library, which any JDK can run."""
    sources = sorted(path for path in JAVA_SOURCES.rglob("*") if path.is_file())
    key = hashlib.sha256(b"".join(path.read_bytes() for path in sources))
    folder = BUILD / "workloads" / f"java-{key.hexdigest()[:16]}"
    if not folder.exists():
        home = java_home()
        unfinished = folder.with_suffix(f".{uuid.uuid4().hex}")  # Two runs may build it at once.
        unfinished.mkdir(parents=True)
        subprocess.run([home / "bin/javac", "--release", "8", "-d", unfinished,
                        *(path for path in sources if path.suffix == ".java")], check=True)
        subprocess.run(["gcc", *FLAGS, "-shared", "-fPIC", f"-I{home}/include",
                        f"-I{home}/include/linux", JAVA_SOURCES / "chain.c",
                        "-o", unfinished / "libchain.so"], check=True)
        # After sudo, the owner of the build must still be able to remove it.
        if os.geteuid() == 0:
            owner = BUILD.stat()
            for path in (unfinished.parent, unfinished, *unfinished.rglob("*")):
                os.chown(path, owner.st_uid, owner.st_gid)
        if not folder.exists():
            unfinished.rename(folder)
    return folder


def java_command(program, *arguments, jdk=USUAL_JDK, flags=()):
    """program is a class of the workloads. Start it with prepare(*command)."""
    classes = build_java()
    return [*launcher(jdk), "-cp", classes, f"-Djava.library.path={classes}", *flags,
            f"shop.{program}", *arguments]


def java_container(containers, program, *arguments, jdk=USUAL_JDK, flags=(), writable_tmp=False):
    """As a careful deployment has it: not root, no attaching, and a /tmp that is read-only."""
    home = java_home(jdk)
    # conda-forge's JDKs take libraries from the environment around them.
    prefix = next((folder for folder in (home, *home.parents) if (folder / "conda-meta").exists()),
                  home)
    command = java_command(program, *arguments, jdk=jdk,
                           flags=["-XX:+DisableAttachMechanism", *flags])
    return containers.create(*command, uid=UID, read_only=not writable_tmp,
                             host_folders=[*HOST_PROGRAMS, prefix, build_java()])


def is_java(frame):
    """A method, compiled, interpreted or inlined; not a stub of the JVM."""
    return bool(re.fullmatch(r"[^ ]+\.[^ ]+( \(.*\))?_\[[ji]\]", frame))


def methods(stack):
    """The Java methods of a stack, without their marks."""
    return tuple(frame[:-len("_[j]")] for frame in stack if is_java(frame))
