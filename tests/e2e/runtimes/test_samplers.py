"""A runtime's BPF program is loaded only for a process of it, and in time for the first sample."""

import json
import subprocess

from harness.languages.python import functions, python_command
from harness.paths import BUILD
from harness.processes import descriptor_infos, let_work
from harness.workloads import ENDLESS_MS, build


def sampler_count(run):
    """A sampler is held only by its place in the entry's map, as that of 0 and of its runtime."""
    infos = descriptor_infos(run.pid)
    ids = [info.partition("map_id:")[2].split()[0] for info in infos if "map_type:\t3\n" in info]
    dumps = [subprocess.check_output(["bpftool", "-j", "map", "dump", "id", id]) for id in ids]
    return sum("error" not in entry["value"] for dump in dumps for entry in json.loads(dump))


def test_an_interpreter_brings_its_sampler(hostprof, prepare, children):
    shell = prepare("sh", "-c", 'echo ready; read _; exec "$@"', "sh",
                    *python_command("mix", ENDLESS_MS))
    run = hostprof.start("-p", shell.pid)
    assert sampler_count(run) == 1

    let_work(shell.release().pid, 1)
    assert sampler_count(run) == 2
    run.stop().stacks.where(lambda stack: "<module>" in functions(stack)).assert_all(bool, 300)


def test_an_interpreter_from_before_the_run_has_its_frames_at_once(hostprof, prepare):
    """In whole-host mode. Native samples show that the run took no longer to begin for it."""
    python = prepare(*python_command("mix", ENDLESS_MS)).release()
    prepare(build("spin"), ENDLESS_MS).release()
    let_work(python.pid, 0.1)

    stacks = hostprof.record("-d", "300ms", "--group-by", "pid").stacks.under(f"pid={python.pid}")

    stacks.with_user_stack().assert_all(lambda stack: "<module>" in functions(stack), at_least=20)


def test_every_sampler_has_its_variables_where_the_main_object_has_them():
    def variables(path):
        lines = subprocess.check_output(["objdump", "-t", "-j", ".bss", "-j", ".rodata", path],
                                        text=True).splitlines()
        return {tuple(line.split()) for line in lines if " O " in line}

    shared = variables(BUILD / "bpf/hostprof.linked.o")
    samplers = list((BUILD / "bpf").glob("*_sampler.linked.o"))

    assert len(samplers) >= 3
    for sampler in samplers:
        assert variables(sampler) and variables(sampler) <= shared, sampler
