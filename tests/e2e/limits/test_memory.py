"""--max-memory, judged by the kernel's own figures."""

import os
import re
import shutil
import struct
import time
from pathlib import Path

import pytest

from harness.processes import descriptor_infos, with_private_mounts
from harness.waiting import PATIENCE_S
from harness.workloads import build

MIB = 1 << 20
RING_MAP_TYPE = "27"
SHT_SYMTAB, GLOBAL_FUNCTION = 2, 0x12
FILL_MAP = "seq -f '%.0f0 8 a_method_of_some_class' 500000 >> /tmp/perf-$PPID.map"
LIMIT = 48 * MIB
OPTION = ("--max-memory", f"{LIMIT // MIB}M")


def uncounted_bytes(pid):
    """What the BPF maps take, less what the resident figure already has of them."""
    total = 0
    for info in descriptor_infos(pid):
        fields = dict(re.findall(r"^(\w+):\s+(\S+)$", info, re.M))
        if "map_type" in fields:
            is_ring = fields["map_type"] == RING_MAP_TYPE
            total += int(fields["max_entries" if is_ring else "memlock"])
    mapped = re.findall(r"anon_inode:bpf-map\n(?:.*\n)*?Rss: +(\d+)",
                        Path(f"/proc/{pid}/smaps").read_text())
    return total - 1024 * sum(map(int, mapped))


def follow(hostprof, workload, *arguments):
    """The recording and its peak, which is watched until the outputs are written too."""
    run = hostprof.start("-p", workload.pid, *arguments)
    maps = uncounted_bytes(run.pid)
    workload.release()
    peak, deadline = 0, time.monotonic() + PATIENCE_S
    while os.waitid(os.P_PID, run.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is None:
        mark = re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{run.pid}/status").read_text())
        peak = max(peak, 1024 * int(mark[1]) if mark else 0)
        assert time.monotonic() < deadline
        time.sleep(0.005)
    print(f"peak {(peak + maps) / MIB:.1f} MiB")
    return run.finish(), peak + maps


def test_too_small_a_limit_names_one_that_works(hostprof, prepare):
    outcome = hostprof.launch_recording("--max-memory", "1M", "--", "true").outcome()
    outcome.assert_refused(2, r"--max-memory is too small.* at least \d+M")
    least = int(re.search(r"at least (\d+)M", outcome.log)[1])

    recording, peak = follow(hostprof, prepare(build("many_stacks"), 100),
                             "--max-memory", f"{least}M")

    assert peak <= least * MIB
    assert recording.stacks.holding("tip").total() > 30
    assert recording.summary["samples_short_of_memory"] == 0


def test_holds_with_distinct_stacks_in_every_format(hostprof, prepare):
    outputs = [word for ending in ("pb.gz", "otlp", "html", "svg", "table")
               for word in ("-o", f"out.{ending}")]

    recording, peak = follow(hostprof, prepare(build("many_stacks"), 2000), *OPTION,
                             "-F", 9999, "-o", "-", *outputs)

    assert peak <= LIMIT
    assert recording.stacks.holding("tip").total() > 1000
    dropped = recording.account["truncated"]["memory_limit"]
    assert recording.summary["samples_short_of_memory"] >= dropped > 0


def with_large_symbol_table(program, extra_entries):
    """many_stacks, whose symbol table lists one function again and again."""
    image = bytearray(build("many_stacks").read_bytes())
    (table,), (count,) = struct.unpack_from("Q", image, 40), struct.unpack_from("H", image, 60)
    header = next(at for at in range(table, table + 64 * count, 64) if image[at + 4] == SHT_SYMTAB)
    offset, size = struct.unpack_from("QQ", image, header + 24)
    entries = image[offset:offset + size]
    function = next(entries[at:at + 24] for at in range(0, size, 24)
                    if entries[at + 4] == GLOBAL_FUNCTION and entries[at + 6])
    entries += function * extra_entries
    struct.pack_into("QQ", image, header + 24, len(image), len(entries))
    program.write_bytes(image + entries)
    program.chmod(0o755)
    return program


def test_a_table_that_does_not_fit_costs_only_its_names(hostprof, prepare, tmp_path):
    program = with_large_symbol_table(tmp_path / "huge", 1_800_000)

    free, free_peak = follow(hostprof, prepare(program, 200))
    limited, peak = follow(hostprof, prepare(program, 200), *OPTION)

    assert peak <= LIMIT < free_peak
    assert free.stacks.holding("tip").total() > 100
    assert limited.account["complete"] > 100 and not limited.stacks.holding("tip")
    assert limited.summary["samples_short_of_memory"] > 100
    assert limited.lines("raise --max-memory")


def test_tables_are_evicted_to_make_room_for_others(hostprof, prepare, tmp_path):
    """Each takes 3 MB, and all of them are in use until the end."""
    programs = [with_large_symbol_table(tmp_path / f"large{n}", 200_000) for n in range(16)]
    script = ('echo ready; read _; for p; do "$p" 100000 </dev/null >/dev/null & '
              'until [ "$(cut -d" " -f14 /proc/$!/stat)" -ge 15 ]; do sleep 0.05; done; '
              'kill -STOP $!; all="$all $!"; done; kill -KILL $all')

    recording, peak = follow(hostprof, prepare("sh", "-c", script, "sh", *programs), *OPTION,
                             "-F", 199)

    assert peak <= LIMIT
    assert recording.summary["memory_evictions"] > 0
    assert len({stack[0] for stack, _ in recording.stacks.holding("tip").items()}) >= 12


def test_holds_with_a_large_perf_map(hostprof, prepare):
    program = build("tiny_jit")
    own_tmp = with_private_mounts("mount -t tmpfs none /tmp")
    workload = prepare("env", "-C", program.parent, *own_tmp, "./tiny_jit", "compile",
                       f"shell={FILL_MAP}", "write=%1$lx 40 first\n", "wait", "run=1,300")

    recording, peak = follow(hostprof, workload, *OPTION)

    assert peak <= LIMIT
    assert recording.stacks.holding("first_[j]").total() > 100


@pytest.mark.slow
@pytest.mark.parametrize("path_len", [0, 3500], ids=["forked", "long paths"])
def test_holds_whatever_a_process_maps(hostprof, prepare, tmp_path, path_len):
    program, arguments = build("map_storm"), (60000, 300)
    if path_len:
        folder = tmp_path.joinpath(*["d" * 249] * (path_len // 250))
        folder.mkdir(parents=True)
        arguments = (20000, 0, shutil.copy(program, folder))

    recording, peak = follow(hostprof, prepare(program, *arguments), *OPTION)

    assert peak <= LIMIT
    recording.stacks.assert_chain("main", "afterwards")
