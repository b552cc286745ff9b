"""The root frames of --group-by."""

import os
import shutil

from harness.processes import thread_ids
from harness.workloads import build


def test_default_is_the_name_of_the_process(hostprof, prepare, two_cpus):
    stacks = hostprof.follow(prepare(build("threads"), *two_cpus)).stacks

    assert stacks.roots() == {"threads"}


def test_keys_come_in_the_order_given(hostprof, prepare, two_cpus):
    workload = prepare(build("threads"), *two_cpus)
    tids = thread_ids(workload.pid)

    stacks = hostprof.follow(workload, "--group-by", "cpu,tid,thread,pid,comm").stacks

    for thread, cpu in zip(("left", "right"), two_cpus):
        working = stacks.holding(f"in_{thread}")
        assert working.total() >= 50
        assert working == working.under(f"cpu={cpu}", f"tid={tids[thread]}", thread,
                                        f"pid={workload.pid}", "threads")


def test_odd_name_stays_one_frame(hostprof, prepare, tmp_path):
    program = shutil.copy(build("spin"), tmp_path / os.fsdecode(b"a;b\nc\xff \xc3\xa9"))

    recording = hostprof.follow(prepare(program))

    assert recording.stacks.roots() == {"a:b?c? é"}
    recording.stacks.assert_chain("main", "outer", "inner")
