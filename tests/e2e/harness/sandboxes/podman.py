"""Podman, unpacked, with storage that only the tests' mount namespace has."""

import json
import os
import shlex
import shutil
import subprocess
from pathlib import Path

from guests.programs import NATIVE, hostprof_for

from harness import debian
from harness.paths import BUILD, TREE

SETTINGS = """
[containers]
cgroups = "no-conmon"
netns = "none"
keyring = false
log_driver = "k8s-file"
default_ulimits = ["nofile=1024:1024", "nproc=1024:1024"]
[engine]
runtime = "runc"
cgroup_manager = "cgroupfs"
events_logger = "none"
lock_type = "file"
conmon_path = ["{unpacked}/usr/bin/conmon"]
helper_binaries_dir = ["{unpacked}/usr/lib/podman"]
# conmon runs podman again, to clean up.
conmon_env_vars = {variables}
[network]
network_backend = "netavark"
network_config_dir = "{folder}/networks"
"""
STORAGE = """
[storage]
driver = "vfs"
graphroot = "/var/lib/containers/storage"
runroot = "/run/containers/storage"
"""


class Podman:
    def __init__(self, mounts, folder, cgroup):
        self.cgroup = cgroup
        unpacked = debian.unpacked("podman", "conmon", "netavark")
        self.folder = folder / "podman"
        settings = self.folder / ".config/containers"
        settings.mkdir(parents=True)
        env, libraries, program = debian.program(unpacked, "podman")
        variables = [libraries, f"PATH={os.environ['PATH']}", f"HOME={self.folder}",
                     f"CONTAINERS_CONF={settings}/containers.conf",
                     f"CONTAINERS_STORAGE_CONF={settings}/storage.conf", "BUILDAH_LAYERS=false"]
        self.command = [env, *variables, str(program)]
        (settings / "containers.conf").write_text(SETTINGS.format(
            unpacked=unpacked, variables=json.dumps(variables), folder=settings))
        (settings / "storage.conf").write_text(STORAGE)
        # It may use the images that it has built, and may pull none.
        local = {"": [{"type": "insecureAcceptAnything"}]}
        (settings / "policy.json").write_text(json.dumps(
            {"default": [{"type": "reject"}], "transports": {"containers-storage": local}}))
        # Its files are at their usual paths, and those of the machine's own engines out of sight.
        for hidden in ("/run", "/var/lib"):
            mounts.mount("tmpfs", at=Path(hidden))

    def __call__(self, *arguments):
        return subprocess.check_output([*self.command, *map(str, arguments)], text=True,
                                       stdin=subprocess.DEVNULL)

    def run(self, *arguments):
        return self("run", "--cgroup-parent", self.cgroup, *arguments)

    def make_image(self, architecture=NATIVE):
        """Runs `make image` on the binary as it is, and gives the image's name."""
        subprocess.run(["make", "-C", TREE, "--old-file", hostprof_for(architecture, BUILD),
                        "image", f"BUILD={BUILD}", f"ARCH={architecture}",
                        f"ENGINE={shlex.join(self.command)}",
                        f"IMAGE_CONTEXT={self.folder}/context"],
                       env={**os.environ, "MAKEFLAGS": ""}, check=True)
        return self("images", "--format", "{{.Repository}}:{{.Tag}}", "localhost/hostprof").strip()

    def image_of(self, name, program, *arguments):
        """An image that runs a static program, which is all that it holds."""
        context = self.folder / name
        context.mkdir()
        shutil.copy(program, context)
        command = json.dumps([f"/{program.name}", *map(str, arguments)])
        (context / "Containerfile").write_text(
            f"FROM scratch\nCOPY {program.name} /\nENTRYPOINT {command}\n")
        self("build", "--tag", f"localhost/{name}:test", context)
        return f"localhost/{name}:test"

    def remove_containers(self):
        self("rm", "--all", "--force", "--time", 0)
