"""hostprof top: in tmux, on a bare terminal, in the image, and without a terminal."""

import fcntl
import os
import pty
import re
import select
import signal
import struct
import subprocess
import termios
from pathlib import Path

import pytest

from harness.paths import HOSTPROF
from harness.processes import stat_fields, with_private_mounts
from harness.waiting import PATIENCE_S, comes_true, wait_until
from harness.workloads import ENDLESS_MS, build

ENTER, LEAVE = b"\033[?1049h", b"\033[?1049l"


class Tmux:
    """A server of its own, with a shell in it."""

    def __init__(self, children, folder):
        self.command = ["tmux", "-u", "-f", "/dev/null", "-S", str(folder / "tmux")]
        self.server = children.start([*self.command, "-D"])
        wait_until((folder / "tmux").exists, "tmux listens")
        self("new-session", "-d", "-x", 100, "-y", 30, "-c", folder,
             "env PS1='prompt ' HISTFILE= bash --norc")
        self.shows("prompt")

    def __call__(self, *arguments):
        return subprocess.check_output([*self.command, *map(str, arguments)], text=True)

    def press(self, *keys):
        self("send-keys", *keys)
        return self

    def screen(self):
        return self("capture-pane", "-p", "-J")

    def shows(self, pattern):
        def search():
            self.found = re.search(pattern, re.sub(r" +$", "", self.screen(), flags=re.M), re.M)
            return self.found

        assert comes_true(search, PATIENCE_S), self.screen()
        return self.found

    def is_restored(self):
        return self("display", "-p", "#{alternate_on}#{cursor_flag}#{wrap_flag}") == "011\n"


@pytest.fixture
def tmux(hostprof, children, tmp_path):
    started = Tmux(children, tmp_path)
    yield started
    started("kill-server")


class Terminal:
    """A pty of no size, which is how kubectl exec starts one."""

    def __init__(self):
        self.master, self.slave = pty.openpty()
        self.modes = termios.tcgetattr(self.slave)
        self.streams = dict(stdin=self.slave, stdout=self.slave, stderr=self.slave)
        self.output = b""

    def shows(self, text):
        def has_come():
            while select.select([self.master], [], [], 0)[0]:
                self.output += os.read(self.master, 65536)
            return text in self.output

        assert comes_true(has_come, PATIENCE_S), self.output[-4000:]

    def assert_restored(self):
        self.shows(LEAVE)
        assert ENTER not in self.output.rpartition(LEAVE)[2]
        assert termios.tcgetattr(self.slave) == self.modes


@pytest.fixture
def terminal():
    made = Terminal()
    yield made
    os.close(made.master)
    os.close(made.slave)


def test_it_shows_the_hot_function_and_answers_its_keys(tmux, busy, tmp_path):
    tmux.press(f"{HOSTPROF} top -p {busy.pid}; echo status $?", "Enter")
    tmux.shows(rf"^> .* {busy.pid}  spin$")
    tmux.shows(r"\*SELF%.*FUNCTION\n.*  inner$")
    tmux.press("s").shows(r"\*TOTAL%")
    tmux.press("Enter").shows(rf"^All processes > {busy.pid} spin\n.*THREAD$")
    tmux.press("/", "inn", "Enter").shows(r"FUNCTION\n>.*  inner\n\n")
    tmux.press("Enter").shows(r"CALLERS OF inner\n> +100.0% .* outer$")
    tmux.press("Right").shows(r"inner < outer\n(.*\n)*.*CALLERS OF outer\n>.* main$")

    tmux.press("w", "w").shows(r"^Saved")
    wait_until(lambda: len([page for page in tmp_path.glob("hostprof-top-*.html")
                            if "outer" in page.read_text()]) == 2, "both are saved")

    tmux.press("Left", "Left", "Left", "Left").shows(r"^All processes$")
    tmux.press("c").shows(r"CONTAINER$")
    tmux.press("c").shows(r"PROCS  PROGRAM\n>.* 1  spin$")
    tmux.press("?").shows("Save a flame graph")
    tmux.press("x", "p").shows("^PAUSED")
    paused = tmux.screen()
    assert not comes_true(lambda: tmux.screen() != paused, 1.5)

    tmux("resize-window", "-x", 30, "-y", 6)
    tmux.press("Tab").shows(r"\A.*\n +SELF% \*TOTAL%  FUNCTION\n>(.*\n){3}Enter open  \? help")
    tmux("resize-window", "-x", 100, "-y", 30)
    tmux.press("p").shows(r"\Ahostprof top.*\nHost: \d+% of")
    tmux.press("q").shows(r"hostprof: saved .*\.html\n(.*\n)*status 0")
    assert tmux.is_restored()


def test_ctrl_z_gives_the_terminal_back_until_fg(tmux, busy):
    tmux.press(f"{HOSTPROF} top -p {busy.pid}", "Enter").shows("inner$")
    tmux.press("C-z").shows("Stopped")
    assert tmux.is_restored()
    tmux.press("fg", "Enter").shows("inner$")
    tmux.press("s").shows(r"\*TOTAL%")
    tmux.press("C-c").shows("^prompt$")
    assert tmux.is_restored()


