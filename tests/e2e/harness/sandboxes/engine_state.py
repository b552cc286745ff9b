"""Made-up state of container runtimes, where process 1 of the tests' namespaces sees it."""

import json
import os
from pathlib import Path

from harness.host import lacks

SECRET = "PASSWORD=hunter2"
POD_UID = "0b5c1f0e-6d53-4f0b-9a39-5d1c2f7e8a41"
IMAGE = "example.org/shop/app:1.2"

# All that hostprof looks in, and the folders that they lie in.
STATE = ("/run/containerd", "/run/k3s", "/run/k0s", "/run/containers", "/var/lib/containers",
         "/var/lib/docker", "/var/snap", "/var/log/containers", "/etc/docker")
PARENTS = ("/run", "/var/lib", "/var/log")


def cover(mounts, folders):
    if not os.path.samefile("/proc/1/ns/mnt", "/proc/self/ns/mnt"):
        lacks("process 1 is outside the tests' mount namespace")
    for folder in map(Path, folders):
        if folder.is_dir():
            mounts.mount("tmpfs", at=folder)


def hide_real_state(mounts):
    cover(mounts, STATE)


def write(path, document):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(json.dumps(document))


def bundle(annotations):
    return {"process": {"env": [SECRET], "rlimits": [{"hard": 2**64 - 1}]},
            "annotations": annotations}


class Node:
    """Each method writes what that runtime would for a container, and returns the path."""

    def __init__(self, mounts):
        cover(mounts, PARENTS)

    def containerd(self, id, name, pod="web-1", namespace="shop"):
        path = f"/run/containerd/io.containerd.runtime.v2.task/k8s.io/{id}/config.json"
        notes = {"container-type": "container", "container-name": name, "sandbox-name": pod,
                 "sandbox-namespace": namespace, "sandbox-uid": POD_UID, "image-name": IMAGE}
        write(path, bundle({f"io.kubernetes.cri.{key}": text for key, text in notes.items()}))
        return Path(path)

    def crio(self, id, name):
        path = f"/run/containers/storage/overlay-containers/{id}/userdata/config.json"
        notes = {"container.name": name, "pod.name": "web-1", "pod.namespace": "shop",
                 "pod.uid": POD_UID, "cri-o.ImageName": IMAGE,
                 # It passes on whatever annotations the pod has.
                 "cri.sandbox-name": "another", "cri.sandbox-namespace": "elsewhere"}
        write(path, bundle({f"io.kubernetes.{key}": text for key, text in notes.items()}))
        return Path(path)

    def docker(self, id, name):
        write(f"/run/containerd/io.containerd.runtime.v2.task/moby/{id}/config.json", bundle({}))
        path = f"/var/lib/docker/containers/{id}/config.v2.json"
        write(path, {"ID": id, "Name": f"/{name}", "Image": "sha256:" + "0" * 64,
                     "Config": {"Env": [SECRET], "Image": IMAGE, "Labels": {}}})
        return Path(path)

    def podman(self, id, name):
        path = "/var/lib/containers/storage/overlay-containers/volatile-containers.json"
        write(path, [{"id": "f" * 64, "names": ["another"]},
                     {"id": id, "names": [name], "metadata": json.dumps({"image-name": IMAGE})}])
        return Path(path)

    def kubelet(self, id, name):
        path = Path(f"/var/log/containers/web-1_shop_{name}-{id}.log")
        path.parent.mkdir(exist_ok=True)
        path.symlink_to(f"/var/log/pods/shop_web-1_{POD_UID}/{name}/0.log")
        return path
