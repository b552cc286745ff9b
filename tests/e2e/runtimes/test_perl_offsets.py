"""What hostprof takes Perl's structures for, against Perl's own headers."""

import platform
import subprocess

import pytest

from harness.languages.perl import every_perl
from harness.paths import TREE
from harness.workloads import SOURCES
from runtimes.test_python_offsets import assert_agree


def build_checker(perl, folder, compiler, *flags):
    # A build for an older glibc includes it.
    (folder / "xlocale.h").touch()
    subprocess.run([compiler, *flags, "-O1", "-D_GNU_SOURCE", "-D_REENTRANT", "-iquote", TREE,
                    "-iquote", TREE / "src", "-isystem", perl.headers(), "-idirafter", folder,
                    SOURCES / "perl/perl_offsets.c", TREE / "src/runtime/perl/versions.c",
                    "-o", folder / "check"], check=True)
    return folder / "check"


@every_perl
def test_offsets_agree_with_the_headers(tmp_path, perl):
    assert_agree(build_checker(perl, tmp_path, "gcc"))


@pytest.mark.slow
@pytest.mark.skipif(platform.machine() != "x86_64", reason="the native test covers arm64")
@every_perl
def test_offsets_agree_with_the_headers_on_arm64(tmp_path, perl):
    assert_agree("qemu-aarch64", build_checker(perl, tmp_path, "aarch64-linux-gnu-gcc", "-static",
                                               "-idirafter", "/usr/include"))
