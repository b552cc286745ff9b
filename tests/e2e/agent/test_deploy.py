"""The container image under Podman, and the systemd unit."""

import re
import shutil
import subprocess
import tarfile

import pytest
import yaml
from guests.programs import NATIVE, hostprof_for

from harness.paths import BUILD, HOSTPROF, TREE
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


@pytest.mark.slow
def test_the_image_of_the_other_architecture(podman, tmp_path):
    other, = {"amd64", "arm64"} - {NATIVE}
    image = podman.make_image(other)
    podman("export", "--output", tmp_path / "files.tar", podman("create", image).strip())

    assert podman("inspect", "--format", "{{.Architecture}}", image).strip() == other
    with tarfile.open(tmp_path / "files.tar") as files:
        assert files.extractfile("usr/bin/hostprof").read() == (
            hostprof_for(other, BUILD).read_bytes())


def test_manifest_and_chart_name_this_version():
    daemon_set = yaml.safe_load((TREE / "deploy/kubernetes/privileged/daemonset.yaml").read_text())
    container, = daemon_set["spec"]["template"]["spec"]["containers"]
    banner = subprocess.check_output([HOSTPROF, "--version"], text=True)
    version = re.search(r"\d+\.\d+\.\d+", banner)
    assert container["image"] == f"localhost/hostprof:{version[0]}"
    chart = yaml.safe_load((TREE / "deploy/helm/hostprof/Chart.yaml").read_text())
    assert chart["version"] == chart["appVersion"] == version[0]


def test_systemd_has_no_complaint_about_the_unit(tmp_path):
    if not shutil.which("systemd-analyze"):
        pytest.skip("needs systemd-analyze")
    unit = tmp_path / "hostprof.service"
    text = (TREE / "deploy/systemd" / unit.name).read_text()
    unit.write_text(text.replace("ExecStart=hostprof", f"ExecStart={HOSTPROF}"))
    result = subprocess.run(["systemd-analyze", "verify", "--man=no", unit], capture_output=True,
                            text=True)
    # It only warns of a setting that it does not know, and it speaks of other units too.
    assert result.returncode == 0 and unit.name not in result.stderr, result.stderr
