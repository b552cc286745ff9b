"""Pushes, against stand-ins. The agent's own files say how many samples must arrive."""

import base64
import json
import os
import re
import shutil
import signal
from collections import Counter
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from harness.paths import HOSTPROF
from harness.processes import with_private_mounts
from harness.stacks import Stacks
from harness.stores import BURST_BYTES, HANG, NameServer, Proxy, Store, make_certificate
from harness.waiting import comes_true, wait_until
from harness.workloads import build

KINDS = ["pyroscope", "otlp"]
NO_PROXIES = {spell(name): "" for name in ("http_proxy", "https_proxy", "no_proxy")
              for spell in (str.lower, str.upper)}
TOKEN = "s3cr3t-t0ken"
HEAP_BYTES = 64 << 20


@pytest.fixture
def serve():
    with ExitStack() as servers:
        yield lambda server: servers.enter_context(closing(server))


@pytest.fixture
def agent(hostprof, busy):
    def start(*arguments, env=(), **options):
        return hostprof.launch(
            "agent", "-p", busy.pid, "-F", 499, "--max-cpu", 100, "--interval", "200ms",
            "--output-dir", "out", "--format", "collapsed", *arguments,
            env={**NO_PROXIES, **dict(env)},
            **options).wait_for_log("hostprof: sampling")
    return start


def intervals(run):
    return [path for path in (run.folder / "out").iterdir() if not path.is_symlink()]


def written(*runs):
    return sum(Stacks.parse(path.read_text()).total() for run in runs for path in intervals(run))


def spooled(folder):
    return sorted(folder.glob("*/*.part"))


def stop(run):
    run.process.terminate()
    outcome = run.outcome()
    assert outcome.status == 0
    return outcome


def test_both_servers_get_every_sample_with_names_and_labels(agent, serve):
    pyroscope, otlp = stores = [serve(Store(kind)) for kind in KINDS]
    run = agent(pyroscope.option() + "/prefix/", otlp.option(), "--label", "cloud.region=north")
    wait_until(lambda: len(otlp.parts) > 1, "parts arrive")

    assert not stop(run).warnings
    for store in stores:
        assert not store.breaches and store.samples == written(run) > 0
        assert {"main", "outer", "inner"} <= {text for part in store.parts for text in part.strings}
    labels, resource = pyroscope.parts[0].labels, otlp.parts[0].labels
    assert labels["service_name"] == resource["service.name"]
    assert labels["service_name"].startswith("spin")
    assert labels["cloud_region"] == resource["cloud.region"] == "north"
    assert labels["hostname"] == resource["host.name"] == os.uname().nodename


def test_calls_are_pushed_under_a_name_without_colons(hostprof, prepare, serve):
    stores = [serve(Store(kind)) for kind in KINDS]
    workload = prepare(build("calls"))
    run = hostprof.launch("agent", "-e", "syscall:getppid", "-p", workload.pid,
                          *(store.option() for store in stores), env=NO_PROXIES)
    run.wait_for_log("hostprof: sampling")
    workload.release()

    assert run.outcome().status == 0
    for store in stores:
        assert not store.breaches and store.samples == 1200
    assert "syscall_getppid" in stores[0].parts[0].strings


@pytest.mark.parametrize("mode, name", [("off-cpu", "off_cpu"), ("wall", "wall")])
def test_time_is_pushed_in_nanoseconds_under_its_own_name(agent, serve, mode, name):
    pyroscope, otlp = stores = [serve(Store(kind)) for kind in KINDS]
    run = agent("-p", os.getpid(), *(store.option() for store in stores),
                env={"HOSTPROF_MODE": mode})
    wait_until(lambda: all(any("[sleep]" in part.strings for part in store.parts)
                           for store in stores), "waits arrive")
    stop(run)

    assert not pyroscope.breaches and not otlp.breaches
    assert {part.labels["__name__"] for part in pyroscope.parts} == {name}
    assert otlp.samples == 1000 * written(run)


def test_an_outage_with_a_restart_loses_nothing(agent, serve, tmp_path):
    stores = [serve(Store(kind)) for kind in KINDS]
    options = (*(store.option() for store in stores), "--spool-dir", tmp_path / "spool")
    for store in stores:
        store.lasting_fault = (503,)
    first = agent(*options)
    wait_until(lambda: len(intervals(first)) >= 3, "intervals pass")
    assert len(stop(first).lines("answered 503")) == len(stores)
    second = agent(*options).wait_for_log("answered 503")

    for store in stores:
        store.lasting_fault = None
    second.wait_for_log("works again")
    stop(second)

    for store in stores:
        starts = [part.start_ns for part in store.parts]
        assert store.samples == written(first, second) and len(starts) == len(set(starts))
    assert not spooled(tmp_path / "spool")


