"""A process that maps code in a loop."""

from harness.processes import cpu_seconds, let_work
from harness.workloads import ENDLESS_MS, build
from processes.test_files import plugin


def test_flood_costs_a_small_part_of_what_it_costs_its_process(hostprof, prepare):
    run = hostprof.start("-F", 19)
    flood = prepare(build("flood"), ENDLESS_MS).release()
    let_work(flood.pid, 1)
    own_s = cpu_seconds(run.pid)
    let_work(flood.pid, 2)

    assert cpu_seconds(run.pid) - own_s < 0.3
    run.stop().stacks.assert_chain("main", "remap", at_least=20)


def test_library_that_is_loaded_in_a_flood_gets_its_names(hostprof, prepare):
    stacks = hostprof.follow(prepare(build("flood"), 1500, plugin()), "-F", 199).stacks

    stacks.assert_chain("main", "remap", at_least=150)
    stacks.assert_chain("main", "run", "work", at_least=200)
