"""A real program in Perl, beside what Devel::NYTProf sees."""

import subprocess

from harness import debian
from harness.languages.perl import Perl, is_perl, running, script, sub_of, subs
from harness.languages.scripts import is_whole
from runtimes.test_script_programs import Functions, assert_same_top_functions

WORK_MS = 600


def test_exiftool(hostprof, prepare, tmp_path):
    folder = debian.unpacked("libimage-exiftool-perl", "libdevel-nytprof-perl")
    modules = [folder / "usr/share/perl5", *folder.glob("usr/lib/*/perl5/*")]
    perl = [*Perl().launcher(), *(f"-I{path}" for path in modules)]
    # Only subs are timed, by the process's CPU clock.
    options = f"NYTPROF=file={tmp_path}/theirs:start=no:stmts=0:slowops=0:calls=0:clock=2"

    plain = hostprof.follow(prepare(*perl, script("tags"), WORK_MS), "-F", 2999).stacks
    # NYTProf slows down short subs most, so the two are compared on the same run.
    timed = prepare("env", options, *perl, "-d:NYTProf", script("tags"), WORK_MS)
    stacks = hostprof.follow(timed, "-F", 2999).stacks

    plain.holding("perl_run").assert_most(subs, 0.98, at_least=1000)
    plain.with_user_stack().assert_most(is_whole, 0.98, at_least=1000)
    theirs = Functions()
    for line in subprocess.check_output([*perl, script("nytprof"), tmp_path / "theirs"],
                                        text=True).splitlines():
        name, own_s, total_s = line.split("\t")
        theirs.own[name], theirs.total[name] = float(own_s), float(total_s)
    # It counts the code of an eval as its caller's.
    ours = Functions(running(stacks, "main::round"),
                     lambda frame: is_perl(frame) and frame[0] != "<" and sub_of(frame))
    assert_same_top_functions(ours, theirs)
