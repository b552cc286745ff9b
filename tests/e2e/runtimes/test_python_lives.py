"""Python processes and code objects that come and go, and py-spy as a second opinion."""

import re
import subprocess
from collections import Counter

import pytest

from harness import conda
from harness.languages.python import (every_python, frame, functions, interpreter, is_whole,
                                      python_command, python_frames, running, shows_eval_loop)
from harness.processes import let_work
from harness.stacks import user_frames
from harness.waiting import PATIENCE_S

# A prime, so that no pattern in the reuse of memory can follow it.
PERIOD = 31
HOT_FUNCTIONS = ("add_up", "encode", "search", "draw")


@every_python
def test_prefork_server_under_load(hostprof, prepare, children, python):
    """A worker never leaves serve_forever, so each of its samples is within Python code."""
    server = prepare(*python_command("prefork", python=python))
    run = hostprof.start("-p", server.pid, "--group-by", "pid")
    port, *workers = map(int, server.release().process.stdout.readline().split())
    children.start(["wrk", "-t1", "-c4", "-d10m", f"http://127.0.0.1:{port}/"],
                   stdout=subprocess.DEVNULL)
    for worker in workers:
        let_work(worker, 0.1)

    stacks = run.stop().stacks

    def has_all_frames(stack):
        names = tuple(name.rpartition(".")[2] for name in functions(stack))
        return (is_whole(stack) and not shows_eval_loop(user_frames(stack)[:-1])
                and names[:3] == ("<module>", "fork_worker", "serve_forever"))

    def of_workers(*pids):
        return stacks.where(lambda stack: int(re.findall(r"\d+", stack[0])[-1]) in pids)

    of_workers(*workers).assert_most(has_all_frames, share=0.99, at_least=800)
    # An eval loop that is being entered or left has no Python frame, and stays as the leaf.
    of_workers(*workers).assert_most(lambda stack: not shows_eval_loop(stack), 0.95, at_least=800)
    for worker in workers:
        running(of_workers(worker), "rank").assert_all(
            lambda stack: frame("application", "prefork.py") in stack, at_least=5)


@every_python
def test_scripts_that_live_200_ms(hostprof, python):
    """hostprof has never seen the interpreter when the first one starts."""
    run = hostprof.start()
    for _ in range(5):
        subprocess.run(list(map(str, python_command("brief", 200, python=python))), check=True)
    stacks = run.stop().stacks.under(interpreter(python).name).with_user_stack()

    # Native frames tell which samples are in the script: not the interpreter's start, nor parsing.
    in_script = stacks.holding("Py_RunMain").holding("PyEval_EvalCode")
    in_script.assert_most(
        lambda stack: is_whole(stack) and python_frames(stack)[0] == frame("<module>", "brief.py"),
        share=0.9, at_least=500)


@every_python
def test_freed_code_lends_its_name_to_no_other(hostprof, prepare, python):
    stacks = hostprof.follow(prepare(*python_command("churn", 1000, PERIOD, python=python))).stacks

    def has_the_right_name(stack):
        job = re.fullmatch(r"job_(\d+) \(job_\1\.py\)_\[p\]", python_frames(stack)[-1])
        depth = functions(stack).count("descend")
        return job and functions(stack)[-2] == "descend" and int(job[1]) % PERIOD + 1 == depth

    in_jobs = running(stacks, "descend").where(lambda stack: functions(stack)[-1] != "descend")
    named = in_jobs.where(is_whole)
    named.assert_all(has_the_right_name, at_least=300)
    assert in_jobs.share(named) >= 0.9, in_jobs
    assert len({functions(stack)[-1] for stack in named}) >= 100


@pytest.mark.slow
def test_shares_agree_with_py_spy(hostprof, prepare, children, tmp_path):
    """Both watch the same process at once. py-spy goes by the clock on the wall, so it is kept from
    stopping the process."""
    py_spy = conda.environment("py-spy") / "bin/py-spy"
    workload = prepare(*python_command("mix", 8000))
    peer = children.start([py_spy, "record", "--pid", workload.pid, "--rate", 499, "--nonblocking",
                           "--format", "raw", "--output", tmp_path / "py-spy.folded"],
                          stdout=subprocess.DEVNULL)

    stacks = hostprof.follow(workload).stacks
    peer.wait(PATIENCE_S)

    ours = Counter({name: running(stacks, name).total() for name in HOT_FUNCTIONS})
    theirs = Counter()
    for line in (tmp_path / "py-spy.folded").read_text().splitlines():
        theirs.update({name: int(line.split()[-1]) for name in HOT_FUNCTIONS
                       if f";{name} (mix.py" in line})
    assert theirs.total() >= 1000 and ours.total() >= 0.95 * stacks.total()
    for name in HOT_FUNCTIONS:
        our_share, their_share = ours[name] / ours.total(), theirs[name] / theirs.total()
        print(f"{name}: {our_share:.1%}, and {their_share:.1%} by py-spy")
        assert abs(our_share - their_share) <= 0.05
