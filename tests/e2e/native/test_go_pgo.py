"""Go's compiler optimizes by our profiles, as its own diagnostics tell."""

import re

import pytest

from harness import conda
from harness.languages.go import STRIPPED, build_go
from harness.stacks import Stacks
from harness.workloads import SOURCES

pytestmark = pytest.mark.slow

SOURCE = (SOURCES / "go/guided/main.go").read_text().splitlines()


def line_of(remark):
    [number] = [i for i, line in enumerate(SOURCE, start=1) if line.endswith(f"// {remark}")]
    return number


@pytest.fixture(scope="module", params=["1.21", "1.26"])
def go(request):
    return conda.environment(f"go-nocgo={request.param}") / "bin/go"


@pytest.fixture
def program(go, tmp_path):
    return build_go(tmp_path, "guided", STRIPPED, go=go)


@pytest.fixture
def decisions(go, tmp_path, capfd):
    """What the compiler did with each remarked line, given these flags. It builds `guided` anew."""
    def build(*flags):
        capfd.readouterr()
        build_go(tmp_path, "guided", "-gcflags=-m", *flags, go=go)
        log = capfd.readouterr().err
        return {remark for remark, pattern in [("hot call", "inlining call to mix"),
                                               ("cold call", "inlining call to mix"),
                                               ("hot method", "PGO devirtualizing .*square")]
                if re.search(rf"main.go:{line_of(remark)}:\d+: {pattern}", log)}

    return build


def test_a_default_recording_guides_the_compiler(hostprof, program, decisions, tmp_path):
    first, second = tmp_path / "first.pgo", tmp_path / "second.pgo"
    assert hostprof.run("-o", first, "--", program).status == 0

    assert decisions() == set()
    assert decisions(f"-pgo={first}") == {"hot call", "hot method"}
    # The hot calls are inlined now, and must be found all the same.
    assert hostprof.run("-o", second, "--", program).status == 0
    assert decisions(f"-pgo={second}") == {"hot call", "hot method"}


def test_the_folder_of_a_default_agent_does(hostprof, prepare, program, decisions, tmp_path):
    workloads = [prepare(program) for _ in range(3)]
    folder, merged = tmp_path / "profiles", tmp_path / "merged.pgo"
    run = hostprof.launch("agent", "-p", ",".join(str(workload.pid) for workload in workloads),
                          "--interval", "500ms", "--output-dir", folder)
    run.wait_for_log("hostprof: sampling")
    for workload in workloads:
        workload.release().wait()
    run.process.terminate()
    assert run.outcome().status == 0 and len(list(folder.glob("hostprof-*"))) > 3

    assert hostprof.run("report", folder, "--app", "guided", "-o", merged).status == 0
    assert decisions(f"-pgo={merged}") == {"hot call", "hot method"}


def test_the_detail_shows_only_on_request(hostprof, program, tmp_path):
    saved, folded, again = (tmp_path / name for name in ("a.pb.gz", "a.folded", "b.pb.gz"))
    hostprof.run("-F", 999, "-o", saved, "-o", folded, "--", program)
    program.unlink()
    hostprof.run("report", saved, "-o", again)
    plain = Stacks.parse(folded.read_text())

    assert plain.holding("main.work", "main.mix").total() > 50
    assert not re.search(r"main\.step|\.go:", folded.read_text())
    assert Stacks.parse(hostprof.run("report", again).stdout) == plain
    detailed = Stacks.parse(hostprof.run("report", again, "--inlines", "--lines").stdout)
    assert (detailed.holding(f"main.step (main.go:{line_of('hot call')})_[i]").total()
            >= plain.holding("main.work", "main.mix").total())
