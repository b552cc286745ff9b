"""Runs hostprof, and checks on every recording what must always hold."""

import json
import os
import re
import signal
from dataclasses import dataclass

from harness.paths import HOSTPROF
from harness.stacks import TRUNCATED, UNKNOWN, Stacks
from harness.times import (IO_WAIT, RUNNABLE, SLEEP, THROTTLED, US_PER_S, WAITS, ending_in, on_cpu,
                           waiter_half)
from harness.waiting import PATIENCE_S, wait_until

# Unless a test says otherwise: an event that counts time, and enough samples from a short run.
RATE_HZ = 999
EVENT_OPTIONS = ("-e", "--event")
RATE_OPTIONS = ("-F", "--frequency", "-c", "--period")

UNNAMED = re.compile(r"\+0x[0-9a-f]+$")


@dataclass(repr=False)
class Outcome:
    status: int
    stdout: str
    log: str

    def lines(self, holding=""):
        return [line for line in self.log.splitlines() if holding in line]

    @property
    def errors(self):
        return self.lines("hostprof: error: ")

    @property
    def warnings(self):
        """But for the one about the PID namespace, which the tests themselves cause."""
        return [line for line in self.lines("hostprof: warning: ") if "PID namespace" not in line]

    def assert_refused(self, status, *patterns):
        """It ended before sampling, with an error that matches all the patterns."""
        assert self.status == status, self.log
        assert self.errors and not self.lines("hostprof: sampling") and not self.stdout, self.log
        for pattern in patterns:
            assert re.search(pattern, self.log), self.log


@dataclass(repr=False)
class Recording(Outcome):
    stacks: Stacks
    summary: dict

    @property
    def account(self):
        return self.summary["samples"]

    def process(self, pid):
        """Its entry in the summary; of a process that exec'd, the one with the most samples."""
        entries = [entry for entry in self.summary["processes"] if entry["pid"] == pid]
        assert entries, self.summary["processes"]
        return max(entries, key=lambda entry: entry["samples"])

    def check_account(self):
        account = self.account
        assert account["taken"] == account["written"] + sum(account["lost"].values()), account
        if self.summary["mode"] == "heap":
            assert self.stacks.total() == self.summary["heap"]["inuse_bytes"]
            assert account["complete"] == account["written"] - sum(account["truncated"].values())
        elif self.has_weights():
            self.check_weighed_calls()
        elif self.summary["mode"] == "cpu":
            self.check_samples()
        else:
            self.check_time()

    def has_weights(self):
        calls = self.summary["calls"]
        return calls and (calls["thinned_samples"] or self.summary["period"] > 1)

    def check_weighed_calls(self):
        """The stacks count calls, and the account still counts samples."""
        account = self.account
        assert self.stacks.total() == self.summary["calls"]["total"] >= account["written"]
        assert account["complete"] == account["written"] - sum(account["truncated"].values())

    def check_time(self):
        """The stacks count microseconds, and the account still counts samples."""
        account, stacks, time = self.account, self.stacks, self.summary["time"]
        truncated = sum(account["truncated"].values())
        assert account["complete"] == account["written"] - truncated, account
        assert truncated or not stacks.holding(TRUNCATED), account
        stacks.assert_all(lambda stack: not set(WAITS) & set(waiter_half(stack)[:-1]),
                          at_least=0)
        for key, part in (("on_cpu_s", on_cpu(stacks)), ("sleep_s", ending_in(stacks, SLEEP)),
                          ("io_wait_s", ending_in(stacks, IO_WAIT)),
                          ("runnable_s", ending_in(stacks, RUNNABLE)),
                          ("over_quota_s", ending_in(stacks, THROTTLED))):
            assert abs((time[key] or 0) - part.total() / US_PER_S) <= 0.001, (key, time, part)

    def check_samples(self):
        account, stacks = self.account, self.stacks
        assert self.summary["time"] is None and not ending_in(stacks, *WAITS)
        assert stacks.total() == account["written"]
        truncated = stacks.holding(TRUNCATED).total()
        assert sum(account["truncated"].values()) == truncated, account
        assert account["complete"] == account["written"] - truncated, account
        unnamed = stacks.where(lambda stack: UNKNOWN in stack or any(map(UNNAMED.search, stack)))
        assert account["named"] <= account["written"] - unnamed.total(), account


