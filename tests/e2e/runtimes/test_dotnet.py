""".NET, judged by the calls that the workloads are known to make, and by its own perf map."""

import re
import shutil
import time
from collections import Counter

import pytest

from harness import conda
from harness.languages import dotnet
from harness.languages.dotnet import SUFFIX, command, every_version, methods
from harness.processes import let_work, with_private_mounts
from harness.sandboxes.containers import HOST_PROGRAMS
from harness.stacks import TRUNCATED, UNKNOWN, has_run, is_kernel, user_frames
from harness.times import SLEEP, US_PER_S, ending_in
from harness.waiting import wait_until
from harness.workloads import ENDLESS_MS, SOURCES

pytestmark = pytest.mark.slow

FOR_EACH = "System.Collections.Generic.List.ForEach"
OUTER = ("Shop.Till.Main", "Shop.Till.Serve", "Shop.Till.CheckOut", "Shop.Till.CheckOut", FOR_EACH,
         "Shop.Cart.Total", FOR_EACH, "Shop.Cart.Add", "Shop.Basket.Line.Price", "Shop.Cart.Reduce")
INNER = ("Shop.Cart.Extend", "Shop.Plugin.Apply", "Shop.Cart.Search", "bsearch",
         "Shop.Cart.Compare", "Shop.Cart.Weigh")
HEAVY, LIGHT = ("Shop.Cart.Small", "Shop.Cart.Heavy"), ("Shop.Cart.Light",)
# Which of these are inlined depends on the version.
PLUMBING = re.compile(r"System\.Runtime\.CompilerServices\.Async|IL_STUB_PInvoke")


def calls(stack):
    """From the first method on."""
    frames = [frame for frame in user_frames(stack) if not PLUMBING.match(frame)]
    first = next((at for at, frame in enumerate(frames) if frame.endswith(SUFFIX)), len(frames))
    return tuple(frame.removesuffix(SUFFIX) for frame in frames[first:])


def has_chain(stack, *between):
    return (TRUNCATED not in stack and "__libc_start_main" in stack
            and calls(stack) in [(*OUTER, *between, *INNER, *leaf) for leaf in (HEAVY, LIGHT)])


def at_work(hostprof, workload, *options, cpu_s=1.5, pid=None):
    """The recording, and the main thread's stacks, of one that is busy before hostprof starts."""
    workload.release()
    pid = pid or workload.pid
    let_work(pid, 0.5)
    run = hostprof.start("-p", pid, "--group-by", "tid", *options)
    let_work(pid, cpu_s)
    recording = run.stop()
    return recording, recording.stacks.under(f"tid={pid}")


def assert_known_chain(recording, stacks, pid, version):
    stacks.assert_most(has_chain, 0.99, at_least=500)
    assert stacks.share(stacks.holding(HEAVY[-1] + SUFFIX)) == pytest.approx(0.75, abs=0.05)
    assert not recording.warnings
    process = recording.process(pid)
    assert (process["runtime"], process["runtime_version"]) == (
        "dotnet", dotnet.framework(version).name)


def with_perf_map(folder):
    return "DOTNET_PerfMapEnabled=3", f"DOTNET_PerfMapJitDumpPath={folder}"


@every_version
def test_known_chain(hostprof, prepare, version):
    workload = prepare(*command(version, "Chain", ENDLESS_MS))

    recording, stacks = at_work(hostprof, workload)

    assert_known_chain(recording, stacks, workload.pid, version)
    assert recording.account["guessed"] < 0.01 * recording.account["written"]


@every_version
def test_the_chain_has_replaced_and_precompiled_code(prepare, tmp_path, version):
    workload = prepare(*command(version, "Chain", 1000, settings=with_perf_map(tmp_path)))

    workload.release().wait()

    compiled = (tmp_path / f"perf-{workload.pid}.map").read_text()
    assert re.search(r"Till::Serve\(.*OSR\]", compiled)
    assert not re.search(r"List`1\[System.__Canon\]::ForEach.*\[(?!PreJIT)\w+\]$", compiled, re.M)


@every_version
def test_dynamic_method(hostprof, prepare, version):
    """Until it has first been read, nothing proves that it is the one that ran."""
    _, stacks = at_work(hostprof, prepare(*command(version, "Chain", ENDLESS_MS, "dynamic")))

    stacks.assert_most(lambda stack: has_chain(stack, "Discount") or has_chain(stack, UNKNOWN),
                       0.99, at_least=500)
    stacks.assert_most(lambda stack: has_chain(stack, "Discount"), 0.75, at_least=500)


@every_version
def test_no_caller_is_missing_at_any_instruction(hostprof, prepare, version):
    _, stacks = at_work(hostprof, prepare(*command(version, "Calls")), "-F", 9999)

    chain = ("Calls.Main", "Calls.Step1", "Step.Step2", "Calls.Step3", "Calls.Step4", "Calls.Step5")

    def is_right(stack):
        """A filter or a catch block runs on top of the method that threw."""
        own = tuple(name for name in methods(stack) if name in chain)
        return own and own in (chain[:len(own)], (*chain, "Calls.Step3"))

    stacks.assert_most(lambda stack: TRUNCATED not in stack, 0.99, at_least=5000)
    stacks.where(lambda stack: TRUNCATED not in stack).assert_all(is_right)
    assert stacks.holding(".NET stub_[j]")


