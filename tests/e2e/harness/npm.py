"""Other projects' readers of our formats, from npm, for the full set of tests."""

import shutil
import subprocess

import pytest

from harness.paths import CACHE


def package(name, version):
    """Its folder. It is fetched once, and none of its scripts is run."""
    prefix = CACHE / "npm" / f"{name}-{version}".replace("/", "-")
    if not (prefix / "node_modules" / name).exists():
        if not shutil.which("npm"):
            pytest.skip(f"needs npm, to install {name}")
        subprocess.run(["npm", "install", "--silent", "--ignore-scripts", "--prefix", prefix,
                        f"{name}@{version}"], check=True)
    return prefix / "node_modules" / name
