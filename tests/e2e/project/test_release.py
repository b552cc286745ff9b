"""make install, make uninstall and make dist."""

import filecmp
import os
import shutil
import subprocess
import tarfile

import pytest

from harness.paths import BUILD, HOSTPROF, TREE
from harness.workloads import build

needs_clone = pytest.mark.skipif(not (TREE / ".git").exists(), reason="needs a git clone")
# git, as root, trusts only the clones of root and of the user who ran sudo.
ENVIRONMENT = {**os.environ, "MAKEFLAGS": "", "SUDO_UID": str(TREE.stat().st_uid)}


def run(*command, env=(), **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True,
                          env={**ENVIRONMENT, **dict(env)}, **options).stdout


def files_in(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()}


def make_tarball(tree, folder, **options):
    run("make", "-C", tree, "dist", f"BUILD={folder}", **options)
    [tarball] = folder.iterdir()
    return tarball


def test_uninstall_removes_what_install_has_put_and_no_more(tmp_path):
    stage = tmp_path / "a stage"
    settings = ("-C", TREE, f"BUILD={BUILD}", "-o", HOSTPROF, f"DESTDIR={stage}", "PREFIX=/opt")

    run("make", "install", *settings)
    assert files_in(stage) == {"opt/bin/hostprof", "opt/share/man/man1/hostprof.1",
                               "opt/share/bash-completion/completions/hostprof"}
    assert filecmp.cmp(stage / "opt/bin/hostprof", HOSTPROF, shallow=False)

    (stage / "opt/bin/other").touch()
    run("make", "uninstall", *settings)
    assert files_in(stage) == {"opt/bin/other"}


@needs_clone
def test_the_tarball_holds_the_commit_and_is_the_same_from_any_clone(tmp_path):
    clone, settings = tmp_path / "clone", tmp_path / "gitconfig"
    settings.write_text("[tar]\numask = user\n[core]\nautocrlf = true\n")
    run("git", "clone", "--quiet", "--shared", TREE, clone)
    (clone / "stray").touch()

    ours = make_tarball(TREE, tmp_path / "ours")
    theirs = make_tarball(clone, tmp_path / "theirs", umask=0o077,
                          env={"TZ": "EAST-9", "GIT_CONFIG_GLOBAL": str(settings)})

    assert filecmp.cmp(ours, theirs, shallow=False)
    release = run(HOSTPROF, "--version").strip().replace(" ", "-")
    assert ours.name == f"{release}.tar.gz"
    with tarfile.open(ours) as archive:
        assert {member.name for member in archive if not member.isdir()} == {
            f"{release}/{name}" for name in run("git", "-C", clone, "ls-files").splitlines()}


@pytest.mark.slow
@needs_clone
def test_the_tarball_installs_without_git(hostprof, tmp_path):
    shutil.unpack_archive(make_tarball(TREE, tmp_path / "dist"), tmp_path / "unpacked")
    [tree] = (tmp_path / "unpacked").iterdir()
    (tmp_path / "git").symlink_to(shutil.which("false"))

    run("make", "-C", tree, f"-j{os.cpu_count()}", "install", "BUILD=build",
        f"PREFIX={tmp_path}/prefix", env={"PATH": f"{tmp_path}:{os.environ['PATH']}"})
    shutil.rmtree(tree)

    recording = hostprof.record("--", build("spin"), program=tmp_path / "prefix/bin/hostprof")
    recording.stacks.assert_chain("main", "outer", "inner")
