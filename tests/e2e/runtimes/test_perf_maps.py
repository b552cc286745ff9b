"""Names for generated code from /tmp/perf-PID.map, and the summary's runtime."""

import contextlib
import os
import re
import subprocess
from pathlib import Path

import pytest

from harness.processes import as_user, with_private_mounts
from harness.stacks import UNKNOWN, has_run
from harness.waiting import wait_until
from harness.workloads import build

OWN_TMP = with_private_mounts("mount -t tmpfs none /tmp")
CONTAINER = ["unshare", "--pid", "--fork", *OWN_TMP]
FIRST = "write=%1$lx 40 first\n"
# Longer than file times can lag.
PAUSE = "shell=sleep 0.05"


@pytest.fixture
def jit(prepare):
    program = build("tiny_jit")

    def start(*steps, prefix=OWN_TMP):
        return prepare("env", "-C", program.parent, *prefix, "./tiny_jit", *steps)
    return start


def slot_names(recording):
    """Samples by the frame that called leaf."""
    names = {}
    for stack, count in recording.stacks.holding("leaf").items():
        name = stack[stack.index("leaf") - 1]
        names[name] = names.get(name, 0) + count
    return names


def assert_slots(recording, *want):
    names = slot_names(recording)
    assert set(names) == set(want) and min(names.values()) >= 30, names


def test_stack_crosses_generated_code(hostprof, jit):
    workload = jit("compile", FIRST, "wait", "run=1,200")

    recording = hostprof.follow(workload)

    recording.stacks.assert_chain("main", "run_slot", "first_[j]", "leaf")
    assert recording.process(workload.pid)["runtime"] == "native"


@pytest.mark.parametrize("steps", [("compile", FIRST), ("compile", PAUSE, FIRST)],
                         ids=["map_at_once", "map_appears_later"])
def test_short_lived_container(hostprof, jit, steps):
    workload = jit("wait", "exec", *steps, "run=1,200", prefix=[*CONTAINER, *as_user(8888)])

    assert_slots(hostprof.watch([workload]), "first_[j]")


def test_container_that_was_there_before(hostprof, jit):
    workload = jit("compile", FIRST, "wait", "run=1,200", prefix=CONTAINER)

    assert_slots(hostprof.watch([workload]), "first_[j]")


def test_forms_of_lines(hostprof, jit):
    text = "junk\n0x%1$lx 0x40 int A::b(c; d)\r\n%2$lx 40 second\n%3$lx 40 half-writ"
    workload = jit("compile", f"write={text}", "wait", "run=1,80", "run=2,80", "run=3,80")

    assert_slots(hostprof.follow(workload), "int A::b(c: d)_[j]", "second_[j]", UNKNOWN)


def test_growing_file(hostprof, jit):
    workload = jit("compile", "write=%1$lx 40 first\n%2$lx 40 sec", "wait", "run=1,1200",
                   "write=ond\n", "run=2,100")

    assert_slots(hostprof.follow(workload), "first_[j]", "second_[j]")


def test_later_line_wins(hostprof, jit):
    workload = jit("compile", "write=%1$lx 80 old\n%2$lx 40 new\n", PAUSE, "wait", "run=1,80",
                   "run=2,80")

    assert_slots(hostprof.follow(workload), "old_[j]", "new_[j]")


@pytest.mark.parametrize("how", [(), ("truncate",), ("shell=rm $MAP",)],
                         ids=["appended", "rewritten", "replaced"])
def test_reused_memory_never_lends_its_new_name_to_the_past(hostprof, jit, how):
    workload = jit("compile", FIRST, "wait", "run=1,1300", *how, "write=%1$lx 40 later\n",
                   "run=1,100")

    names = slot_names(hostprof.follow(workload))

    assert 30 <= names["later_[j]"] <= 200 and names["first_[j]"] >= 30, names


def test_gigabyte(hostprof, jit):
    many = "seq -f '%.0f0 10 a_function_that_never_runs' 50000000 50500000 >>$MAP"
    workload = jit("compile", FIRST, "shell=truncate -s 1G $MAP", f"shell={many}",
                   "write=%1$lx 40 last\n", PAUSE, "wait", "run=1,200")

    recording = hostprof.follow(workload)

    assert_slots(recording, "last_[j]")
    assert recording.summary["self"]["peak_memory_bytes"] < 80 << 20


