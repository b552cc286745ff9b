"""Our own packages, of the binaries as they are."""

import os
import subprocess

from harness.paths import BUILD, HOSTPROF, TREE

# git, as root, trusts only the clones of root and of the user who ran sudo.
ENVIRONMENT = {**os.environ, "MAKEFLAGS": "", "SUDO_UID": str(TREE.stat().st_uid)}


def make(folder, *targets, **options):
    # Unlike its flags, the name of make reaches the makes that it starts.
    command = " ".join(["make", *(f"--old-file={binary}"
                                  for binary in [HOSTPROF, *BUILD.glob("*/hostprof")])])
    subprocess.run([*command.split(), "-sC", TREE, f"MAKE={command}", f"BUILD={BUILD}",
                    f"PACKAGES={folder}", *targets], env=ENVIRONMENT, check=True, **options)
    return folder
