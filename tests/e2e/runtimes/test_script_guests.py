"""Node, Ruby and PHP on other kernels and on arm64, from Debian 12's packages in guests."""

import signal

import pytest

from harness.languages.scripts import NODE, PHP, RUBY, Build, running
from harness.sandboxes.guest_roots import install
from harness.sandboxes.guests import MATRIX
from harness.workloads import ENDLESS_MS
from runtimes.test_scripts import assert_chain

ICU = ("libicu72", "libstdc++6", "libgcc-s1")
INSTALLS = {
    NODE: ("/usr/bin/node",
           ("nodejs", "libnode108", "libuv1", "libc-ares2", "libnghttp2-14", "libbrotli1",
            "libssl3", "zlib1g", *ICU, "node-acorn", "node-cjs-module-lexer", "node-undici"),
           [f"usr/share/nodejs/{module}/**/*.js"
            for module in ("acorn", "acorn-walk", "cjs-module-lexer", "undici")]),
    RUBY: ("/usr/bin/ruby3.1", ("ruby3.1", "libruby3.1", "libgmp10", "libcrypt1", "zlib1g"), []),
    PHP: ("/usr/bin/php8.2",
          ("php8.2-cli", "libxml2", "libssl3", "libpcre2-8-0", "zlib1g", "libsodium23",
           "libargon2-1", "liblzma5", *ICU), []),
}


# Ruby is the quickest under emulation.
@pytest.mark.parametrize("language", [
    pytest.param(language, marks=[] if language is RUBY else [pytest.mark.slow],
                 id=language.runtime) for language in INSTALLS])
@pytest.mark.parametrize("kernel", [
    pytest.param(kernel, marks=[] if kernel == "5.10-arm64" else [pytest.mark.slow])
    for kernel in MATRIX])
def test_known_chain(shared_guest, kernel, language):
    guest, scripts = shared_guest(kernel), [Build(language).script(name)
                                            for name in ("chain", "workload")]
    # Node waits for randomness, and reading it makes the kernel gather some.
    guest.sh("head -c 1 /dev/random >/dev/null")
    command = install(guest, "bookworm", *INSTALLS[language], scripts)
    workload = guest.prepare(*command, *(["--disable-gems"] if language is RUBY else []),
                             f"/app/{scripts[0].name}", ENDLESS_MS)

    guest.let_work(workload.release().pid, 0.5)
    run = guest.hostprof.start("-p", workload.pid, "--group-by", "tid", "--lines")
    guest.let_work(workload.pid, 1.5)
    recording = run.stop()
    # That has programs of its own, for the verifier to take or refuse.
    with_waits = guest.hostprof.record("-p", workload.pid, "--mode", "wall", "-d", "300ms")
    workload.process.send_signal(signal.SIGKILL)
    guest.sh(f"rm -r {command[1]}")

    stacks = assert_chain(recording.stacks.under(f"tid={workload.pid}"), language, 0.9, 100)
    assert running(stacks, language.heavy) and not recording.warnings
    assert running(with_waits.stacks, language.heavy) and not with_waits.warnings