@pytest.mark.parametrize("spoil, reason", [
    ("rm $MAP; mkfifo $MAP", "not a regular file"),
    ("rm $MAP; mkdir $MAP", "not a regular file"),
    ("mv $MAP /tmp/other; ln -s /proc/$PPID/root/tmp/other $MAP", "not a regular file"),
    ("ln $MAP /tmp/other", "a hard link"),
    ("chown 8888 $MAP", "another user's"),
    ("touch -d '1 minute ago' $MAP", "older than the program"),
], ids=["fifo", "folder", "link", "hard_link", "owner", "age"])
def test_map_that_is_not_read(hostprof, jit, spoil, reason):
    workload = jit("compile", FIRST, f"shell={spoil}", "wait", "run=1,100")

    recording = hostprof.follow(workload)

    assert_slots(recording, UNKNOWN)
    assert len(recording.warnings) == 1 and reason in recording.warnings[0]


def test_root_may_write_the_map(hostprof, jit):
    workload = jit("compile", FIRST, "wait", "run=1,100", prefix=[*OWN_TMP, *as_user(8888)])
    os.chown(f"/proc/{workload.pid}/root/tmp/perf-{workload.pid}.map", 0, 0)

    assert_slots(hostprof.follow(workload), "first_[j]")


def test_map_from_before_an_exec(hostprof, jit):
    workload = jit("compile", FIRST, "wait", "run=1,100", "exec", "compile", "run=1,200",
                   "write=%1$.0s%2$lx 40 second\n", "run=2,100")

    names = slot_names(hostprof.follow(workload))

    assert set(names) == {"first_[j]", UNKNOWN, "second_[j]"}, names
    assert names[UNKNOWN] > names["first_[j]"], names


def test_map_that_an_earlier_program_began(hostprof, jit):
    """The file is fresh by its time, and only its birth tells."""
    leave = "echo 20000000 100 stale >/tmp/old; sleep 0.1"
    workload = jit("compile", "shell=mv /tmp/old $MAP", "write=%1$.0s%2$lx 40 own\n", "wait",
                   "run=1,100", prefix=["unshare", "--mount", "sh", "-ec",
                                        f'mount -t tmpfs none /tmp; {leave}; "$@"; :', "sh"])

    assert_slots(hostprof.watch([workload]), UNKNOWN)


@pytest.mark.parametrize("how", ["fork", "daemon"])
def test_child_inherits_names(hostprof, jit, how):
    workload = jit("wait", "compile", FIRST, PAUSE, how, "run=1,1200",
                   "write=%1$.0s%2$lx 40 own\n", "run=2,100")
    run = hostprof.start()

    workload.release().wait()  # its output ends with the child

    assert_slots(run.stop(), "first_[j]", "own_[j]")


def test_map_is_let_go_after_the_process(hostprof, jit):
    workload = jit("compile", FIRST, "wait", "run=1,600000")
    run = hostprof.start()

    def held():
        links = []
        for fd in Path(f"/proc/{run.pid}/fd").iterdir():
            with contextlib.suppress(FileNotFoundError):  # closed since it was listed
                links.append(os.readlink(fd))
        return [link for link in links if "/perf-" in link or link == "/tmp"]

    workload.release()
    wait_until(lambda: any("/perf-" in link for link in held()), "the map is open")
    workload.process.kill()
    wait_until(lambda: not held(), "the map is closed")
    run.stop()


@pytest.mark.parametrize("flags, want", [((), "leaf"), (("-s",), "builtin_[j]")],
                         ids=["symbol_wins", "stripped"])
def test_map_names_code_of_the_binary_that_has_no_symbol(hostprof, prepare, flags, want):
    symbols = subprocess.check_output(["nm", "-S", build("tiny_jit", "-no-pie")], text=True)
    place = re.search(r"(\w+ \w+) t leaf$", symbols, re.MULTILINE)[1]
    workload = prepare("env", "-C", build("tiny_jit", "-no-pie", *flags).parent, *OWN_TMP,
                       "./tiny_jit", "compile", FIRST, f"write={place} builtin\n", "wait",
                       "run=1,150")

    stacks = hostprof.follow(workload).stacks.holding("first_[j]")

    stacks.assert_most(lambda stack: has_run(stack, ("first_[j]", want)), 0.9, at_least=50)


def in_order(stack, *patterns):
    frames = iter(stack)
    return all(any(re.search(pattern, frame) for frame in frames) for pattern in patterns)


def test_python_is_recognized(hostprof, prepare):
    workload = prepare("python3", "-uc", "print('ready'); open(0).read(); sum(range(10**7))")

    assert hostprof.follow(workload).process(workload.pid)["runtime"] == "python"
