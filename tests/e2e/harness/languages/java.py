"""The JDKs, the programs of tests/workloads/java, and the frames of their stacks."""

import functools
import hashlib
import os
import re
import subprocess
import uuid
from pathlib import Path

import pytest

from harness import conda
from harness.paths import BUILD
from harness.sandboxes.containers import HOST_PROGRAMS
from harness.workloads import FLAGS, SOURCES

JAVA_SOURCES = SOURCES / "java"
USUAL_JDK = 17
OTHER_JDKS = (8, 11, 21, 25)
UID = 8888

every_jdk = pytest.mark.parametrize(
    "jdk", [USUAL_JDK, *(pytest.param(jdk, marks=pytest.mark.slow) for jdk in OTHER_JDKS)],
    ids="jdk{}".format)


def java_home(jdk=USUAL_JDK):
    """The distribution's, if it has that version, or else conda-forge's."""
    for javac in Path("/usr/lib/jvm").glob(f"java-{jdk}-openjdk-*/bin/javac"):
        return javac.parents[1]
    return (conda.environment(f"openjdk={jdk}") / "bin/javac").resolve().parents[1]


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
    return [java_home(jdk) / "bin/java", "-cp", classes, f"-Djava.library.path={classes}", *flags,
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