def test_spooled_parts_keep_their_mode_when_the_agent_changes_its_own(agent, serve, tmp_path):
    store, spool = serve(Store("pyroscope")), tmp_path / "spool"
    store.lasting_fault = (503,)
    first = agent(store.option(), "--spool-dir", spool, "--mode", "wall")
    assert "and waits" in stop(first.wait_for_log("answered 503")).log

    store.lasting_fault = None
    second = agent(store.option(), "--spool-dir", spool)
    wait_until(lambda: any(part.labels["__name__"] == "process_cpu" for part in store.parts),
               "new parts arrive")
    stop(second)

    assert not store.breaches
    assert min(store.parts, key=lambda part: part.start_ns).labels["__name__"] == "wall"
    assert not spooled(spool)


def test_the_spool_outlives_a_kill_and_damage_is_counted(agent, serve, tmp_path):
    store, spool = serve(Store("pyroscope")), tmp_path / "spool"
    store.lasting_fault = HANG
    first = agent(store.option(), "--spool-dir", spool)
    wait_until(lambda: len(spooled(spool)) >= 3, "parts wait")
    first.process.send_signal(signal.SIGKILL)
    first.process.wait()
    parts = spooled(spool)
    parts[1].write_bytes(parts[1].read_bytes()[:-9])

    store.lasting_fault = None
    second = agent(store.option(), "--spool-dir", spool)
    wait_until(lambda: len(store.parts) >= len(parts), "the spool is sent")

    assert stop(second).lines("1 so far: their files were damaged")
    assert len(store.parts) == len(parts) - 1 + sum(
        path.stat().st_size > 0 for path in intervals(second))


@pytest.mark.parametrize("kind, fault", [
    ("pyroscope", (400, f"bad label, from {TOKEN}".encode())),
    ("otlp", (500,)),
    ("otlp", (200, b"\x0a\x02\x08\x01", [("Content-Type", "application/x-protobuf")])),
], ids=["400", "500", "partial success"])
def test_a_refused_part_is_dropped_and_the_rest_go_on(agent, serve, tmp_path, kind, fault):
    store, headers = serve(Store(kind)), tmp_path / "headers"
    headers.write_text(f"Authorization: Bearer {TOKEN}\n")
    store.faults = [fault]
    run = agent(store.option(), "--header-file", headers)
    wait_until(lambda: store.parts, "the next part arrives")

    outcome = stop(run)
    assert outcome.lines("1 so far: the server refused them") and TOKEN not in outcome.log
    assert 0 < store.samples < written(run)


def test_401_keeps_the_parts_until_the_token_is_renewed(agent, serve, tmp_path):
    store, headers, spool = serve(Store("pyroscope")), tmp_path / "headers", tmp_path / "spool"
    store.token = "renewed"
    headers.write_text(f"\ufeff# a comment\nAuthorization: Bearer {TOKEN}\r\nX-Scope-OrgID: shop\n")
    run = agent(store.option(), "--header-file", headers, "--spool-dir", spool, "-v")
    run.wait_for_log("answered 401; check the credentials")
    assert spooled(spool)
    assert not any(TOKEN.encode() in path.read_bytes() for path in spooled(spool))

    headers.write_text("Authorization: Bearer renewed\n")

    assert TOKEN not in stop(run).log
    assert store.samples == written(run) and store.requests[0][1]["X-Scope-OrgID"] == "shop"


