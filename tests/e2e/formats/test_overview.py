"""The answer on a terminal, and the other ways to look at functions."""

import csv
import fcntl
import os
import pty
import re
import struct
import subprocess
import sys
import termios

import pytest

from harness.paths import HOSTPROF, TREE
from harness.workloads import build

ROWS, COLUMNS = 24, 80


def on_terminal(*arguments, stdin=""):
    screen, terminal = pty.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", ROWS, COLUMNS, 0, 0))
    done = subprocess.run([HOSTPROF, *map(str, arguments)], input=stdin, stdout=terminal,
                          stderr=subprocess.PIPE, text=True, timeout=60)
    assert done.returncode == 0, done.stderr
    os.close(terminal)
    with os.fdopen(screen, "rb", buffering=0) as output:
        text = output.read(65536).decode().replace("\r\n", "\n")
    lines = text.splitlines()
    assert len(lines) < ROWS - 2 and all(len(line) <= COLUMNS for line in lines[1:]), text
    return text, done.stderr


def report(stacks, *options):
    return subprocess.run([HOSTPROF, "report", *options], input=stacks, text=True, check=True,
                          stdout=subprocess.PIPE, timeout=60).stdout


def rows(text):
    return re.findall(r"^ .*?%  (.*)", text, re.M)


@pytest.fixture
def shop(prepare):
    return prepare(sys.executable, TREE / "tests/workloads/python/storefront.py").release()


def test_a_recording_answers_on_one_screen(hostprof, shop):
    text, log = on_terminal("-p", shop.pid, "-d", 1, "-F", 499)

    assert rows(text)[0] == f"storefront.py  pid {shop.pid}"
    assert {row.split()[0] for row in rows(text)[1:3]} == {"render", "save"}
    assert re.search(r"ms +[\d.]+% +save \(storefront.py\)_\[p\] .*in the kernel", text)
    assert re.search(r"complete, [\d.]+% of frames named", log.splitlines()[-1])


def test_a_diff_blames_whom_a_report_does(hostprof, shop, tmp_path):
    hostprof.record("-p", shop.pid, "-d", 0.5, "-F", 499, "-o", "-", "-o", tmp_path / "p.pb.gz")
    (tmp_path / "before").write_text("python3;other 1\n")

    text, _ = on_terminal("diff", tmp_path / "before", tmp_path / "p.pb.gz")

    assert "render (storefront.py)" in text and "encoder.py" not in text


def test_a_profile_that_was_saved_reversed_has_the_same_overview(tmp_path):
    stored, turned = TREE / "tests/stored/0.1.0/cpu.pb.gz", tmp_path / "turned.pb.gz"
    report("", stored, "--reverse", "-o", turned)

    assert rows(on_terminal("report", turned)[0]) == rows(on_terminal("report", stored)[0]) != []


def test_waits_go_to_the_application_and_idle_threads_to_one_line(hostprof, shop):
    text, log = on_terminal("-p", shop.pid, "-d", 1, "--mode", "off-cpu")

    assert rows(text)[1].startswith("  query (storefront.py)_[p] [sleep]")
    assert re.search(r"s +-  20 threads that never woke  in idle \(storefront.py\)", text)
    assert not any("idle" in row for row in rows(text))
    assert re.search(r"s asleep, [\d.]+ s in I/O, [\d.]+ s runnable", log)


def test_where_nothing_wakes_the_sleep_is_the_answer(hostprof, prepare):
    text, _ = on_terminal("-p", prepare(build("spin")).pid, "-d", 0.5, "--mode", "off-cpu")

    assert "[sleep]" in rows(text)[1] and "No thread woke" in text


def test_unnamed_code_gets_advice(hostprof):
    log = hostprof.record("--", "sh", "-c", "head -c 9M /dev/urandom | gzip -9 >/dev/null").log

    assert re.search(r"gzip: \d+% of its time is in gzip, without names; .*DEBUGINFOD_URLS", log)


