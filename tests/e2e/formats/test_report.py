"""report and diff, on files as people have them."""

import gzip
import os
import pty
import random
import shutil
import subprocess
from collections import Counter

import pytest

from harness.hostprof import Outcome
from harness.paths import HOSTPROF
from harness.protobuf import message
from harness.stores import decode, varints

CLEAN = "app;main;größe😀 3\napp;main;read;vfs_read_[k] 12\n"
FORMATS = ["collapsed", "pprof", "html", "svg", "otlp", "table", "firefox", "overview", "csv"]


@pytest.fixture
def run(tmp_path):
    """run(ARGUMENT..., NAME=CONTENT...) writes those files first. Nothing is sampled."""
    def run_hostprof(*arguments, stdin="", **files):
        for name, content in files.items():
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        done = subprocess.run([HOSTPROF, *arguments], cwd=tmp_path, input=stdin, timeout=60,
                              capture_output=True, encoding="utf-8")
        return Outcome(done.returncode, done.stdout, done.stderr)
    return run_hostprof


SAME_AS_CLEAN = {
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "bom": CLEAN.encode("utf-8-sig"),
    "joined boms": "".join("\ufeff" + line for line in CLEAN.splitlines(True)),
    "utf-16": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 big endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "tabs": CLEAN.replace(" ", "\t"),
    "padding": "\n  " + CLEAN.replace(" ", "   ").replace("\n", " \n\n"),
    "comments": "# interval: 100\n" + CLEAN + "# duration: 23873\n",
    "no last newline": CLEAN.rstrip(),
    "unsorted": "".join(reversed(CLEAN.splitlines(True))),
    "points": CLEAN.replace(" 3", " 3.").replace(" 12", " 1.2e+01"),
    "gzip": gzip.compress(CLEAN.encode()),
    "joined gzip": b"".join(gzip.compress(line.encode()) for line in CLEAN.splitlines(True)),
}


@pytest.mark.parametrize("form", SAME_AS_CLEAN)
def test_forms_of_one_file_read_alike(run, form):
    assert run("report", "a", a=SAME_AS_CLEAN[form]) == Outcome(0, CLEAN, "")


def test_lines_and_characters_may_straddle_chunks(run):
    result = run("report", "a", a=(CLEAN * 50000).encode("utf-16"))
    assert result.stdout == CLEAN.replace(" 3", " 150000").replace(" 12", " 600000")


def test_fractions_add_up_exactly(run):
    result = run("report", "a", "-", a="a 34.\nb 0.1\na 56.78\nb 0.2\n", stdin="c 7\na 0.001\n")
    assert result == Outcome(0, "a 90.781\nb 0.3\nc 7\n", "")


def test_rounding_is_told(run):
    result = run("report", stdin="a 1\nb 0.30000000000000004\n")
    assert result.stdout == "a 1\nb 0.3\n"
    assert "line 2" in result.warnings[0]


def test_stray_line_is_skipped_by_number(run):
    result = run("report", stdin="a;b 1\n\nSampling at 99 Hz\na;worker 1 2\n 4\n")
    assert (result.status, result.stdout) == (0, "[unknown] 4\na;b 1\na;worker_1 2\n")
    assert len(result.warnings) == 1 and "stdin: line 3 " in result.warnings[0]


def test_odd_bytes_stay_in_their_frame(run):
    assert run("report", "a", a=b"main;a\xffb\0c;d\xc3 2\n").stdout == "main;a?b?c;d? 2\n"


def test_byte_order_mark_in_a_name_makes_no_comment(run):
    assert run("report", stdin="\t\ufeff#a;b 2\n").stdout == "_#a;b 2\n"


REFUSED = {
    "empty": "",
    "perf script": "51.250000: 1 cycles:\n\tffffffff8103ce3b halt (vmlinux)\n\n",
    "line 2: the count -4 is negative": "a 1\nb -4\n",
    "two counts": "a;b 1 2\na;c 0 3\n",
    "comma": "a;b 1,234\n",
    "neither pprof nor collapsed": "Dear reader,\nhello\n",
    "perf.data": b"PERFILE2" + bytes(100),
    "binary data": bytes(100),
    "UTF-16 with a byte order mark": CLEAN.encode("utf-16-le"),
    "a Go profile as text": "goroutine profile: total 4\n4 @ 0x43a2d6\n#\t0x43a2d5\tmain+0x15\n",
    "line 1 and most others": "Dear reader,\nsee page 12\nYours\n",
    "cut short": gzip.compress(CLEAN.encode())[:-3],
    "damaged": gzip.compress(CLEAN.encode()) + b"more;stacks 1\n",
    "line 1: the counts add up": f"a {2**64 + 1}\n",
    "line 2: the counts add up": f"a {2**62}\nb {2**62}\n",
    "line 3: the counts add up": f"a {2**62}\n\nb 0.5\n",
    "limit of 65536 frames": "a;" * 65536 + "b 1\n",
    "limit of 16 MiB": gzip.compress(b"a" * 2**20) * 17,
    "limit of 500 times": gzip.compress(b"#" * 2**20 + b"\n") * 1000,
}