def test_each_server_gets_only_its_own_headers(agent, serve, tmp_path):
    ours, theirs = serve(Store("otlp")), serve(Store("otlp"))
    url = f"http://127.0.0.1:{ours.port}"
    for name in "ab":
        (tmp_path / name).write_text(f"X-Scope-OrgID: {name}\n")
    run = agent(ours.option(), ours.option() + "/b", theirs.option(),
                "--header-file", f"{url}/b={tmp_path}/b", "--header-file", f"{url}/={tmp_path}/a")
    wait_until(lambda: theirs.parts, "a part arrives")
    stop(run)

    tenants = Counter(headers["X-Scope-OrgID"] for _, headers in ours.requests)
    assert tenants == {"a": len(theirs.parts), "b": len(theirs.parts)}
    assert not any(headers["X-Scope-OrgID"] for _, headers in theirs.requests)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("answer", [
    (200, b"<!doctype html>", [("Content-Type", "text/html; charset=utf-8")]), (204,)
], ids=["page", "nothing"])
def test_another_servers_2xx_is_no_receipt(agent, serve, kind, answer):
    store = serve(Store(kind))
    store.lasting_fault = answer
    run = agent(store.option()).wait_for_log("it has not taken the profile")
    store.lasting_fault = None
    wait_until(lambda: store.parts, "a part arrives")

    stop(run)
    assert store.samples == written(run)


def test_a_part_that_is_always_refused_blocks_no_other(agent, serve):
    store, refused = serve(Store("pyroscope")), []

    def admits(part):
        refused[:] = refused or [part.start_ns]
        return part.start_ns not in refused

    store.admits = admits
    run = agent(store.option())
    wait_until(lambda: len(store.parts) >= 10, "later parts arrive")

    stop(run)
    assert len(store.parts) == sum(path.stat().st_size > 0 for path in intervals(run)) - 1


def test_services_that_are_always_refused_block_no_other(hostprof, prepare, serve):
    store, crowd = serve(Store("pyroscope")), prepare(build("many_names"), 40)
    store.admits = lambda part: part.labels["service_name"] == "name-39"
    hostprof.launch("agent", "-p", crowd.pid, "-p", os.getpid(), "-F", 1999, "--max-cpu", 100,
                    "--interval", "1s", store.option(),
                    env=NO_PROXIES).wait_for_log("hostprof: sampling")
    crowd.release()

    wait_until(lambda: store.parts, "the last service arrives")


@pytest.mark.slow
def test_1000_services_get_through_pyroscope_within_their_minute(hostprof, prepare, serve):
    store, crowd = serve(Store("pyroscope")), prepare(build("many_names"), 1200)
    run = hostprof.launch("agent", "-p", crowd.pid, "-p", os.getpid(), "-F", 1999, "--max-cpu", 100,
                          "--interval", "1s", store.option(),
                          env=NO_PROXIES).wait_for_log("hostprof: sampling")
    crowd.release()

    def services():
        return {part.labels["service_name"] for part in list(store.parts)}

    assert comes_true(lambda: len(services()) >= 1000, 60), len(services())
    assert not stop(run).lines("were dropped") and not store.breaches


@pytest.mark.slow
def test_a_large_service_passes_pyroscopes_burst(hostprof, prepare, serve):
    store, workload = serve(Store("pyroscope")), prepare(build("deep_branches"), 2000, 900)
    run = hostprof.launch("agent", "-p", workload.pid, "-F", 1999, "--max-cpu", 100,
                          "--max-memory", "512M", "--summary", "summary.json", store.option(),
                          env=NO_PROXIES).wait_for_log("hostprof: sampling")
    workload.release()

    assert not run.outcome().lines("were dropped")
    assert store.samples == json.loads(run.read("summary.json"))["samples"]["written"]
    assert sum(part.size for part in store.parts) > BURST_BYTES


@pytest.mark.parametrize("rate", [["-c", 1], ["-F", 499]], ids=["period", "frequency"])
def test_other_events_get_names_that_stores_take(hostprof, serve, rate):
    pyroscope, otlp = stores = [serve(Store(kind)) for kind in KINDS]
    run = hostprof.launch("agent", "-p", os.getpid(), "-e", "context-switches", *rate,
                          "--interval", "200ms", "--hostname", "node-7",
                          *(store.option() for store in stores), env=NO_PROXIES)
    wait_until(lambda: all(store.parts or store.breaches for store in stores), "parts arrive")
    stop(run)

    assert not pyroscope.breaches and not otlp.breaches
    assert pyroscope.parts[0].labels["__name__"].startswith("context_switches")
    assert pyroscope.parts[0].labels["hostname"] == otlp.parts[0].labels["host.name"] == "node-7"


def test_pods_and_pids_keep_no_stacks_apart(agent, serve):
    pyroscope, otlp = stores = [serve(Store(kind)) for kind in KINDS]
    run = agent(*(store.option() for store in stores), "--group-by", "pod,container,comm")
    wait_until(lambda: otlp.parts, "a part arrives")
    stop(run)

    assert any(path.read_text().startswith("[no pod];") for path in intervals(run))
    for part in pyroscope.parts + otlp.parts:
        assert "[no pod]" not in part.strings
        assert "thread.name" in part.sample_keys and "process.pid" not in part.sample_keys


