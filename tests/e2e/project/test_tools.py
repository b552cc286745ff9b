"""The project's own scripts and make targets."""

import os
import pty
import subprocess

import pytest

from harness.paths import TREE
from harness.workloads import build


def make(*arguments):
    return subprocess.run(["make", "-C", TREE, *arguments], capture_output=True, text=True)


def test_make_names_a_missing_tool(tmp_path):
    result = make(f"BUILD={tmp_path}", "CLANG=no-such-program")

    assert result.returncode != 0
    assert "clang is missing" in result.stderr and "tools/quickstart" in result.stderr


def test_quickstart_passes_its_arguments_on(hostprof):
    recording = hostprof.record("--", build("spin"), program=TREE / "tools/quickstart")

    recording.stacks.assert_chain("main", "outer", "inner")


@pytest.mark.slow
@pytest.mark.parametrize("options, written", [
    ((), "hostprof.html"),
    (("-o", "own.folded"), "own.folded"),
])
def test_quickstart_on_a_terminal_ends_with_a_page_unless_told(hostprof, options, written):
    controller, terminal = pty.openpty()
    run = hostprof.launch("-F", 999, *options, "--", build("spin"), stdout=terminal,
                          program=TREE / "tools/quickstart")
    outcome = run.outcome()
    os.close(controller)
    os.close(terminal)

    assert outcome.status == 0 and "inner" in run.read(written)
    assert {path.name for path in run.folder.iterdir()} == {"stdout", "stderr", written}
    assert bool(outcome.lines(f"{run.folder}/hostprof.html")) == (not options)


@pytest.mark.slow
def test_quickstart_profiles_the_host_for_10_s(hostprof, busy):
    outcome = hostprof.run(program=TREE / "tools/quickstart")

    assert outcome.status == 0 and ";main;outer;inner " in outcome.stdout


@pytest.mark.parametrize("folder, header, is_allowed", [
    ("cli", "base/log.h", True),
    ("base", "cli/options.h", False),
    ("format", "event/event.h", False),
    ("unwind", "unwind/../cli/options.h", False),
    ("unlisted", "base/log.h", False),
    ("runtime/ruby", "runtime/script/script.h", True),
    ("runtime/ruby", "runtime/ruby/layout.h", True),
    ("runtime/ruby", "runtime/toy/layout.h", False),
    ("pipeline", "runtime/toy/toy.h", False),
    ("pipeline", "base/python_names.h", False),
])
def test_include_check(tmp_path, folder, header, is_allowed):
    (tmp_path / folder).mkdir(parents=True)
    (tmp_path / folder / "module.c").write_text(f'#include "{header}"\n')

    result = subprocess.run([TREE / "tools/check-includes", tmp_path])

    assert (result.returncode == 0) == is_allowed