@pytest.mark.parametrize("cause", REFUSED)
def test_refusal_names_its_cause(run, tmp_path, cause):
    result = run("report", "bad", "-o", "out", bad=REFUSED[cause], out="earlier")
    assert result.status == 1
    assert "error: bad: " in result.log and cause in result.errors[0]
    assert (tmp_path / "out").read_text() == "earlier"


@pytest.mark.parametrize("arguments", [
    ["report", "-o", "x.png"], ["report", "-o", "x.PDF"],
    ["report", "--include", "("], ["report", "-", "-"], ["report", "--normalize"], ["diff", "a"],
])
def test_wrong_usage(run, arguments):
    result = run(*arguments)
    assert (result.status, len(result.errors)) == (2, 1)


def test_merge_survives_an_empty_file_but_no_missing_one_or_overflow(run):
    result = run("report", "a", "b", a="", b=CLEAN)
    assert result.stdout == CLEAN and "a: it is empty" in result.warnings[0]
    assert run("report", "b", "missing").status == 1
    assert "add up" in run("report", "c", "c", c=f"a {2**62}\n").errors[0]


@pytest.mark.parametrize("options, kept", [
    ("--include read", "1 2"),
    ("--include ^read$", "1"),
    ("--include main;read", "1"),
    ("--include ^app.*vfs", "1"),
    (r"--include _\[k\]", "1"),
    ("--include vfs --include idle", "1 3"),
    ("--include ^db.*|^idle$", "2 3"),
    ("--include main)|t+hread", "2"),
    (r"--include (p)\1+;i", "3"),
    ("--exclude [truncated]", "1 2 3"),
    ("--include [v-xz]", "1"),
    ("--exclude read", "3"),
    ("--include app --exclude vfs", "3"),
])
def test_filters_keep_whole_stacks(run, options, kept):
    stacks = ["app;main;read;vfs_[k] 1", "db;thread 2", "app;idle 3"]
    result = run("report", "a", *options.split(), a="\n".join(stacks))
    assert set(result.stdout.splitlines()) == {stacks[int(n) - 1] for n in kept.split()}


def test_reverse_turns_stacks_but_not_the_table(run, tmp_path):
    result = run("report", "--reverse", "-o", "-", "-o", "a.table", stdin="a;b;c_[k] 2\n")
    assert result.stdout == "c_[k];b;a 2\n"
    plain = run("report", "--format", "table", stdin="a;b;c_[k] 2\n")
    assert (tmp_path / "a.table").read_text() == plain.stdout


def test_reverse_keeps_self_time_where_it_was_spent(run):
    picture = run("report", "--reverse", "--format", "svg", stdin="app;leaf 2\n").stdout
    assert "leaf\ntotal: 2 samples (100.0%)\nself: 2 " in picture
    assert "app\ntotal: 2 samples (100.0%)\nself: 0 " in picture


def test_terminal_gets_a_table():
    ours, theirs = pty.openpty()
    with os.fdopen(ours, "rb", buffering=0) as screen, os.fdopen(theirs) as terminal:
        subprocess.run([HOSTPROF, "report", "--title", "Monday"], input=CLEAN.encode(),
                       stdout=terminal, check=True)
        assert b"Monday" in screen.read(4096)
        assert subprocess.run([HOSTPROF, "report"], stdin=terminal, timeout=60).returncode == 2


def test_diff_has_stacks_of_either_side(run):
    result = run("diff", "a", "b", a="m;gone 1.5\nm;p;x 2\n", b="m;new 4\nm;p;x 6\n")
    assert result == Outcome(0, "m;gone 1.5 0\nm;new 0 4\nm;p;x 2 6\n", "")


def test_normalize_scales_before_and_loses_no_stack(run):
    assert run("diff", "--normalize", "a", "b", a="x 1\ny 2\n", b="x 10\n").stdout == \
        "x 3.333333 10\ny 6.666667 0\n"
    assert run("diff", "--normalize", "a", "b", a="x 100000\ny 1\n").stdout == \
        "x 9.999900001 10\ny 0.000099999 0\n"


