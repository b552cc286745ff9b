"""Builds the programs of tests/workloads/go."""

import os
import subprocess

from guests.programs import COMPILERS

from harness.paths import CACHE
from harness.workloads import SOURCES

DEBIAN_GO = "/usr/bin/go"
STRIPPED = "-ldflags=-s -w"
THREAD_LOCALS = "-tags=thread_locals"  # for the package "callbacks"


def build_go(folder, package, *flags, go=DEBIAN_GO, cgo=False, architecture=""):
    program = folder / package
    environment = {**os.environ, "GOCACHE": CACHE / "go", "GOPATH": CACHE / "go-path",
                   "GOROOT": "", "GOARCH": architecture, "CGO_ENABLED": str(int(cgo)),
                   "CC": COMPILERS.get(architecture, "gcc"),
                   "CGO_CFLAGS": "-O2 -fno-optimize-sibling-calls"}
    subprocess.run([go, "build", "-buildvcs=false", *flags, "-o", program, f"./{package}"],
                   cwd=SOURCES / "go", env=environment, check=True)
    return program
