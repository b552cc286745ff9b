"""The man page and completion, as make install leaves them, against --help."""

import os
import pty
import re
import shlex
import subprocess

import pytest

from harness.paths import BUILD, HOSTPROF, TREE


def output_of(*command, **options):
    return subprocess.run(command, check=True, capture_output=True, text=True, **options).stdout


def install(folder, *settings):
    output_of("make", "-C", TREE, "install", f"BUILD={BUILD}", "-o", HOSTPROF,
              f"PREFIX={folder}", *settings)
    return folder


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    return install(tmp_path_factory.mktemp("prefix"))


def commands():
    names = re.findall(r"^(?:Usage:| {6}) hostprof \[?([a-z]+)", output_of(HOSTPROF, "--help"),
                       re.M)
    assert {"record", "check"} <= set(names)
    return names


def options_of(command):
    options = re.findall(r"^ {2}(?:-\w,| {3}) (--[\w-]+)", output_of(HOSTPROF, command, "--help"),
                         re.M)
    assert "--help" in options
    return options


def formats():
    refusal = subprocess.run([HOSTPROF, "--format", "?"], capture_output=True, text=True).stderr
    return re.search(r"; use ([a-z, ]+)", refusal)[1].split(", ")


def complete(prefix, *words, cwd=None):
    words = [str(prefix / "bin/hostprof"), *words]
    script = f"""
        source {prefix}/share/bash-completion/completions/hostprof
        COMP_WORDS=({shlex.join(words)}) COMP_CWORD={len(words) - 1}
        _hostprof {shlex.join([words[0], words[-1], words[-2]])}
        printf '%s\\n' "${{COMPREPLY[@]}}"
    """
    return sorted(filter(None, output_of("bash", "-c", script, cwd=cwd).splitlines()))


def test_the_man_page_has_every_command_option_and_format(prefix):
    page = (prefix / "share/man/man1/hostprof.1").read_text().replace("\\-", "-")
    entries = re.findall(r"^(?:\\fB-\w\\fR, )?\\fB([\w-]+)\\fR.*\n\.RS", page, re.M)
    options = [option for command in commands() for option in options_of(command)]

    assert {*commands(), *options, *formats()} - set(entries) == set()


def test_install_works_without_scdoc(tmp_path):
    install(tmp_path, "SCDOC=no-such-program")

    assert (tmp_path / "bin/hostprof").exists() and not (tmp_path / "share/man").exists()


def test_completion_has_every_command_option_and_format(prefix):
    assert complete(prefix, "") == sorted(commands())
    assert complete(prefix, "--format", "") == sorted(formats())
    for command in commands():
        assert complete(prefix, command, "--") == sorted(options_of(command))


@pytest.mark.parametrize("words, offered", [
    (["--dur"], ["--duration"]),
    (["-d", ""], []),
    (["--unwind", ""], ["fp", "full"]),
    (["--format", "=", "s"], ["svg"]),
    (["--group-by", "comm,t"], ["comm,thread", "comm,tid"]),
    (["-o", "a"], ["a b.folded", "archive"]),
    (["--debug-dir", "a"], ["archive"]),
    (["report", "a"], ["a b.folded", "archive"]),
    (["--", "compge"], ["compgen"]),
])
def test_completion_of_values(prefix, tmp_path, words, offered):
    (tmp_path / "a b.folded").touch()
    (tmp_path / "archive").mkdir()

    assert complete(prefix, *words, cwd=tmp_path) == offered


def complete_in_zsh(prefix, typed, cwd):
    """Types the line and Tab at a real prompt, and gives what the line has become."""
    (cwd / ".zshrc").write_text(f"""
        fpath=({prefix}/share/zsh/site-functions $fpath) path=({prefix}/bin $path)
        autoload compinit; compinit -u -D
        finish() {{ print -r -- $BUFFER >line; exit }}
        zle -N finish; bindkey '^B' finish; PS1=prompt""")
    ours, theirs = pty.openpty()
    with subprocess.Popen(["timeout", "--foreground", "120", "setsid", "--ctty", "zsh", "-d"],
                          cwd=cwd, env={"PATH": os.environ["PATH"], "HOME": cwd, "TERM": "dumb"},
                          stdin=theirs, stdout=theirs, stderr=theirs):
        os.close(theirs)
        shown = b""
        while b"prompt" not in shown:
            shown += os.read(ours, 4096)
        os.write(ours, f"hostprof {typed}\t\x02".encode())
    os.close(ours)
    return (cwd / "line").read_text().removeprefix("hostprof ").strip()


@pytest.mark.parametrize("typed, completed", [
    ("rep", "report"),
    ("--dur", "--duration="),
    ("agent --spool-s", "agent --spool-size="),
    ("--mode he", "--mode heap"),
    ("--format=fi", "--format=firefox"),
    ("--group-by comm,th", "--group-by comm,thread,"),
    ("-e page", "-e page-faults,"),
    ("-d a", "-d a"),
    ("--debug-dir a", "--debug-dir archive/"),
    ("report a\\ ", "report a\\ b.folded"),
    ("-d 1 -- hostpr", "-d 1 -- hostprof"),
])
def test_completion_in_zsh(prefix, tmp_path, typed, completed):
    (tmp_path / "a b.folded").touch()
    (tmp_path / "archive").mkdir()

    assert complete_in_zsh(prefix, typed, tmp_path) == completed


def test_both_shells_offer_the_same_words():
    bash, zsh = ((TREE / f"completion/hostprof.{shell}").read_text() for shell in ("bash", "zsh"))
    lists = re.findall(r'(?:-W|_item) "([a-z][^"$]+)"', bash)

    assert len(lists) == 3
    assert {word.rstrip(":") for words in lists for word in words.split()} <= set(
        re.findall(r"[\w-]+", zsh))