@pytest.mark.parametrize("number, status", [
    (signal.SIGTERM, 0), (signal.SIGHUP, 0), (signal.SIGQUIT, -signal.SIGQUIT),
    (signal.SIGSEGV, -signal.SIGSEGV)])
def test_a_signal_restores_the_terminal(hostprof, busy, terminal, number, status):
    run = hostprof.launch("top", "-p", busy.pid, **terminal.streams)
    terminal.shows(ENTER)
    assert termios.tcgetattr(terminal.slave) != terminal.modes
    run.process.send_signal(number)
    terminal.assert_restored()
    assert run.process.wait(PATIENCE_S) == status


def test_a_terminal_that_takes_nothing_does_not_keep_it_running(hostprof, busy, terminal):
    run = hostprof.launch("top", "-p", busy.pid, stdin=terminal.slave, stdout=terminal.slave)
    terminal.shows(ENTER)
    termios.tcflow(terminal.slave, termios.TCOOFF)
    run.process.terminate()
    assert run.process.wait(PATIENCE_S) == 0
    assert termios.tcgetattr(terminal.slave) == terminal.modes


def test_it_ends_with_its_terminal(hostprof, busy, terminal):
    run = hostprof.launch("top", "-p", busy.pid, **terminal.streams)
    terminal.shows(ENTER)
    with open(os.devnull) as nothing:
        os.dup2(nothing.fileno(), terminal.master)
    assert run.process.wait(PATIENCE_S) == 0


def test_names_send_no_codes_and_a_read_only_folder_is_explained(hostprof, prepare, terminal):
    odd = prepare(build("spin", name="a\033]0;b\a"), ENDLESS_MS).release()
    read_only = with_private_mounts('mount -t tmpfs -o ro none "$PWD"; cd "$PWD"')
    run = hostprof.launch("top", "-p", odd.pid, prefix=read_only, env={"NO_COLOR": "1"},
                          **terminal.streams)
    terminal.shows(b"a?]0;b?")
    os.write(terminal.master, b"w")
    terminal.shows(b"Read-only")
    terminal.shows(b"--output-dir")
    assert b"\033]" not in terminal.output
    assert set(re.findall(rb"\033\[([\d;]*)m", terminal.output)) == {b"", b"1", b"7"}

    odd.process.kill()
    terminal.assert_restored()
    assert run.process.wait(PATIENCE_S) == 0


def test_without_a_terminal_it_prints_tables(hostprof, busy):
    outcome = hostprof.run("top", "-d", 2, "-p", busy.pid)
    assert outcome.status == 0 and "\033" not in outcome.stdout
    tables = outcome.stdout.strip().split("\n\n")
    assert len(tables) == 2
    assert re.search(rf" {busy.pid}  spin\n.*FUNCTION\n.*  inner\n", tables[-1])


def test_a_closed_pipe_ends_it_quietly(hostprof, busy):
    run = hostprof.launch("top", "-p", busy.pid, stdout=subprocess.PIPE)
    run.process.stdout.close()
    outcome = run.outcome()
    assert outcome.status == 0 and not outcome.errors


def test_wall_mode_shows_a_sleeper(hostprof, children):
    sleeper = children.start(["sleep", "600"])
    wait_until(lambda: Path(f"/proc/{sleeper.pid}/comm").read_text() == "sleep\n" and
               stat_fields(sleeper.pid)[0] == "S", "it sleeps")
    outcome = hostprof.run("top", "--mode", "wall", "-d", 1, "-p", sleeper.pid)
    row = re.search(r"THREADS.*WAIT%.*\n +([\d.]+) +100.0% +100.0% +0.0% +0.0% +\d+  sleep\n",
                    outcome.stdout)
    assert row and float(row[1]) == pytest.approx(1, abs=0.2), outcome.stdout


@pytest.mark.parametrize("arguments, complaint", [
    (["--window", "2m"], "1s to 60s"), (["--sort", "name"], "self or total"),
    (["--output-dir", "missing"], "not a directory"), (["--", "true"], "runs no command")])
def test_wrong_usage(hostprof, arguments, complaint):
    hostprof.run("top", *arguments).assert_refused(2, complaint)


@pytest.mark.slow
def test_it_works_in_the_image(podman, children, busy, terminal):
    process = children.start(
        [*podman.command, "run", "--cgroup-parent", podman.cgroup, "-it", "--privileged",
         "--pid=host", "--unsetenv", "TERM", podman.make_image(), "top", "-p", busy.pid],
        **terminal.streams)
    terminal.shows(b" inner")
    fcntl.ioctl(terminal.slave, termios.TIOCSWINSZ, struct.pack("4H", 40, 120, 0, 0))
    process.send_signal(signal.SIGWINCH)
    terminal.shows(b"\033[40;1H")
    os.write(terminal.master, b"w")
    terminal.shows(b"Saved /hostprof-top-")
    os.write(terminal.master, b"q")
    assert process.wait(PATIENCE_S) == 0
    terminal.assert_restored()
