"""What depends on the arm64 CPU, under emulation: its PMU, page size and pointer authentication."""

import subprocess

import pytest
from guests.programs import hostprof_for

from harness.host import lacks
from harness.paths import BUILD
from harness.stacks import has_run
from harness.workloads import FRAME_POINTERS

SOME = 3
SPIN = ("main", "outer", "inner")
SIGN_RETURNS = "-mbranch-protection=pac-ret+leaf"


def record(guest, *options):
    return guest.hostprof.launch(
        "--summary", "summary.json", *options, "--", guest.build("spin"), 1000).finish()


def test_the_default_is_a_clock_where_the_pmu_works(shared_guest):
    recording = record(shared_guest("6.1-arm64"))

    assert recording.summary["events_tried"] == [{"event": "cpu-clock", "result": "ok"}]


def test_cycles_where_the_pmu_works(shared_guest):
    recording = record(shared_guest("6.1-arm64"), "-e", "cycles,cpu-clock")

    assert recording.summary["event"] == "cycles"
    assert recording.summary["events_tried"] == [{"event": "cycles", "result": "ok"}]
    recording.stacks.assert_chain(*SPIN, at_least=SOME)


def test_cpu_clock_where_the_pmu_counts_and_never_fires(boot):
    recording = record(boot("6.1-arm64", silent_pmu=True), "-e", "cycles,cpu-clock")

    assert recording.summary["event"] == "cpu-clock"
    cycles, clock = recording.summary["events_tried"]
    assert cycles["event"] == "cycles" and "no samples" in cycles["result"]
    assert clock == {"event": "cpu-clock", "result": "ok"}
    recording.stacks.assert_chain(*SPIN, at_least=SOME)


def test_binary_loads_with_64_kib_pages():
    """Debian has no such kernel, so nothing is recorded. test_kernels.py has a 16 KiB guest."""
    program = hostprof_for("arm64", BUILD)
    if not program.exists():
        lacks(f"needs {program}: make ARCH=arm64")
    headers = subprocess.check_output(["readelf", "--wide", "--segments", program], text=True)

    assert {line.split()[-1] for line in headers.splitlines() if " LOAD " in line} == {"0x10000"}
    assert subprocess.check_output(["qemu-aarch64", "-p", "65536", program, "--version"],
                                   text=True).startswith("hostprof ")


@pytest.mark.parametrize("kernel", [
    "6.12-arm64",
    *(pytest.param(f"{old}-arm64", marks=pytest.mark.slow) for old in ("5.10", "6.1"))])
class TestPointerAuthentication:
    @pytest.fixture
    def guest(self, shared_guest, kernel):
        # The architecture's own algorithm is very slow to emulate.
        guest = shared_guest(kernel, cpu="max,pauth-impdef=on")
        assert "paca" in guest.sh("cat /proc/cpuinfo").split()
        return guest

    def test_by_tables(self, guest):
        programs = [guest.build(name, SIGN_RETURNS)
                    for name in ("signal_handler", "user_and_kernel")]
        code = subprocess.check_output(["aarch64-linux-gnu-objdump", "-d", *programs], text=True)
        assert "paciasp" in code

        stacks = guest.hostprof.watch([guest.prepare(program) for program in programs]).stacks

        stacks.assert_chain("main", "compute", at_least=SOME)
        stacks.assert_chain("handler", "in_handler", at_least=SOME)
        stacks.holding("read_zeroes").holding("ksys_read_[k]", "vfs_read_[k]").assert_all(
            lambda stack: stack[1] == "_start", at_least=SOME)

    def test_by_frame_pointers(self, guest):
        workload = guest.prepare(guest.build("spin", SIGN_RETURNS, *FRAME_POINTERS), 600)
        stacks = guest.hostprof.follow(workload, "--unwind", "fp").stacks

        stacks.where(lambda stack: stack[-1] == "inner").assert_all(
            lambda stack: has_run(stack, SPIN), at_least=SOME)
