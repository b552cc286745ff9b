"""Code that a process has moved to huge pages keeps its names, if its bytes are the file's."""

import pytest

from harness.stacks import TRUNCATED, UNKNOWN, user_frames
from harness.workloads import FRAME_POINTERS, build

HUGE_PAGES = "-Wl,-z,max-page-size=0x200000"
CHAIN = ("main", "run", "outer", "inner")


def program(*flags):
    return build("huge_text", HUGE_PAGES, *flags)


@pytest.mark.parametrize("way, when", [
    ("mremap", "before"), ("mremap", "after"), ("in-place", "after"), ("writable", "before"),
    ("memfd", "before"), ("memfd", "after")])
def test_moved_text_keeps_its_names_and_callers(hostprof, prepare, way, when):
    stacks = hostprof.follow(prepare(program("-no-pie"), way, when)).stacks

    stacks.assert_chain(*CHAIN, at_least=200)
    assert stacks.share(stacks.holding(UNKNOWN)) < 0.05, stacks


def test_position_independent_program_that_starts_later(hostprof, prepare):
    run = hostprof.start()
    prepare(program("-pie", "-fPIE"), "in-place", "after").release().wait()

    run.stop().stacks.under("huge_text").assert_chain(*CHAIN, at_least=200)


@pytest.mark.parametrize("when", ["before", "after"])
def test_library(hostprof, prepare, when):
    library = build("huge_text", HUGE_PAGES, "-shared", "-fPIC", "-Dmain=unused", name="moved.so")
    host = build("huge_text_host", "-Wl,--no-as-needed", library)

    hostprof.follow(prepare(host, "in-place", when)).stacks.assert_chain(*CHAIN, at_least=200)


@pytest.mark.parametrize("way, when, change", [
    ("mremap", "before", "altered"), ("mremap", "after", "altered"),
    ("in-place", "after", "altered"), ("writable", "before", "altered-later")])
def test_other_bytes_do_not_take_the_names(hostprof, prepare, way, when, change):
    stacks = hostprof.follow(prepare(program("-no-pie", *FRAME_POINTERS), way, when, change)).stacks

    assert not stacks.holding("inner"), stacks
    stacks.assert_most(lambda stack: user_frames(stack)[-1] == UNKNOWN, 0.8, at_least=200)


@pytest.mark.slow
def test_reserved_huge_pages(boot):
    guest = boot("6.1-amd64")
    guest.sh("echo 8 > /proc/sys/vm/nr_hugepages; mkdir /huge; mount -t hugetlbfs none /huge")
    moving = guest.build("huge_text", HUGE_PAGES, "-no-pie")

    for way in ("hugetlb", "/huge/text"):
        stacks = guest.hostprof.follow(guest.prepare(moving, way, "before")).stacks
        stacks.assert_chain(*CHAIN, at_least=10)
        assert stacks.share(stacks.holding(TRUNCATED)) < 0.2, stacks
