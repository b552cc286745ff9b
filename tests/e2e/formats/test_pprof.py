"""pprof and OTLP, judged by `go tool pprof`, Go's own profiler and protoc."""

import os
import re
import subprocess
from collections import Counter

import pytest

from harness.languages.go import DEBIAN_GO, build_go
from harness.paths import HOSTPROF
from harness.workloads import build, build_id


def run(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, **options).stdout


def go_pprof(*arguments):
    return run(DEBIAN_GO, "tool", "pprof", *arguments, env={**os.environ, "GOROOT": ""}).decode()


def stacks_by_go(path, *options):
    stacks = Counter()
    for trace in re.split(r"-+\+-+\n", go_pprof("-traces", *options, path))[1:-1]:
        lines = [line for line in trace.splitlines() if not re.match(r" *\S+:  ", line)]
        value, leaf = lines[0].split(maxsplit=1)
        names = [name.strip().removesuffix(" (inline)") for name in (leaf, *lines[1:])]
        stacks[tuple(reversed(names))] += int(value.rstrip("B"))
    return +stacks


def stacks_in(collapsed):
    stacks = Counter()
    for line in collapsed.splitlines():
        stack, count = line.rsplit(" ", 1)
        stacks[tuple(re.sub(r"_\[[kjip]]$", "", name) for name in stack.split(";"))] += int(count)
    return stacks


def report(*arguments, **options):
    return run(HOSTPROF, "report", *arguments, **options).decode()


def decode_raw(message):
    return run("protoc", "--decode_raw", input=message).decode()


def test_recording(hostprof, prepare, tmp_path):
    program, path = build("inlined", "-g"), tmp_path / "it.pb.gz"
    workload = prepare(program)

    recording = hostprof.follow(workload, "--inlines", "-o", "-", "-o", path)

    assert stacks_by_go(path, "-sample_index=samples") == stacks_in(recording.stdout)
    assert report(path) == recording.stdout
    raw = go_pprof("-raw", path)
    assert "samples/count cpu/nanoseconds" in raw
    assert f"Period: {10**9 // hostprof.rate_hz}\n" in raw
    assert f"Host: {os.uname().nodename}\n" in raw
    assert f"process.pid:[{workload.pid}]" in raw
    assert "process.executable.name:[inlined] thread.name:[inlined]" in raw
    assert f"{program} {build_id(program)} [FN]" in raw
    address = re.search(r"(0x\w+) M=\d+ leaf .*\n +middle .*\n +host ", raw)[1]
    names = run("addr2line", "-fie", program, address).decode().splitlines()[::2]
    assert names == ["leaf", "middle", "host"]


def test_collapsed_lines_line_up_with_those_of_pprof(hostprof, prepare, tmp_path):
    path, folded = tmp_path / "it.pb.gz", tmp_path / "it.folded"
    recording = hostprof.follow(prepare(build("inlined", "-g")), "--lines", "-o", "-", "-o", path)
    folded.write_text(recording.stdout)

    lines = run(HOSTPROF, "diff", folded, path).decode().splitlines()

    assert re.search(r"\(inlined.c:\d+\)", recording.stdout) and lines
    assert all(line.split()[-1] == line.split()[-2] for line in lines)


def test_container_label(hostprof, prepare, containers, tmp_path):
    program, path = str(tmp_path / "spin"), tmp_path / "it.pb.gz"
    container = containers.create(program, files={program: build("spin")})

    recording = hostprof.watch([prepare(*container.command)], "-o", "-", "-o", path)

    inside = stacks_by_go(path, "-sample_index=samples", f"-tagfocus=container.id={container.id}")
    spinning = sum(count for stack, count in inside.items() if "inner" in stack)
    assert spinning == recording.stacks.holding("inner").total() > 0


def test_kernel_has_a_build_id_and_keeps_its_place_secret(hostprof, tmp_path):
    path = tmp_path / "it.pb.gz"
    hostprof.record("-o", "-", "-o", path, "--", "dd", "if=/dev/urandom", "of=/dev/null", "bs=4k",
                    "count=20000")

    mapping = re.search(r"0xffffffff81000000/\w+/0x0 \[kernel.kallsyms]\S* (\w+) ",
                        go_pprof("-raw", path))
    assert go_pprof("-top", path).startswith("File: dd\n")
    with open("/sys/kernel/notes", "rb") as notes:
        assert b"GNU\0" + bytes.fromhex(mapping[1]) in notes.read()


def test_names_reach_go_unchanged(tmp_path):
    collapsed = ("app;std::vector<int>::push_back;f(int)_[i];sys_[k] 3\n"
                 "app;</script><img onerror=x>;\"%s\" é_[j] 4\n")
    report("-o", tmp_path / "it.pprof", input=collapsed.encode())

    assert stacks_by_go(tmp_path / "it.pprof") == stacks_in(collapsed)


@pytest.fixture(scope="module")
def by_go(tmp_path_factory):
    folder = tmp_path_factory.mktemp("go")
    run(build_go(folder, "self_profile"), cwd=folder)
    return folder


@pytest.mark.parametrize("name, option, function", [
    pytest.param("cpu.pb.gz", "-sample_index=samples", "main.burn", id="cpu"),
    pytest.param("heap.pb.gz", "-unit=B", "main.hoard", id="heap"),
])
def test_reads_what_go_writes(by_go, name, option, function):
    stacks = stacks_in(report(by_go / name))

    assert function in stacks.most_common(1)[0][0]
    assert stacks == stacks_by_go(by_go / name, option)


def test_conversion_keeps_labels_and_lines(by_go, tmp_path):
    report(by_go / "cpu.pb.gz", "-o", tmp_path / "it.pb.gz")

    raw = go_pprof("-raw", tmp_path / "it.pb.gz")
    assert "tenant:[blue]" in raw
    assert re.search(r"main\.burn \S+/main\.go:[1-9]", raw)


def test_otlp_on_the_wire():
    """By field numbers alone, so that it does not lean on hostprof's own schema."""
    message = run(HOSTPROF, "report", "--format", "otlp", input=b"outer;syscall_[k] 7\n")

    wire = " ".join(decode_raw(message).split())
    assert r'2 { 1 { 1: 1 2: 2 } 2 { 1: 1 4: "\007" } 5: "" }' in wire  # type, sample, period
    assert '2 { 1: "" 2: "" 2 { 3 { 1: 2 }' in wire  # zero values; location 1 is in function 2
    assert '3: "" 3 { 1: 3 2: 4 } 3 { 1: 5 }' in wire  # whose name is string 5
    assert '5: "" 5: "samples" 5: "count" 5: "syscall" 5: "syscall_[k]" 5: "outer"' in wire
    assert wire.endswith(r'7: "" 7 { 1: "\002\001" } }')  # the stack, leaf first
