"""Names for code that the kernel loads as it runs."""

import re
from pathlib import Path

import pytest

from harness.workloads import build


def test_bpf_programs_from_before_and_during_the_run(hostprof, prepare):
    switches = [Path("/proc/sys/net/core", name) for name in ("bpf_jit_enable", "bpf_jit_kallsyms")]
    if any(path.exists() and path.read_text().strip() == "0" for path in switches):
        pytest.skip("this kernel gives BPF programs no symbols")
    workload = prepare(build("bpf_programs"), 200)

    stacks = hostprof.follow(workload).stacks

    symbols = workload.wait()
    for program in ("early", "first", "second"):
        name = re.search(rf"bpf_prog_[0-9a-f]{{16}}_{program}_\d+", symbols)[0] + "_[k]"
        running = stacks.holding(f"run_{program}", "syscall")
        assert running.share(running.holding(name)) > 0.5, running
        stacks.holding(name).assert_all(lambda stack: f"run_{program}" in stack, at_least=50)
