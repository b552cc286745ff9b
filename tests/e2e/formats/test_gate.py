"""diff --fail-if-grown, and the marks of noise."""

import random
import subprocess
from collections import Counter
from itertools import accumulate

import pytest

from harness.hostprof import Outcome
from harness.paths import HOSTPROF

PAIRS = 200
SAMPLES, OF_VICTIM = 30000, 2000


@pytest.fixture
def diff(tmp_path):
    def run(before, after, *options):
        for name, text in (("before", before), ("after", after)):
            (tmp_path / name).write_text(text)
        done = subprocess.run([HOSTPROF, "diff", "before", "after", *options], cwd=tmp_path,
                              capture_output=True, text=True, timeout=60)
        return Outcome(done.returncode, done.stdout, done.stderr)
    return run


class Program:
    """3,000 stacks through 1,500 functions, as often as Zipf's law has it, and a victim."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.stacks = ["app;main"]
        while len(self.stacks) < 3000:
            caller = self.random.choice(self.stacks[len(self.stacks) // 3:])
            self.stacks.append(f"{caller};f{self.random.randrange(1500)}")
        self.random.shuffle(self.stacks)
        self.weights = list(accumulate(1 / rank for rank in range(1, 3001)))

    def record(self, growth=1):
        def poisson(mean):
            return round(self.random.gauss(mean, mean ** 0.5))

        counts = Counter(self.random.choices(self.stacks, cum_weights=self.weights,
                                             k=poisson(SAMPLES - OF_VICTIM)))
        counts["app;main;victim"] = poisson(OF_VICTIM * growth)
        return "".join(f"{stack} {count}\n" for stack, count in counts.items())


@pytest.mark.slow
def test_the_gate_knows_its_noise(diff):
    program = Program(1)
    false_alarms = catches = 0

    for _ in range(PAIRS):
        before = program.record()
        false_alarms += diff(before, program.record(), "--fail-if-grown=0").status != 0
        grown = diff(before, program.record(1.2), "--fail-if-grown=10")
        catches += grown.status == 4 and "victim grew" in grown.log

    print(false_alarms, "false alarms and", catches, "catches in", PAIRS)
    assert false_alarms <= 2 and catches >= 0.95 * PAIRS


BEFORE, AFTER = "app;main;a 2000\napp;main;b 8000\n", "app;main;a 2600\napp;main;b 8050\n"


@pytest.mark.parametrize("options, status, words", [
    (["--fail-if-grown=10"], 4, "a grew from 2000 to 2600 samples (+30.0%)"),
    (["--fail-if-grown=31%"], 0, "none of 4 functions"),
    (["--fail-if-grown=29"], 0, "1 did within it"),
    (["--fail-if-grown=10", "--function=^a$", "--function=typo"], 1, "matches none"),
    (["--fail-if-grown=0", "--function=^b$"], 0, "none of 1 function"),
    (["--fail-if-grown=10", "--function=^c$"], 1, "no function"),
    (["--fail-if-grown=much"], 2, "no percentage"),
    (["--function=a"], 2, "needs --fail-if-grown"),
], ids=str)
def test_verdicts(diff, options, status, words):
    outcome = diff(BEFORE, AFTER, *options)

    assert outcome.status == status and words in outcome.log
    assert ("app;main;a 2000 2600" in outcome.stdout) == (status != 2)


def test_too_few_samples_are_called_so(diff):
    outcome = diff("app;a 10\n", "app;a 16\n", "--fail-if-grown=10", "--format=table")

    assert outcome.status == 0 and "too few samples" in outcome.warnings[0]
    assert "too few samples" in outcome.stdout


def test_a_run_that_broke_off_is_called_too_short(diff):
    assert "too few samples" in diff(BEFORE, "app;main;a 20\n", "--fail-if-grown=10").warnings[0]


def test_code_without_names_may_move(diff):
    assert diff("app;app+0x10 2000\n", "app;app+0x50 2001\n", "--fail-if-grown=10").status == 0


def test_samples_that_count_for_several_are_fewer(diff):
    def record(first):
        return "".join(f"app;f{i} {100 * (first if i == 0 else 3 + i)}\n" for i in range(30))

    assert diff(record(10), record(16), "--fail-if-grown=10").status == 0
    assert diff("app;a 500000\napp;b 250000\n", "app;a 750000\napp;b 250000\n",
                "--fail-if-grown=10").status == 0


@pytest.mark.parametrize("after, status", [(130, 0), (230, 4)])
def test_perf_s_periods_are_judged_by_their_samples(diff, after, status):
    def script(count):
        return "".join(f"app 7 10.{i:06}: 250000 cycles:\n\t 4004 work+0x4 (/bin/app)\n\n"
                       for i in range(count))

    assert diff(script(100), script(after), "--fail-if-grown=10").status == status


def test_counts_of_unknown_samples_are_not_judged(diff):
    outcome = diff("app;a;[sleep] 100\n", "app;a;[sleep] 900\n", "--fail-if-grown=10")

    assert outcome.status == 1 and "how many samples" in outcome.log


@pytest.mark.parametrize("format_name, real, noise", [
    ("table", " +30.0%  a\n", " ~+0.6%  b\n"),
    ("csv", ",2600,2000,2000,no\n", ",8050,8000,8000,yes\n"),
])
def test_noise_is_marked(diff, format_name, real, noise):
    text = diff(BEFORE, AFTER, "--format", format_name).stdout

    assert real in text and noise in text


def test_the_overview_has_noise_only_if_there_is_nothing_else(diff):
    text = diff(BEFORE, AFTER, "--format=overview").stdout

    assert "+30.0%     a\n" in text and "  b\n" not in text
    assert "+0.6%~    b\n" in diff(BEFORE, AFTER, "--format=overview", "--include=b").stdout


def test_normalize_scales_by_all_that_ran(diff):
    outcome = diff("app;a 100\napp;b 900\n", "app;a 600\napp;b 1400\n", "--normalize",
                   "--include=^a$")

    assert outcome.stdout == "app;a 200 600\n"