def test_by_default_parts_wait_on_the_disk(agent, serve, tmp_path):
    store, state = serve(Store("otlp")), tmp_path / "state"
    store.lasting_fault = (503,)
    state.mkdir()
    run = agent(store.option(), env={"HOSTPROF_SPOOL_DIR": ""},
                prefix=with_private_mounts(f"mount --bind {state} /var/lib"))

    assert not stop(run.wait_for_log("answered 503")).lines("were dropped")
    assert spooled(state / "hostprof/spool")


def test_the_spools_of_other_servers_are_mentioned(agent, serve, tmp_path):
    left = [tmp_path / "spool" / f"{kind}-0123abcd" for kind in (*KINDS, "parca")]
    for folder in (*left, tmp_path / "spool" / "backup-0123abcd"):
        folder.mkdir(parents=True)
    log = stop(agent(serve(Store("otlp")).option(), "--spool-dir", tmp_path / "spool")).log

    assert log.count("no --push names") == len(left)
    assert all(f"{folder} is the spool of" in log for folder in left)


def test_all_threads_share_one_heap(agent, serve, tmp_path):
    store = serve(Store("otlp"))
    running = agent(store.option(), "--spool-dir", tmp_path / "spool")
    wait_until(lambda: store.parts, "a part arrives")

    # glibc gives each further heap 64 MiB, aligned, of which the unused end is not accessible.
    maps = Path(f"/proc/{running.process.pid}/maps").read_text()
    spans = re.findall(r"(?m)^(\w+)-(\w+) rw-p .*\n\2-(\w+) ---p ", maps)
    assert spans, "the threads' stacks have guards"
    assert not [start for start, _, end in spans
                if int(start, 16) % HEAP_BYTES == 0 and int(end, 16) - int(start, 16) >= HEAP_BYTES]
    stop(running)


def test_a_removed_spool_is_made_again(agent, serve, tmp_path):
    store, spool = serve(Store("otlp")), tmp_path / "spool"
    store.lasting_fault = (503,)
    run = agent(store.option(), "--spool-dir", spool)
    wait_until(lambda: spooled(spool), "parts wait")
    shutil.rmtree(spool.rename(tmp_path / "removed"), ignore_errors=True)

    wait_until(lambda: spooled(spool), "parts wait there again")
    stop(run)


def test_429_is_retried_no_sooner_than_asked(agent, serve):
    store = serve(Store("otlp"))
    store.faults = [(429, b"", [("Retry-After", "2")])]
    run = agent(store.option()).wait_for_log("works again")

    stop(run)
    assert store.requests[1][0] - store.requests[0][0] >= 2
    assert store.samples == written(run)


def test_a_hang_times_out_and_loses_nothing(agent, serve):
    store = serve(Store("pyroscope"))
    store.faults = [HANG]
    run = agent(store.option(), "--push-timeout", "1s").wait_for_log("timed out")

    stop(run)
    assert store.samples == written(run)


def test_a_hang_holds_up_neither_sampling_nor_another_server_nor_the_end(agent, serve):
    stuck, sound = serve(Store("otlp")), serve(Store("otlp"))
    stuck.lasting_fault = HANG
    run = agent(stuck.option(), sound.option(), "--push-timeout", "1h")
    wait_until(lambda: len(sound.parts) >= 3, "intervals pass")

    assert stop(run).lines("they were not on disk when the agent ended")
    assert sound.samples == written(run) and len(stuck.requests) == 1


def test_certificates(agent, serve, tmp_path):
    good = make_certificate(tmp_path / "good.pem", "DNS:localhost,IP:127.0.0.1")
    misnamed = make_certificate(tmp_path / "misnamed.pem", "DNS:other.test")
    unknown = make_certificate(tmp_path / "unknown.pem", "DNS:localhost")
    (tmp_path / "ca.pem").write_text(good.read_text() + misnamed.read_text())
    by_name, by_address, *bad = (serve(Store("otlp", certificate))
                                 for certificate in (good, good, misnamed, misnamed, unknown))
    run = agent(by_name.option("localhost"), by_address.option(), bad[0].option("localhost"),
                bad[1].option(), bad[2].option("localhost"), "--ca-file", tmp_path / "ca.pem")
    wait_until(lambda: by_name.parts, "a part arrives")

    outcome = stop(run)
    assert by_name.samples == by_address.samples == written(run)
    assert not any(store.requests for store in bad)
    for reason in ("hostname mismatch", "IP address mismatch", "self-signed"):
        assert outcome.lines(f"certificate is not accepted: {reason}")


