"""Under --max-memory, the room that is held for writing is no more than the writers need."""

from harness.workloads import build
from limits.test_memory import MIB, follow


def test_deep_stacks_that_share_little_stay_whole(hostprof, prepare):
    outputs = [word for ending in ("pb.gz", "html", "svg", "table")
               for word in ("-o", f"out.{ending}")]

    recording, peak = follow(hostprof, prepare(build("deep_branches"), 2000),
                             "--max-memory", "64M", "-o", "-", *outputs)

    assert peak <= 64 * MIB
    assert recording.account["truncated"]["memory_limit"] == 0
    assert len(recording.stacks.holding("tip")) > 1000
