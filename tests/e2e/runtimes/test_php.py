"""The kinds of frames that PHP has, and the servers that it runs in."""

import re
import urllib.request

import pytest
from benchmark import fpm

from harness import debian
from harness.languages.scripts import (PHP, PHP_JIT, Build, builds_of, functions, is_whole, running,
                                       script_frames)
from harness.ports import free_port, is_listening
from harness.stacks import has_run
from harness.waiting import PATIENCE_S, wait_until

# Each is as long as the others, so that it gets the very memory of the request before.
SCRIPT = """<?php
function inner_{0:04}() {{ for ($done = $sum = 0; $done < 500000; $done++) $sum ^= $done; }}
class Outer_{0:04} {{ static function run() {{ array_map(fn () => inner_{0:04}(), [1]); }} }}
Outer_{0:04}::run();
echo "done";
"""
APACHE_CONF = """
LoadModule mpm_prefork_module {modules}/mod_mpm_prefork.so
LoadModule authz_core_module {modules}/mod_authz_core.so
LoadModule php_module {php}
Listen 127.0.0.1:{port}
ServerName localhost
PidFile apache.pid
ErrorLog apache.log
DocumentRoot {folder}
SetHandler application/x-httpd-php
"""


def php_package(pattern):
    return pattern.format(Build(PHP).version().rpartition(".")[0])


def start_fpm(children, folder, *options, environment=(), workers=1):
    unpacked = debian.unpacked(php_package("php{}-fpm"))
    name = php_package("php-fpm{}")
    server = children.start(["env", fpm.extensions_of_cli(name), *environment,
                             *debian.program(unpacked, name), *fpm.configure(folder, workers),
                             *options])
    wait_until(lambda: fpm.is_listening(folder), "FPM listens")
    return server


def write_scripts(folder, count):
    for number in range(count):
        (folder / f"page_{number:04}.php").write_text(SCRIPT.format(number))
    return sorted(folder.glob("page_*.php"))


def assert_each_request_has_its_own_names(stacks, at_least):
    def is_right(stack):
        number = re.search(r"page_(\d+)", script_frames(stack)[0])[1]
        return is_whole(stack) and script_frames(stack) == (
            f"{{main}} (page_{number}.php)_[php]", f"Outer_{number}::run (page_{number}.php)_[php]",
            "array_map_[php]", f"Outer_{number}::{{closure:3}} (page_{number}.php)_[php]",
            f"inner_{number} (page_{number}.php)_[php]")

    stacks.where(lambda stack: len(set(re.findall(r"_\d{4}\b", str(script_frames(stack))))) > 1
                 ).assert_all(lambda stack: False, at_least=0)
    inner = stacks.where(lambda stack: "inner_" in str(stack))
    inner.assert_most(is_right, 0.99, at_least)
    assert len(inner) > at_least / 2


@builds_of(PHP)
def test_less_usual_frames(hostprof, prepare, build):
    stacks = hostprof.follow(prepare(*build.command("rarities", 120))).stacks

    def assert_frames(*frames):
        found = stacks.where(lambda stack: has_run(functions(stack), (*frames, "spin_for")))
        assert found.total() > 50, (frames, stacks)
        found.assert_most(is_whole, 0.97, 50)

    assert_frames("{main}", "Shop\\consume", "Shop\\delegate", "Shop\\relay", "Shop\\produce")
    assert_frames("{main}", *["Shop\\chain"] * 63, "Shop\\produce")
    running(stacks, "Shop\\produce").assert_all(
        lambda stack: not is_whole(stack) or functions(stack).count("Shop\\chain") in (0, 63, 101))
    assert_frames("{main}", "Shop\\load", "{main}")
    assert stacks.holding("{main} (included.php)_[php]")
    assert_frames("{main}", "Shop\\合計")
    assert_frames("{main}", "class@anonymous::nameless")
    if build.source not in ("7.4", "8.0"):
        assert_frames("Shop\\in_fiber")
    running(running(stacks, "Shop\\descend"), "spin_for").assert_most(
        lambda stack: is_whole(stack) and functions(stack).count("Shop\\descend") == 501, 0.97, 50)


@builds_of(PHP)
def test_compiled_patterns_have_their_true_callers(hostprof, prepare, build):
    stacks = hostprof.follow(prepare(*build.command("patterns", 600))).stacks

    for caller, other in (("find", "replace"), ("change", "preg_match")):
        own = running(stacks, caller)
        own.assert_most(lambda stack: is_whole(stack) and stack[1] == "_start", 0.97, 100)
        own.assert_all(lambda stack: other not in str(stack) and stack[-1] != "execute_ex")
        assert own.share(own.where(lambda stack: "pcre2_jit_match" in str(stack[-2:]))) > 0.8


@pytest.mark.parametrize("options", [
    pytest.param(["-dopcache.enable=0"], id="plain", marks=pytest.mark.slow),
    pytest.param([*PHP_JIT, "-dopcache.jit=off"], id="opcache"),
    pytest.param([*PHP_JIT, "-dopcache.jit=function"], id="jit", marks=pytest.mark.slow)])
def test_fpm_with_another_script_for_each_request(hostprof, children, tmp_path, options):
    scripts = write_scripts(tmp_path, 1000)
    start_fpm(children, tmp_path, *options, workers=2)

    run = hostprof.start("--comm", "php-fpm*", "-F", 1999)
    for script in scripts:
        assert fpm.request(tmp_path, script).endswith(b"done")

    assert_each_request_has_its_own_names(run.stop().stacks, at_least=100)


def test_apache_module(hostprof, children, tmp_path):
    folder, port = tmp_path, free_port()
    unpacked = debian.unpacked("apache2-bin", php_package("libapache2-mod-php{}"))
    modules = unpacked / "usr/lib/apache2/modules"
    (folder / "apache.conf").write_text(APACHE_CONF.format(
        modules=modules, php=next(modules.glob("libphp*.so")), port=port, folder=folder))
    scripts = write_scripts(folder, 300)
    children.start([*debian.program(unpacked, "apache2"), "-X", "-d", folder, "-f", "apache.conf"])
    wait_until(lambda: is_listening(port), "Apache listens")
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    run = hostprof.start("--comm", "apache2", "-F", 1999)
    for script in scripts:
        with direct.open(f"http://127.0.0.1:{port}/{script.name}", None, PATIENCE_S) as answer:
            assert answer.read() == b"done"
    recording = run.stop()

    assert_each_request_has_its_own_names(recording.stacks, at_least=100)
    running(recording.stacks, "array_map").assert_all(lambda stack: "ap_invoke_handler" in stack)
    assert "php" in [process["runtime"] for process in recording.summary["processes"]]