def test_proxies(agent, serve, tmp_path):
    certificate = make_certificate(tmp_path / "store.pem", "DNS:store.test")
    plain, secure, direct = stores = [serve(Store("otlp", it)) for it in (None, certificate, None)]
    proxy = serve(Proxy())
    url = f"http://me:p%40ss@127.0.0.1:{proxy.port}"
    run = agent(plain.option("store.test"), secure.option("store.test"), direct.option(),
                env={"http_proxy": url, "HTTPS_PROXY": url, "SSL_CERT_FILE": str(certificate)})
    wait_until(lambda: secure.parts, "a part arrives")

    stop(run)
    assert {store.samples for store in stores} == {written(run)}
    password = "Basic " + base64.b64encode(b"me:p@ss").decode()
    assert set(proxy.requests) == {
        ("POST", f"http://store.test:{plain.port}/v1development/profiles", password),
        ("CONNECT", f"store.test:{secure.port}", password)}
    assert "Proxy-Authorization" not in secure.requests[0][1]


def test_a_full_disk_is_logged_and_loses_nothing(agent, serve, tmp_path):
    store, spool = serve(Store("otlp")), tmp_path / "spool"
    spool.mkdir()
    fill = f'mount -t tmpfs -o size=4k full {spool} && echo >{spool}/filler && exec "$@"'
    run = agent(store.option(), "--spool-dir", spool,
                prefix=("unshare", "--mount", "sh", "-c", fill, "sh"))
    wait_until(lambda: len(store.parts) > 1, "parts arrive")

    assert len(stop(run).lines("No space left on device")) == 1
    assert store.samples == written(run)


def test_names_and_tls_need_no_library_in_the_image(hostprof, busy, serve, tmp_path):
    """Its root has only the binary and two files."""
    root = tmp_path / "root"
    (root / "etc/ssl/certs").mkdir(parents=True)
    certificate = make_certificate(tmp_path / "store.pem", "DNS:store.test")
    shutil.copy(certificate, root / "etc/ssl/certs/ca-certificates.crt")
    shutil.copy(HOSTPROF, root)
    (root / "etc/resolv.conf").write_text(f"nameserver 127.0.0.1:{serve(NameServer()).port}\n")
    store = serve(Store("otlp", certificate))
    enter = (f'for it in proc sys; do mkdir {root}/$it && mount --rbind /$it {root}/$it; done; '
             f'exec chroot {root} "$@"')
    run = hostprof.launch("agent", "-F", 999, "--interval", "200ms", store.option("store.test"),
                          prefix=("unshare", "--mount", "sh", "-c", enter, "sh"),
                          program="/hostprof", env=NO_PROXIES).wait_for_log("hostprof: sampling")

    wait_until(lambda: store.parts, "a part arrives")
    stop(run)


@pytest.mark.parametrize("status, arguments, message", [
    (2, ["--push", f"http://me:{TOKEN}@localhost"], "pyroscope=URL, parca=URL or otlp=URL"),
    (2, ["--push", f"otlp=ftp://me:{TOKEN}@localhost"], "not of the form"),
    (2, ["--label", "a-b=c"], "KEY=VALUE"),
    (1, ["--header-file", "../headers"], "line 1 of ../headers is not of the form"),
    (1, ["--ca-file", "missing"], "--ca-file: cannot read missing"),
    (1, ["--spool-dir", "../headers/spool"], "--spool-dir: cannot make"),
    (2, ["--push", "otlp=http://localhost:1", "--header-file", "any"], "its secrets to both"),
    (2, ["--header-file", f"http://me:{TOKEN}=@localhost:1=any"], "no --push goes to"),
    (2, ["--header-file", f"http://me:{TOKEN}@localhost:1"], "FILE or URL=FILE"),
])
def test_bad_options(hostprof, serve, tmp_path, status, arguments, message):
    (tmp_path / "headers").write_text(TOKEN)

    outcome = hostprof.run("agent", serve(Store("otlp")).option(), *arguments, env=NO_PROXIES)

    outcome.assert_refused(status, message)
    assert TOKEN not in outcome.log