class Run:
    """One hostprof process. Its output goes to files, so that it never waits for the test."""

    def __init__(self, children, folder, command, **popen_options):
        self.folder = folder
        with open(folder / "stdout", "wb") as stdout, open(folder / "stderr", "wb") as stderr:
            self.process = children.start(
                command, **{"stdout": stdout, "stderr": stderr, "cwd": folder, **popen_options})
        self.pid = self.process.pid

    def read(self, name):
        return (self.folder / name).read_bytes().decode()

    def wait_for_log(self, text):
        wait_until(lambda: self.process.poll() is not None or text in self.read("stderr"),
                   f"hostprof logs {text!r}")
        assert text in self.read("stderr")
        return self

    def outcome(self):
        status = self.process.wait(PATIENCE_S)
        print(self.read("stderr")[-4000:])  # pytest shows it if the test fails
        return Outcome(status, self.read("stdout"), self.read("stderr"))

    def finish(self, status=0, profile="stdout"):
        outcome = self.outcome()
        assert outcome.status == status, outcome.log
        recording = Recording(**vars(outcome), stacks=Stacks.parse(self.read(profile)),
                              summary=json.loads(self.read("summary.json")))
        recording.check_account()
        return recording

    def stop(self, signal_number=signal.SIGINT, **expected):
        self.process.send_signal(signal_number)
        return self.finish(**expected)


class Hostprof:
    rate_hz = RATE_HZ

    def __init__(self, children, folder):
        self.children = children
        self.folder = folder
        self.runs = 0

    def launch(self, *arguments, prefix=(), program=HOSTPROF, **popen_options):
        """With just these arguments, in a folder of its own. prefix is a command that wraps it."""
        self.runs += 1
        folder = self.folder / f"run-{self.runs}"
        folder.mkdir()
        popen_options["env"] = {
            **{name: value for name, value in os.environ.items() if not name.startswith("SUDO_")},
            **popen_options.get("env", {})}
        return Run(self.children, folder, [*prefix, program, *arguments], **popen_options)

    def run(self, *arguments, **options):
        return self.launch(*arguments, **options).outcome()

    def launch_recording(self, *arguments, **options):
        """With a summary, and the tests' defaults."""
        own = arguments[:arguments.index("--")] if "--" in arguments else arguments
        settings = ((EVENT_OPTIONS, "cpu-clock"), (RATE_OPTIONS, self.rate_hz))
        counts_calls = any(option in EVENT_OPTIONS and ":" in str(value)
                           for option, value in zip(own, own[1:]))
        has_no_timer = counts_calls or {"off-cpu", "heap"} & set(own)
        defaults = [word for names, value in (() if has_no_timer else settings)
                    if not set(names) & set(own) for word in (names[0], value)]
        return self.launch("--summary", "summary.json", *defaults, *arguments, **options)

    def start(self, *arguments, **options):
        """Returns once samples are being taken."""
        return self.launch_recording(*arguments, **options).wait_for_log("hostprof: sampling")

    def record(self, *arguments, status=0, **options):
        """For a run that ends by itself."""
        return self.launch_recording(*arguments, **options).finish(status)

    def follow(self, workload, *arguments, **options):
        """Records a waiting workload with -p, from its release to its end."""
        run = self.start("-p", workload.pid, *arguments, **options)
        workload.release()
        return run.finish()

    def watch(self, workloads, *arguments, **options):
        """Records the whole namespace while the waiting workloads do their work."""
        run = self.start(*arguments, **options)
        for workload in workloads:
            workload.release()
        for workload in workloads:
            workload.wait()
        return run.stop()
