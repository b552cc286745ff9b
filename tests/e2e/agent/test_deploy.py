"""The container image under Podman, and the systemd unit."""

import re
import shutil
import subprocess
import tarfile

import pytest
import yaml

from harness.paths import HOSTPROF, TREE
from harness.stacks import Stacks
from harness.workloads import ENDLESS_MS, twin


def test_image_profiles_another_container(podman, tmp_path):
    image = podman.make_image()
    shop = podman.image_of("shop", twin("carts", "-static"), ENDLESS_MS)
    podman.run("--detach", "--name", "till", shop)
    stacks = Stacks.parse(podman.run("--name", "profiler", "--privileged", "--pid=host", image,
                                     "-d", 1, "-F", 499, "--group-by", "container"))
    stacks.under("till").assert_chain("main", "outer", "carts", at_least=20)

    podman("export", "--output", tmp_path / "files.tar", "profiler")
    with tarfile.open(tmp_path / "files.tar") as files:
        assert b"BEGIN CERTIFICATE" in files.extractfile("etc/ssl/certs/ca-certificates.crt").read()


def test_manifest_names_the_image_of_this_version():
    daemon_set = yaml.safe_load((TREE / "deploy/kubernetes/privileged/daemonset.yaml").read_text())
    container, = daemon_set["spec"]["template"]["spec"]["containers"]
    banner = subprocess.check_output([HOSTPROF, "--version"], text=True)
    version = re.search(r"\d+\.\d+\.\d+", banner)
    assert container["image"] == f"localhost/hostprof:{version[0]}"


def test_systemd_has_no_complaint_about_the_unit(tmp_path):
    if not shutil.which("systemd-analyze"):
        pytest.skip("needs systemd-analyze")
    unit = tmp_path / "hostprof.service"
    text = (TREE / "deploy/systemd" / unit.name).read_text()
    unit.write_text(text.replace("/usr/local/bin/hostprof", str(HOSTPROF)))
    result = subprocess.run(["systemd-analyze", "verify", "--man=no", unit], capture_output=True,
                            text=True)
    # It only warns of a setting that it does not know, and it speaks of other units too.
    assert result.returncode == 0 and unit.name not in result.stderr, result.stderr