@pytest.mark.parametrize("leaf", ["", ";[sleep]"], ids=["samples", "time"])
def test_normalize_shows_no_change_where_there_is_none(run, leaf):
    weight = 50 if leaf else 1
    before = "".join(f"main;same;f{i}{leaf} {weight}\n" for i in range(600))
    before += f"main;other{leaf} {5400 * weight}\n"
    after = f"main;same;f0{leaf} {10 * weight}\nmain;other{leaf} {90 * weight}\n"

    direct = run("diff", "--normalize", "a", "b", "-o", "it.pb.gz", "-o", "-", a=before, b=after)

    assert run("report", "it.pb.gz").stdout == direct.stdout
    table = run("report", "it.pb.gz", "--format", "table").stdout
    assert " f0\n" in table and " same\n" not in table and " other\n" not in table
    total = sum(float(line.split()[1]) for line in direct.stdout.splitlines() if "same" in line)
    assert total == pytest.approx(10 * weight, rel=1e-5)


@pytest.mark.parametrize("put", [os.symlink, shutil.copy], ids=["link", "copy"])
def test_latest_counts_once(run, tmp_path, put):
    names = [f"hostprof-20260131T14000{i}.000Z.folded" for i in range(2)]
    run("report", "--version", **dict.fromkeys(names, "main 1\n"))
    put(tmp_path / names[1], tmp_path / "latest.folded")

    assert run("report", *names, "latest.folded") == Outcome(0, "main 2\n", "")
    assert run("report", "latest.folded").stdout == "main 1\n"


def test_a_pattern_is_tried_in_one_pass(run):
    """From each of its bytes in turn, this line would take hours."""
    line = ";".join(["f" * 60] * 60000) + " 1\n"

    assert run("report", "a", "--exclude", "f.*z", a=line).stdout == line


def test_random_files_merge_to_their_sum_and_survive_pprof(run):
    chance = random.Random(5)
    names = ["main", "a b", "f<int, 2>", "é_[k]", "J.run_[j]", "in_[i]", "g (x.py)_[p]",
             "lib.so+0x1a0", "[truncated]", "[unknown]"]
    total, files = Counter(), dict.fromkeys("abc", "")
    for _ in range(3000):
        stack = ";".join(chance.choices(names, k=chance.randint(1, 6)))
        count = chance.randint(1, 10**9)
        total[stack] += count
        files[chance.choice("abc")] += f"{stack} {count}\n"
    want = "".join(sorted(f"{stack} {count}\n" for stack, count in total.items()))

    assert run("report", *files, "-o", "-", "-o", "all.pb.gz", **files).stdout == want
    assert run("report", "all.pb.gz").stdout == want
    lines = run("diff", "all.pb.gz", "-", stdin=want).stdout.splitlines()
    assert set(lines) == {f"{stack} {count} {count}" for stack, count in total.items()}


def pprof(count, counted=("samples", "count"), weighed=("cpu", "nanoseconds"), period=0):
    """Of one sample in main. With a period it has two values, as Go's CPU profiles do."""
    types = [(1, message((1, 2), (2, 3))), (1, message((1, 4), (2, 5)))]
    values = [(2, count), (2, count * period)]
    columns = 2 if period else 1
    return message(
        *types[:columns], (2, message((1, 1), *values[:columns])),
        (4, message((1, 1), (4, message((1, 1))))), (5, message((1, 1), (2, 1))),
        *((6, text.encode()) for text in ("", "main", *counted, *weighed)),
        (11, message((1, 4), (2, 5))), (12, period))


def heap_profile():
    """As Go writes one: main has freed all of its 640 bytes, and keep none of its 64."""
    strings = ["", "main", "keep", "alloc_space", "inuse_space", "bytes", "space", "_Z4keepv"]
    return message(
        (1, message((1, 3), (2, 5))), (1, message((1, 4), (2, 5))),
        (2, message((1, 1), (2, 640), (2, 0))),
        (2, message((1, 2), (2, 64), (2, 64), (3, message((1, 6), (3, 32), (4, 5))))),
        *((4, message((1, i), (4, message((1, i), (2, 20))))) for i in (1, 2)),
        (5, message((1, 1), (2, 1), (5, 11))), (5, message((1, 2), (2, 2), (3, 7), (5, 17))),
        *((6, text.encode()) for text in strings), (11, message((1, 6), (2, 5))), (12, 524288))


