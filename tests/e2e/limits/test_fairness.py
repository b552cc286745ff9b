"""What one process or container makes hostprof read costs its neighbours nothing."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from harness.workloads import build
from native.test_native_names import SPIN, WITHOUT_ID, split

PROGRAMS = 100
SPARSE_BYTES = 500 << 20


@pytest.mark.slow
@pytest.mark.parametrize("shares_one", [True, False], ids=["one file", "a file each"])
def test_debug_links_to_huge_files(hostprof, prepare, tmp_path, shares_one):
    """Without a build id, only the checksum of the whole file tells that it is not the one."""
    debug_file = tmp_path / "huge.debug"
    program = split(build("spin", WITHOUT_ID, "-Dinner=hog"), tmp_path / "hog", debug_file,
                    link=True)
    for folder in (tmp_path / "hogs" / str(i) for i in range(PROGRAMS)):
        folder.mkdir(parents=True)
        shutil.copy(program, folder)
        (os.link if shares_one else shutil.copy)(debug_file, folder / debug_file.name)
        os.truncate(folder / debug_file.name, SPARSE_BYTES)
    run = hostprof.start()

    subprocess.run(f"for hog in {tmp_path}/hogs/*/hog; do $hog 10; done", shell=True, check=True,
                   stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
    prepare(build("spin"), 300).release().wait()
    prepare(sys.executable, "-c", "print('ready'); sum(range(10**7))").wait()
    read_bytes = int(re.search(r"rchar: (\d+)", Path(f"/proc/{run.pid}/io").read_text())[1])
    recording = run.stop()

    recording.stacks.under("spin").assert_chain(*SPIN, at_least=200)
    assert recording.stacks.holding("Py_BytesMain")
    assert not any(recording.account["lost"].values())
    assert read_bytes < 3 * SPARSE_BYTES
