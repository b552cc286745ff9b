"""perf script, .cpuprofile, --sample-index, and the formats that are refused."""

import gzip
import io
import json
import re
import shutil
import subprocess
import tarfile
from collections import Counter

import pytest

from harness.hostprof import Outcome
from harness.paths import HOSTPROF


@pytest.fixture
def run(tmp_path):
    """run(ARGUMENT..., NAME=CONTENT...) writes those files first."""
    def run_hostprof(*arguments, **files):
        for name, content in files.items():
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        done = subprocess.run([HOSTPROF, *arguments], cwd=tmp_path, timeout=60,
                              stdin=subprocess.DEVNULL, capture_output=True, encoding="utf-8")
        return Outcome(done.returncode, done.stdout, done.stderr)
    return run_hostprof


def stacks_of(result):
    assert (result.status, result.log) == (0, "")
    return Counter({stack: int(count) for stack, count in
                    (line.rsplit(" ", 1) for line in result.stdout.splitlines())})


PERF = """\
# ========
# captured on    : Mon Feb  1 10:00:00 2027
# ========
#
worker 1 70/71 [001]   500.000000:       1000 cpu-clock:pppH:
\tffffffff81000010 vfs_read+0x10 ([kernel.kallsyms])
\t          401020 größe+0x20 (/bin/shop)
\t          401100 main+0x5 (/bin/shop)

dd 80/80 [000]   502.000000:       3000 cpu-clock:pppH:
\t          401100 main+0x9 (/bin/dd)

"""
PERF_STACKS = "dd;main 3000\nworker_1;main;größe;vfs_read_[k] 1000\n"


def node(number, name, url="", line=-1, **more):
    return {"id": number, "callFrame": {"functionName": name, "url": url, "lineNumber": line},
            **more}


NODES = [node(1, "(root)", children=[2, 3]), node(2, "(idle)", hitCount=1),
         node(3, "", "file:///srv/my%20shop.js", 11, children=[4]),
         node(4, "größe", "file:///srv/my%20shop.js", 2, hitCount=2)]
PROFILE = {"nodes": NODES, "startTime": 5000000, "endTime": 8000000, "samples": [4, 2, 4],
           "timeDeltas": [1000, 2500000, -100000]}
CPUPROFILE = json.dumps(PROFILE, indent=1, ensure_ascii=False)
NODE_STACKS = "(idle) 1\n<anonymous:12> (my shop.js)_[js];größe (my shop.js)_[js] 2\n"