@pytest.mark.parametrize("output", ["all.pb.gz", "all.prof"])
def test_another_tools_pprof_stays_whole(run, tmp_path, output):
    assert run("report", "a", "a", "-o", "-", "-o", output, a=heap_profile()).stdout == "keep 128\n"

    merged = decode(gzip.decompress((tmp_path / output).read_bytes()))
    strings = [text.decode() for text in merged[6]]
    samples, functions = list(map(decode, merged[2])), list(map(decode, merged[5]))
    assert [strings[decode(kind)[1][0]] for kind in merged[1]] == ["alloc_space", "inuse_space"]
    assert [list(varints(sample[2][0])) for sample in samples] == [[1280, 0], [128, 128]]
    assert strings[decode(samples[1][3][0])[4][0]] == "bytes"
    assert [function[5] for function in functions] == [[11], [17]]
    assert strings[functions[1][3][0]] == "_Z4keepv" and merged[12] == [524288]


def test_a_pgo_file_is_pprof_of_cpu_time(run, tmp_path):
    assert run("report", "a", "-o", "default.pgo", a=pprof(3, period=1000)).status == 0
    written = decode(gzip.decompress((tmp_path / "default.pgo").read_bytes()))
    assert list(varints(decode(written[2][0])[2][0])) == [3, 3000]

    run("report", "a", "-o", "heap.pgo", a=heap_profile()).assert_refused(2, "counts memory")
    assert not (tmp_path / "heap.pgo").exists()


def test_sample_types_that_a_merge_loses_are_told(run):
    result = run("report", "a", "b", a=heap_profile(), b=pprof(2, ("inuse_space", "bytes")))
    assert result.stdout == "keep 64\nmain 2\n" and "only inuse_space" in result.warnings[0]


def pprof_bomb(kind):
    head = message((1, message((1, 1), (2, 1))), (5, message((1, 1), (2, 1))), (6, b""),
                   (6, b"f" * 4096), (4, message((1, 1), *[(4, message((1, 1)))] * 1024)))
    piece = {"frames": message((2, message((1, b"\1" * 97), (2, 1)))),
             "labels": message((2, message((2, 1), *[(3, message((1, 1), (2, 1)))] * 1024))),
             "strings": message((6, b""))}[kind]
    return gzip.compress(head) + gzip.compress(piece * (2**20 // len(piece))) * 110


@pytest.mark.parametrize("kind", ["frames", "labels", "strings"])
def test_a_small_pprof_cannot_cost_much(tmp_path, kind):
    (tmp_path / "bomb").write_bytes(pprof_bomb(kind))

    done = subprocess.run(["prlimit", "--cpu=30", f"--data={400 << 20}", HOSTPROF, "report",
                           tmp_path / "bomb"], capture_output=True, text=True)

    assert done.returncode == 1 and "a profile of its size" in done.stderr


def test_samples_of_different_rates_are_weighed(run):
    files = {"a": pprof(3, period=1000), "b": pprof(2, period=5000)}
    assert run("report", "a", "a", **files) == Outcome(0, "main 6\n", "")
    result = run("report", "a", "b", "a")
    assert result.stdout == "main 16000\n" and "nanoseconds" in result.warnings[0]
    assert run("diff", "a", "b").stdout == "main 3000 10000\n"


def test_samples_of_an_unknown_rate_count_alike_with_a_warning(run):
    result = run("report", "a", "b", a=pprof(3, period=1000), b="main 2\n")
    assert result.stdout == "main 5\n" and "count alike" in result.warnings[0]


@pytest.mark.parametrize("command", ["report", "diff"])
@pytest.mark.parametrize("other", [pprof(2, counted=("alloc_space", "bytes")),
                                   pprof(2, weighed=("cache-misses", "count"), period=10)],
                         ids=["bytes", "events"])
def test_different_measures_are_refused(run, command, other):
    result = run(command, "a", "b", a=pprof(3, period=1000), b=other)
    assert result.status == 1 and "cannot be set against cpu" in result.errors[0]


def test_pprof_that_is_a_diff_is_shown_but_not_merged(run):
    assert run("report", "a", a=pprof(2**64 - 3)).stdout == "main 3 0\n"
    for command in ("report", "diff"):
        assert "is a diff" in run(command, "a", "b", b="main 1\n").errors[0]


@pytest.mark.parametrize("name", FORMATS)
def test_full_disk_is_an_error_and_keeps_the_earlier_file(run, mounts, name):
    disk = mounts.mount("tmpfs", options=f"size={os.sysconf('SC_PAGESIZE')}")
    output = disk / "out"
    output.write_text("earlier")

    for path in (output, "/dev/full"):
        result = run("report", "--format", name, "-o", path, stdin=CLEAN)
        assert result.status == 1 and "No space left" in result.errors[0]
    assert output.read_text() == "earlier"
    assert list(disk.iterdir()) == [output]
