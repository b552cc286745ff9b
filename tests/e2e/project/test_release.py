"""make install, make uninstall, make dist and make packages."""

import filecmp
import os
import shutil
import subprocess
import tarfile

import pytest

from harness import packages
from harness.packages import ENVIRONMENT
from harness.paths import BUILD, HOSTPROF, TREE
from harness.workloads import build

needs_clone = pytest.mark.skipif(not (TREE / ".git").exists(), reason="needs a git clone")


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
                               "opt/lib/systemd/system/hostprof.service",
                               "opt/share/zsh/site-functions/_hostprof",
                               "opt/share/bash-completion/completions/hostprof"}
    assert filecmp.cmp(stage / "opt/bin/hostprof", HOSTPROF, shallow=False)

    (stage / "opt/bin/other").touch()
    run("make", "uninstall", *settings)
    assert files_in(stage) == {"opt/bin/other"}


@pytest.fixture(scope="module")
def made_packages(tmp_path_factory):
    return packages.make(tmp_path_factory.mktemp("packages"), "packages", umask=0o077)


@pytest.mark.slow
def test_packages_have_checksums(made_packages):
    checked = run("sha256sum", "--check", "SHA256SUMS", cwd=made_packages)

    assert sorted(checked.replace(": OK", "").split()) == sorted(
        files_in(made_packages) - {"SHA256SUMS"})
    assert checked.count(": OK") == 4


@pytest.mark.slow
@pytest.mark.parametrize("debians, ours, emulated", [("amd64", "x86_64", "x86_64"),
                                                     ("arm64", "arm64", "aarch64")])
def test_each_architecture_has_a_package_and_a_tarball(made_packages, tmp_path, debians, ours,
                                                       emulated):
    [deb] = made_packages.glob(f"*_{debians}.deb")
    [tarball] = made_packages.glob(f"*-linux-{ours}.tar.gz")
    run("dpkg-deb", "--extract", deb, tmp_path / "deb")
    (tmp_path / "local").mkdir()
    run("tar", "-C", tmp_path / "local", "--strip-components=1", "-xf", tarball)
    common = {"bin/hostprof", "lib/systemd/system/hostprof.service",
              "share/man/man1/hostprof.1.gz", "share/bash-completion/completions/hostprof",
              "share/doc/hostprof/copyright", "share/doc/hostprof/changelog.gz"}

    assert files_in(tmp_path / "deb/usr") == {*common, "share/zsh/vendor-completions/_hostprof"}
    assert files_in(tmp_path / "local") == {*common, "share/zsh/site-functions/_hostprof"}
    assert run("dpkg-deb", "--field", deb, "Architecture") == f"{debians}\n"
    for prefix in (tmp_path / "deb/usr", tmp_path / "local"):
        assert all(path.stat().st_mode & 0o066 == 0o044 for path in prefix.rglob("*"))
        assert run(f"qemu-{emulated}", prefix / "bin/hostprof", "--version") == (
            f"hostprof {run('dpkg-deb', '--field', deb, 'Version')}")


@pytest.mark.slow
@needs_clone
def test_packages_are_the_same_each_time(made_packages, tmp_path):
    again = packages.make(tmp_path, "deb", "tarball")

    assert [filecmp.cmp(file, made_packages / file.name, shallow=False)
            for file in again.iterdir()] == [True, True]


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