def test_by_frame_pointers(hostprof, prepare):
    """A method that was replaced on the stack has its earlier self in place of its caller."""
    workload = prepare(*command(10, "Chain", ENDLESS_MS, "short"))

    _, stacks = at_work(hostprof, workload, "--unwind", "fp", cpu_s=0.5)

    chain = ("Shop.Till.Serve", "Shop.Cart.Weigh", *LIGHT)
    stacks.holding(LIGHT[0] + SUFFIX).assert_most(
        lambda stack: methods(stack) == chain and has_run(stack, (UNKNOWN, chain[0] + SUFFIX)),
        0.98, at_least=50)


@every_version
def test_self_contained_in_a_container(hostprof, prepare, containers, tmp_path, version):
    program = dotnet.publish(version, "Chain", tmp_path / "app")
    tmp_path.chmod(0o755)
    container = containers.create(program, ENDLESS_MS, uid=8888, read_only=True,
                                  host_folders=[*HOST_PROGRAMS, program.parent],
                                  environment=[*dotnet.SETTINGS, "DOTNET_EnableDiagnostics=0"])
    workload = prepare(*container.command)

    recording, stacks = at_work(hostprof, workload, pid=container.pid)

    assert_known_chain(recording, stacks, container.pid, version)


def test_published_as_one_file(hostprof, prepare, tmp_path):
    program = dotnet.publish(dotnet.SDK, "Chain", tmp_path / "app", as_one_file=True)
    workload = prepare("env", *dotnet.SETTINGS, program, ENDLESS_MS)

    assert_known_chain(*at_work(hostprof, workload), workload.pid, dotnet.SDK)


def test_files_deleted_by_a_deployment(hostprof, prepare, tmp_path):
    program = dotnet.publish(10, "Chain", tmp_path / "app")
    workload = prepare("env", *dotnet.SETTINGS, program, ENDLESS_MS).release()
    let_work(workload.pid, 1)
    shutil.rmtree(program.parent)

    assert_known_chain(*at_work(hostprof, workload), workload.pid, 10)


@every_version
@pytest.mark.parametrize("kind", ["assemblies", "emitted", "methods"])
def test_no_wrong_name_under_churn(hostprof, prepare, version, kind):
    stacks = hostprof.follow(prepare(*command(version, "Churn", kind, 1000))).stacks

    def numbers(stack):
        return re.findall(r"(?:outer|inner)_(\d+)", " ".join(methods(stack)))

    def is_right(stack):
        """What is not [unknown] is of the round that Spin tells, and no caller is missing."""
        frames = user_frames(stack)
        at = frames.index("Churn.Burn" + SUFFIX)
        [digit] = re.findall(r"Churn\.Spin_(\d)", frames[at - 1]) or [r"\d"]
        callers = (r"Churn\.Spin_", rf"inner_\d+{digit}_", rf"outer_\d+{digit}_", r"Churn\.Run_",
                   r"Churn\.Main_")
        return len(set(numbers(stack))) <= 1 and all(
            frame in (UNKNOWN, TRUNCATED) or re.search(caller, frame)
            for frame, caller in zip(reversed(frames[:at]), callers))

    spinning = stacks.where(lambda stack: "Churn.Burn" in methods(stack))
    spinning.assert_all(is_right, at_least=500)
    print(f"{spinning.share(spinning.where(numbers)):.0%} are named")
    # A dynamic method that lives for a millisecond is never named.
    if kind != "methods":
        assert len({numbers(stack)[0] for stack in spinning.where(numbers)}) > 100


@every_version
@pytest.mark.parametrize("mode", ["off-cpu", "wall"])
def test_waits(hostprof, prepare, version, mode):
    """One wait has begun before hostprof, and the naps begin later."""
    workload = prepare(*command(version, "Waits"))

    def switches():
        status = open(f"/proc/{workload.pid}/status").read()
        return int(re.search(r"^voluntary_ctxt_switches:\s*(\d+)", status, re.M)[1])

    wait_until(lambda: open(f"/proc/{workload.pid}/syscall").read().startswith("0 "), "it reads")
    run = hostprof.start("-p", workload.pid, "--mode", mode)
    time.sleep(0.3)
    before = switches()
    workload.release()
    wait_until(lambda: switches() > before + 60, "it has napped")

    asleep = ending_in(run.stop().stacks, SLEEP)

    def is_whole(stack):
        return TRUNCATED not in stack and UNKNOWN not in stack

    asleep.where(lambda stack: has_run(methods(stack), (
        "Waits.Main", "Waits.SleepLong", "Work.AwaitRelease"))).assert_all(
            is_whole, at_least=0.2 * US_PER_S)
    asleep.where(lambda stack: has_run(methods(stack), (
        "Waits.Main", "Waits.Nap", "System.Threading.Thread.Sleep"))).assert_all(
            lambda stack: is_whole(stack) and any(map(is_kernel, stack)), at_least=0.1 * US_PER_S)


