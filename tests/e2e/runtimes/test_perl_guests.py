"""Perl on other kernels and on arm64, from Debian's packages in guests."""

import re
import signal

import pytest
from guests.packages import unpacked

from harness.languages.perl import PACKAGES, running, script, subs
from harness.languages.scripts import is_whole
from harness.sandboxes.guest_roots import install
from harness.sandboxes.guests import MATRIX
from harness.workloads import ENDLESS_MS
from runtimes.test_perl import RARITIES, WORK, has_chain

# 5.32 finds a thread's interpreter by a pthread key, and the others in a thread-local variable.
CASES = [*((kernel, "bookworm") for kernel in MATRIX),
         *(("5.10-arm64", suite) for suite in ("bullseye", "trixie", "sid"))]
MODULES = ("threads.pm", "threads.so", "Config.pm", "XSLoader.pm", "strict.pm", "warnings.pm",
           "warnings/register.pm", "overload.pm", "overloading.pm", "utf8.pm", "feature.pm",
           "Exporter.pm", "List/Util.pm", "Scalar/Util.pm", "List/Util/Util.so")

pytestmark = pytest.mark.slow


def install_perl(guest, suite):
    """Gives the command that runs it."""
    [library] = unpacked(f"libperl-{suite}", (suite,), guest.architecture,
                         PACKAGES["libperl"]).glob("usr/lib/*/libperl.so.5.??")
    version = re.search(r"5\.\d+", library.name)[0]
    command = install(guest, suite, "/usr/bin/perl",
                      ("perl-base", f"libperl{version}", "libcrypt1"),
                      ["**/libpthread.so.0", *(f"usr/lib/**/{module}" for module in MODULES)],
                      list(script("chain").parent.glob("*.pl")))
    guest.sh(f"mkdir {command[1]}/dev; touch {command[1]}/dev/null")
    return [*command, *(f"-I/{path.parent.relative_to(library.parents[3])}"
                        for path in library.parent.glob("perl/5.*.*/threads.pm"))]


@pytest.mark.parametrize("kernel, suite", CASES)
def test_chain_threads_and_calls_from_c(shared_guest, kernel, suite):
    guest = shared_guest(kernel)
    perl = install_perl(guest, suite)
    chain = guest.prepare(*perl, "/app/chain.pl", ENDLESS_MS)
    threads = guest.prepare(*perl, "/app/threads.pl", ENDLESS_MS)
    rarities = guest.prepare(*perl, "/app/rarities.pl", 60)

    # That has programs of its own, for the verifier to take or refuse.
    asleep = guest.hostprof.record("-p", threads.pid, "--mode", "wall", "-d", "300ms")
    run = guest.hostprof.start("-p", f"{chain.pid},{threads.pid},{rarities.pid}",
                               "--group-by", "pid", "--lines")
    rarities.release().wait()
    for workload in (chain, threads):
        guest.let_work(workload.release().pid, 1.0)
        workload.process.send_signal(signal.SIGKILL)
    recording = run.stop()
    guest.sh(f"rm -r {perl[1]}")

    assert not recording.warnings and not asleep.warnings
    recording.stacks.under(f"pid={chain.pid}").assert_most(has_chain, 0.9, at_least=100)
    running(asleep.stacks, "main::sleeper").assert_all(is_whole)
    at_work = running(recording.stacks, "main::spin")
    for sub in ("main::left", "main::right"):
        running(at_work, sub).assert_most(is_whole, 0.9, at_least=10)
    for name in ("fetching", "relaying", "sorting_numbers", "finding", "matching"):
        frames = ("<main>", f"Shop::{name}", *RARITIES[name][0], *WORK, "main::spin")
        running(at_work, f"Shop::{name}").assert_most(
            lambda stack: is_whole(stack) and subs(stack) == frames, 0.7, at_least=1)
