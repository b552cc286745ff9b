"""ThreadSanitizer watches short runs that keep every thread of hostprof busy."""

import pytest

from harness.languages.java import java_command
from harness.languages.python import python_command
from harness.paths import BUILD
from harness.processes import let_work
from harness.workloads import ENDLESS_MS, build

PROGRAM = BUILD / "tsan/hostprof"


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["cpu", "wall"])
def test_no_race_is_seen(hostprof, prepare, children, mode):
    if not PROGRAM.exists():
        pytest.skip("needs make tsan")
    early = prepare(*python_command("mix", ENDLESS_MS)).release()
    run = hostprof.start("--mode", mode, "-F", 199, "--lines", "-o", "-", "-o", "all.pb.gz",
                         program=PROGRAM)
    java = prepare(*java_command("Waits", ENDLESS_MS)).release()
    children.start(["sh", "-c", f"while :; do {build('spin')} 5 </dev/null; done >/dev/null"])
    let_work(early.pid, 2)
    java.process.kill()

    recording = run.stop()

    assert "ThreadSanitizer" not in recording.log
    for suffix in ("_[p]", "_[k]", "_[j]"):
        assert recording.stacks.where(lambda stack: any(name.endswith(suffix) for name in stack))