def test_formats_and_top_know_the_language(hostprof, prepare, tmp_path):
    stored, otlp, frame = tmp_path / "out.pb.gz", tmp_path / "out.otlp", HEAVY[-1]
    workload = prepare(*command(10, "Chain", ENDLESS_MS)).release()
    let_work(workload.pid, 0.3)

    hostprof.record("-p", workload.pid, "-d", "500ms", "-o", "-", "-o", stored, "-o", otlp)

    for name, text in {"collapsed": frame + SUFFIX, "table": frame, "svg": frame,
                       "html": frame}.items():
        assert text in hostprof.run("report", stored, "--format", name).stdout
    assert b"\n\6dotnet" in otlp.read_bytes()
    assert frame in hostprof.run("top", "-d", 1, "-p", workload.pid).stdout


def make_version_unknown(folder):
    with open(folder / "libcoreclr.so", "r+b") as library:
        for found in re.finditer(rb"@\(#\)Version (?=\d\d)", library.read()):
            library.seek(found.end())
            library.write(b"77")


def test_unknown_version_gets_native_frames_and_one_warning(hostprof, prepare, tmp_path):
    program = dotnet.publish(10, "Chain", tmp_path / "app")
    make_version_unknown(program.parent)
    workloads = [prepare("env", *dotnet.SETTINGS, program, 300) for _ in range(2)]

    recording = hostprof.watch(workloads)

    [warning] = recording.warnings
    assert re.search(r"\.NET 77\.0\.\d+ .* gets only native frames.*PerfMapEnabled", warning)
    assert recording.stacks.holding("bsearch").total() > 300
    assert not recording.stacks.where(methods)


def plain_name(frame):
    """Type and method. A perf map has "void [Shop] Shop.Cart`1+Line[int]::Total(int)[Tier1]"."""
    if frame.endswith(SUFFIX):
        return ".".join(re.split(r"(?<!\.)\.", frame.removesuffix(SUFFIX))[-2:])
    while (shorter := re.sub(r"\[[^][]*\]|`\d+", "", frame)) != frame:
        frame = shorter
    frame = re.sub(r"\+<(.+)>d__\d+::MoveNext", r"::\1", frame)
    if dynamic := re.search(r"dynamicClass::([^(]+)\(", frame):  # Such a method has no type.
        return plain_name(dynamic[1] + SUFFIX)
    found = re.search(r"([^.+ ]+)::([^(]+)\(", frame)
    return found and f"{found[1]}.{found[2]}"


def innermost_methods(stacks, suffix):
    counts = Counter()
    for stack, count in stacks.items():
        leaf = user_frames(stack)[-1]
        if leaf.endswith(suffix) and "stub" not in leaf.lower():
            counts[plain_name(leaf)] += count
    return counts


def powershell(folder, *settings):
    """It has that folder as /tmp, and the copy of its runtime that is there."""
    home = conda.environment("powershell") / "powershell"
    shutil.copy(home / "libcoreclr.so", folder)
    shutil.copy(SOURCES / "dotnet/orders.ps1", folder)
    mounts = with_private_mounts(f"mount --bind {folder} /tmp; "
                                 f"mount --bind /tmp/libcoreclr.so {home}/libcoreclr.so")
    return [*mounts, "env", *dotnet.SETTINGS, "HOME=/tmp", *settings, home / "pwsh", "-NoProfile",
            "-NonInteractive", "-File", "/tmp/orders.ps1"]


def test_powershell(hostprof, prepare, tmp_path):
    recording, _ = at_work(hostprof, prepare(*powershell(tmp_path)), cpu_s=3)

    recording.stacks.assert_most(lambda stack: TRUNCATED not in stack, 0.98, at_least=2000)
    recording.stacks.assert_most(lambda stack: UNKNOWN not in stack, 0.95, at_least=2000)
    assert not recording.warnings


def test_powershell_agrees_with_its_perf_map(hostprof, prepare, tmp_path):
    """The second recording has only the map to go by. That lacks precompiled code, and the
    settings also keep the code from changing between the two."""
    workload = prepare(*powershell(tmp_path, "DOTNET_PerfMapEnabled=3", "DOTNET_ReadyToRun=0",
                                   "DOTNET_TieredCompilation=0"))
    let_work(workload.release().pid, 2)

    ours = innermost_methods(at_work(hostprof, workload, "-F", 1999, cpu_s=3)[0].stacks, SUFFIX)
    make_version_unknown(tmp_path)
    theirs = innermost_methods(at_work(hostprof, workload, "-F", 1999, cpu_s=3)[0].stacks, "_[j]")

    print(ours.most_common(12), theirs.most_common(12), sep="\n")
    assert min(ours.total(), theirs.total()) > 1000
    for name, _ in ours.most_common(10) + theirs.most_common(10):
        share, expected = ours[name] / ours.total(), theirs[name] / theirs.total()
        assert share and expected and share == pytest.approx(expected, abs=0.02), name