SAVED_AS = {
    "plain": lambda text: text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "tabs as spaces": lambda text: text.expandtabs(),
    "no last newline": str.rstrip,
    "blank lines first": lambda text: "\n\n" + text,
    "gzip": lambda text: gzip.compress(text.encode()),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_files_read_alike_however_they_were_saved(run, form):
    assert run("report", "a", a=SAVED_AS[form](PERF)) == Outcome(0, PERF_STACKS, "")
    assert run("report", "a", a=SAVED_AS[form](CPUPROFILE)) == Outcome(0, NODE_STACKS, "")


@pytest.mark.parametrize("head, want", [
    ("app 7 cycles:", "app;f 1"),
    ("app 7", "app;f 1"),
    ("app 7       1000 cycles:", "app;f 1000"),
    ("worker 1  7 cycles:", "worker_1;f 1"),
    ("pool 1 2 7 [003] 5.123456789: 12 cpu_core/cycles/P:", "pool_1_2;f 12"),
    (":-1 -1/-1 [000] 5.000001: 3 cycles:", ":-1;f 3"),
    ("app 7 [000] 5.000001: sched:sched_switch: prev_comm=app ==> next_pid=0", "app;f 1"),
    ("app 7 5.000001: PERF_RECORD_COMM: app:7/7\napp 7 5.000002: 2 cycles:", "app;f 2"),
])
def test_heads_of_perf_samples(run, head, want):
    assert run("report", "a", a=f"{head}\n\t  4005b1 f (/app)\n") == Outcome(0, want + "\n", "")


@pytest.mark.parametrize("line, want", [
    ("10 Cart::total(int, char*) const+0x1f (/my app (deleted))", "Cart::total"),
    ("10 std::function<void (int)>::operator()(int) (/a)", "std::function<void (int)>::operator()"),
    ("10 operator<<(ostream&) (/a)", "operator<<"),
    ("10 Ptr::operator->() (/a)", "Ptr::operator->"),
    ("10 (anonymous namespace)::f(int) (/a)", "(anonymous namespace)::f"),
    ("10 net/http.(*conn).serve+0x1 (/a)", "net/http.(*conn).serve"),
    ("10 La/B;::c->La/D;::e (/tmp/perf-7.map)", "a/B:::c_[j];a/D:::e_[i]"),
    ("10 f+0x1 (inlined)", "f_[i]"),
    ("10 f (/a)\n  cart.c:12", "f"),
    ("10 [unknown] (/lib/libz.so.1)", "[libz.so.1]"),
    ("10 [unknown] ([unknown])", "[unknown]"),
    ("10 __vdso_time ([vdso])", "__vdso_time"),
    ("ffffffffc0001000 xfs_read ([xfs])", "xfs_read_[k]"),
    ("10 f(int)", "f"),
])
def test_frames_of_perf_samples(run, line, want):
    assert run("report", "a", a=f"app 7 5.000001: cycles:\n\t  {line}\n") == \
        Outcome(0, f"app;{want} 1\n", "")


def test_perf_samples_may_straddle_chunks(run):
    assert stacks_of(run("report", "a", a=PERF * 5000))["dd;main"] == 3000 * 5000


def test_perf_warnings_are_skipped_and_told(run):
    result = run("report", "a", a="Warning:\nProcessed 9 events and lost 1 chunks!\n\n" + PERF)
    assert result.stdout == PERF_STACKS and "line 1 " in result.warnings[0]


def test_one_event_is_read_and_another_can_be_chosen(run):
    text = ("  cc1 7 5.000001: 10 cycles:u:  4005b1 f (/a)\n"
            "  cc1 7 5.000002: 7 faults:  4005b1 g (/a)\n")
    result = run("report", "a", a=text)
    assert result.stdout == "cc1;f 10\n" and "--sample-index faults" in result.warnings[0]
    assert run("report", "a", "--sample-index", "faults") == Outcome(0, "cc1;g 7\n", "")
    assert run("report", "a", "--sample-index", "cycles") == Outcome(0, "cc1;f 10\n", "")
    assert run("report", "a", "--sample-index", "samples").stdout == "cc1;f 1\n"
    result = run("report", "a", "--sample-index", "misses")
    assert result.status == 2 and "cycles:u" in result.errors[0]


def test_labels_and_times_choose_samples_also_after_pprof(run):
    run("report", "a", "-o", "a.pb.gz", a=PERF, b=CPUPROFILE)
    for name in ("a", "a.pb.gz"):
        for choice in (["--pid", "80"], ["--comm", "dd"], ["--since", "+1s"]):
            assert run("report", name, *choice).stdout == "dd;main 3000\n"
    assert list(stacks_of(run("report", "b", "--until", "+1s")).values()) == [1]


@pytest.mark.parametrize("profile", [
    {"nodes": NODES},
    {"id": 3, "result": {"profile": PROFILE}},
    {**PROFILE, "timeDeltas": [1]},
    {**PROFILE, "nodes": NODES[::-1]},
    {**PROFILE, "nodes": [{**each, "children": [], "parent": parent}
                          for each, parent in zip(NODES, [None, 1, 1, 3])]},
], ids=["hit counts", "inspector", "bad times", "root last", "parents"])
def test_shapes_of_cpuprofile(run, profile):
    assert run("report", "a", a=json.dumps(profile)) == Outcome(0, NODE_STACKS, "")


def test_diff_reads_both(run):
    assert "dd;main 3000 6000\n" in run("diff", "a", "b", a=PERF, b=PERF * 2).stdout
    assert "(idle) 1 4\n" in run("diff", "a", "b", a=CPUPROFILE, b="(idle) 4\n").stdout


def test_sample_index_chooses_a_value_of_pprof(run):
    run("report", "a", "-o", "a.pb.gz", a=PERF)
    for index, count in {"cpu": 3000, "1": 3000, "samples": 1, "0": 1}.items():
        assert stacks_of(run("report", "a.pb.gz", "--sample-index", index))["dd;main"] == count
    assert "dd;main 1 1\n" in run("diff", "a.pb.gz", "a", "--sample-index", "samples").stdout
    for index in ("heap", "2", "-1"):
        result = run("report", "a.pb.gz", f"--sample-index={index}")
        assert result.status == 2 and "takes samples, cpu" in result.errors[0]
    assert run("report", "b", "--sample-index", "cpu", b="main 1\n").status == 2


def test_sample_index_reaches_the_files_of_a_folder(run, tmp_path):
    (tmp_path / "store").mkdir()
    run("report", "a", "-o", "store/hostprof-20260131T140000.000Z.pb.gz", a=PERF)
    assert stacks_of(run("report", "store", "--sample-index", "samples"))["dd;main"] == 1


def test_sample_index_on_our_own_recordings(run):
    for mode in ("cpu", "wall"):
        assert run("record", "--mode", mode, "-o", f"{mode}.pb.gz", "--", "sh", "-c",
                   "dd if=/dev/zero of=/dev/null count=500k; sleep 0.1").status == 0

    def total(name, *index):
        return sum(stacks_of(run("report", name, *(f"--sample-index={i}" for i in index))).values())

    assert total("cpu.pb.gz", "cpu") > total("cpu.pb.gz", "samples") == total("cpu.pb.gz") > 0
    assert total("wall.pb.gz", "wall") == total("wall.pb.gz") == \
        total("wall.pb.gz", "off_cpu") + total("wall.pb.gz", "cpu") // 1000


SHOP = """
function total() { let sum = 0; for (let i = 0; i < 3e7; i++) sum += i % 7; return sum; }
total();
"""


def test_what_node_writes(run, tmp_path):
    (tmp_path / "shop.js").write_text(SHOP)
    subprocess.run(["node", "--cpu-prof", "--cpu-prof-name=a", "shop.js"], cwd=tmp_path, check=True)
    written = json.loads((tmp_path / "a").read_text())
    ids = {each["id"] for each in written["nodes"] if each["callFrame"]["functionName"] == "total"}

    stacks = stacks_of(run("report", "a"))

    assert sum(stacks.values()) == len(written["samples"])
    assert sum(count for stack, count in stacks.items()
               if stack.endswith("<anonymous:1> (shop.js)_[js];total (shop.js)_[js]")) == \
        sum(sample in ids for sample in written["samples"]) > 0


@pytest.mark.skipif(not shutil.which("perf"), reason="perf is not installed")
@pytest.mark.parametrize("options", ["", "--header --ns -F +pid", "-G", "--show-mmap-events",
                                     "-F comm,tid,period,event,ip,sym,dso"])
def test_what_perf_writes(run, tmp_path, options):
    def perf(arguments):
        return subprocess.run(["perf", *arguments.split()], cwd=tmp_path, check=True, text=True,
                              stdout=subprocess.PIPE, stdin=subprocess.DEVNULL).stdout

    perf("record -q -N -g -e cpu-clock -o data dd if=/dev/zero of=/dev/null count=200k status=none")
    total = re.search(r"Event count \(approx.\): (\d+)", perf("report --stdio -i data"))[1]

    stacks = stacks_of(run("report", "a", a=perf(f"script -i data {options}")))

    assert sum(stacks.values()) == int(total)
    assert any(stack.startswith("dd;") and stack.endswith("_[k]") for stack in stacks)


def tar():
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w:gz") as opened:
        opened.addfile(tarfile.TarInfo("a.folded"))
    return archive.getvalue()


def with_nodes(*nodes, samples=(1,)):
    return json.dumps({"nodes": nodes, "samples": samples})


def chain(depth):
    return [node(i, "f", children=[i + 1]) for i in range(1, depth)] + [node(depth, "f")]


REFUSED = {
    "macOS sample": "Analysis of sampling app (pid 7) every 1 millisecond\n"
                    "Date/Time:       2027-01-01 10:00:00.000 -0600\n",
    "spindump": "Date/Time:        2027-01-01 10:00:00.000 -0600\n",
    "DTrace": "CPU     ID                    FUNCTION:NAME\n  0  1   :tick-1s\n\n  a`f\n  3\n",
    "bpftrace": "Attaching 1 probe...\n\n@[\n    f+1\n]: 3\n",
    "perf report": "# Samples: 4K of event 'cycles'\n  9.00%  app  app  [.] f\n",
    "thread dump": "2027-01-01 10:00:00\nFull thread dump OpenJDK (21 mixed mode):\n",
    "callgrind": "# callgrind format\nversion: 1\nfn=main\n1 20\n",
    "node --prof": "v8-version,11,3,244,8,-node.16,0\n",
    "tar archive": tar(),
    "a JSON array": " [\n 1,\n 2\n]\n",
    "JSON array; only": '[{"a": 1}]',
    "trace events": '[{"name": "f", "ph": "X"}]',
    "JSON of trace events": '{"metadata": {}, "traceEvents": []}',
    "speedscope": '{"$schema": "https://www.speedscope.app/file-format-schema.json"}',
    "Firefox": '{"meta": {"version": 1}}',
    "heap snapshot": '{"snapshot": {"meta": {}}, "nodes": [1, 2]}',
    ".heapprofile": '{"head": {"callFrame": {}, "selfSize": 0}}',
    "old .cpuprofile": '{"head": {"functionName": "(root)"}}',
    'without the "nodes"': "{ }",
    "other text before it": "Debugger attached.\n" + CPUPROFILE,
    "JSON is cut short": CPUPROFILE[:-20],
    "more follows the JSON": CPUPROFILE * 2,
    "damaged at line 1": '{"nodes": [NaN]}',
    "node that it lacks": with_nodes(node(2, "f")),
    "one id to two": with_nodes(node(1, "f"), node(1, "g")),
    "two parents": with_nodes(node(1, "f"), node(2, "g", children=[1]), node(3, "h", children=[1])),
    "form a loop": with_nodes(node(1, "f", children=[1])),
    "over 4,096 frames": with_nodes(*chain(5000), samples=[5000]),
    "hitCount is negative": with_nodes(node(1, "f", hitCount=-1), samples=[]),
    "it has no samples": with_nodes(node(1, "(root)"), samples=[]),
    "limit of 2 GiB": gzip.compress(b'{"nodes":[') + gzip.compress(b"{}," * 2**20) * 8,
    "perf script printed no samples": PERF[:PERF.index("worker")],
    "limit of 65536 frames": "app 7 5.000001: cycles:\n" + "\t10 f (/a)\n" * 65537,
    "its comm and tid": "app 5.000001: 9 cycles:\n\t4005b1 f (/a)\n",
    "periods add up": f"app 7 5.000001: {2**62} cycles:\n\n" * 2,
    "most others are no samples": "app 7 5.000001: cycles:\n" + "hello\n" * 1000,
}


@pytest.mark.parametrize("cause", REFUSED)
def test_refusal_gives_the_true_reason(run, cause):
    result = run("report", "bad", bad=REFUSED[cause])
    assert (result.status, result.stdout) == (1, "")
    assert "error: bad: " in result.log and cause in result.errors[0]


@pytest.mark.parametrize("text", ["[unknown];f 1\n", "{closure};f 1\n", "[1] 5\n",
                                  "main 12\nmain;add 3\n", "a 1\nadd (a.py)_[p] 3\n"])
def test_collapsed_stacks_are_not_taken_for_another_format(run, text):
    assert run("report", "a", a=text) == Outcome(0, text, "")