@pytest.mark.parametrize("stack, row", [
    ("java;start_thread;java.lang.Thread.run_[j];shop.Cart.load_[j];shop.Pool.borrow_[i];"
     "java.util.concurrent.Semaphore.acquire_[j];Unsafe_Park;pthread_cond_wait;futex_[k];[sleep]",
     "shop.Pool.borrow_[i] [sleep]  in java.util.concurrent.Semaphore.acquire_[j]"),
    ("java;net.shop.Cart.total_[j];java.util.HashMap.get_[j]",
     "net.shop.Cart.total_[j]  in java.util.HashMap.get_[j]"),
    ("c;take;__lll_lock_wait;futex_[k];[sleep]", "take [sleep]  in a lock or condition"),
    ("go;runtime.main;main.serve;runtime.mallocgc", "main.serve  in runtime.mallocgc"),
    ("c;_start;__libc_start_main;main;flush_log;write;vfs_write_[k]", "flush_log  in the kernel"),
    ("nginx;_start;__libc_start_main;nginx+0x10;nginx+0x20", "unnamed code of nginx"),
    ("py;main;total (cart.py)_[p];PyNumber_Add;python3+0x10", "total (cart.py)_[p]"),
    ("kworker;worker_thread_[k];flush_[k]", "flush_[k]"),
], ids=lambda text: text.split(";")[0])
def test_who_gets_the_blame(stack, row):
    assert rows(report(f"{stack} 5\n", "--format=overview"))[1] == f"  {row}"


def test_a_crowd_with_long_names_fits():
    stacks = "".join(f"p{i % 40};{'größe::' * 30}method{i} {5000 - i}\n" for i in range(2000))

    text, _ = on_terminal("report", stdin=stacks)

    assert rows(text)[1].endswith("::method0") and re.fullmatch(r"\[\d+ more\]", rows(text)[-1])


CALLS = ("web;main;get;send;tcp_sendmsg_[k];copy_[k] 6\nweb;main;log;send;tcp_sendmsg_[k] 1\n"
         "db;main;reply;write;tcp_sendmsg_[k];tcp_sendmsg_locked_[k] 3\ndb;main;scan 10\n")


def test_callers_and_callees_are_merged():
    text, _ = on_terminal("report", "--callers", "tcp_sendmsg", stdin=CALLS)

    assert re.findall(r"^ +(\d+) samples?.*?%  (.*)", text, re.M) == [
        ("10", "tcp_sendmsg_[k]"), ("6", "web: main > get"), ("3", "db: main > reply"),
        ("1", "web: main > log"), ("7", "send"), ("3", "write"),
        ("6", "copy_[k]"), ("3", "tcp_sendmsg_locked_[k]"), ("1", "[itself]")]
    assert text.count(" 1 sample ") == 2
    assert report(CALLS, "--callers", "^send$") == "send;get;main;web 6\nsend;log;main;web 1\n"


def test_callers_of_nothing_is_an_error():
    with pytest.raises(subprocess.CalledProcessError):
        report(CALLS, "--callers", "nosuch")


def test_hidden_frames_give_their_time_to_the_caller():
    assert report(CALLS, "--hide", r"_\[k\]$", "--hide", "^(get|log|main)$") == (
        "db;reply;write 3\ndb;scan 10\nweb;send 7\n")
    assert report("a;b;[sleep] 5\n", "--hide", "[b-z]") == "a;[sleep] 5\n"


def test_names_stay_text_in_csv():
    names = ['=cmd|"x"!A1', "-[NSObject init]", "@plt", "1/2", "map<a, b>::get", "größe"]

    table = list(csv.DictReader(report("".join(f"app;{name} {9 - i}\n" for i, name in
                                               enumerate(names)), "--format=csv").splitlines()))

    assert [row["function"] for row in table] == [*(f"'{name}" for name in names[:4]), *names[4:],
                                                  "app"]
    assert table[-1] == {"function": "app", "kind": "native", "unit": "samples", "self": "0",
                         "total": "39"}


@pytest.mark.parametrize("between", [" ", "\n", ", "])
def test_pids_as_pidof_and_pgrep_give_them(hostprof, prepare, between):
    pids = [prepare(build("spin"), 60000).release().pid for _ in range(2)]

    stacks = hostprof.record("-d", "300ms", "--group-by", "pid",
                             "-p", between.join(map(str, pids))).stacks

    assert set(stacks.roots()) == {f"pid={pid}" for pid in pids}


def test_a_short_id_is_told_its_length(hostprof, busy):
    assert "12 digits" in hostprof.record("-d", "100ms", "--container", "3fa9").warnings[0]
