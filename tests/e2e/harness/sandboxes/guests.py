"""Emulated machines, in which a test uses hostprof and workloads as it does outside."""

import itertools
import shlex
from pathlib import Path

from guests.kernels import Kernel
from guests.machine import Machine, Options
from guests.packages import Unavailable
from guests.programs import COMPILERS, hostprof_for

from harness.host import lacks
from harness.hostprof import Hostprof, Outcome, Run
from harness.paths import BUILD
from harness.workloads import build

MATRIX = [f"{version}-{architecture}"
          for architecture in ("amd64", "arm64") for version in ("5.10", "6.1", "6.12")]

# An emulated CPU can spend all its time on the samples of a higher rate.
RATE_HZ = 199

# A prefix for hostprof among many workloads. On a busy machine a guest gets less done between two
# samples, and an equal share of its CPUs is then too little to keep up.
FIRST_IN_LINE = ("sh", "-ec", 'renice -n -20 -p $$; exec "$@"', "sh")

SYSCTLS = ("kptr_restrict", "perf_event_paranoid", "perf_event_max_sample_rate")
# The sample rate can be set only while the kernel is free to change it too.
RESTORE = """
    kill -9 -1 || true
    for switch in /sys/devices/system/cpu/cpu*/online; do
        [ ! -e $switch ] || echo 1 >$switch
    done
    rm -rf /tmp/*
    sysctl -w kernel.perf_cpu_time_max_percent=99 {settings} kernel.perf_cpu_time_max_percent=0"""


class GuestProcess:
    """A background process, with the part of Popen's interface that tests use. Its folder holds
    its stdout and stderr. Its stdin ends when it is released."""

    def __init__(self, guest, command):
        self.guest = guest
        self.folder = f"/tmp/process-{next(guest.serial_numbers)}"
        self.pid = int(guest.sh(f"""
            mkdir -m 777 {self.folder}; cd {self.folder}; mkfifo gate stdin pid
            : >stdout 2>stderr
            cat gate >stdin &
            {{
                set +e
                sh -c 'echo $$ >pid; exec "$@" <stdin >stdout 2>stderr' sh {guest.words(command)}
                echo $? >status
            }} &
            cat pid"""))

    def read(self, name):
        return self.guest.machine.read(f"{self.folder}/{name}").decode()

    def wait_for_text(self, name, text):
        self.guest.wait_until(f"grep -qF {shlex.quote(text)} {self.folder}/{name} || "
                              f"[ -s {self.folder}/status ]")
        assert text in self.read(name), self.read("stderr")

    def release(self):
        self.guest.sh(f": >{self.folder}/gate")

    def send_signal(self, number):
        """As with Popen, it is no error if it has ended: its status and log then say why."""
        self.guest.run(f"kill -{int(number)} {self.pid}")

    def wait(self, _patience_s=None):
        """The status is a shell's: 128 plus the number of a signal that killed it."""
        self.guest.wait_until(f"[ -s {self.folder}/status ]")
        return int(self.read("status"))


class GuestWorkload:
    def __init__(self, guest, command):
        self.process = GuestProcess(guest, command)
        self.pid = self.process.pid
        self.process.wait_for_text("stdout", "ready")

    def release(self):
        self.process.release()
        return self

    def wait(self):
        self.process.wait()
        return self.process.read("stdout").removeprefix("ready\n")


class GuestRun(Run):
    def __init__(self, process):
        self.process = process
        self.pid = process.pid
        process.release()

    def read(self, name):
        return self.process.read(name)

    def wait_for_log(self, text):
        self.process.wait_for_text("stderr", text)
        return self


class GuestHostprof(Hostprof):
    rate_hz = RATE_HZ

    def __init__(self, guest):
        self.guest = guest

    def launch(self, *arguments, prefix=()):
        return GuestRun(GuestProcess(self.guest, [*prefix, "/t/hostprof", *arguments]))


class Guest:
    """The options are those of guests.machine.Options. A Path in a command is a file of this
    machine, and is copied in; a string is left as it is."""

    def __init__(self, kernel, **options):
        self.name = kernel
        self.kernel = Kernel.parse(kernel)
        self.architecture = self.kernel.architecture
        self.compiler = COMPILERS[self.architecture]
        self.serial_numbers = itertools.count(1)
        self.copies = {}
        program = hostprof_for(self.architecture, BUILD)
        if not program.exists():
            lacks(f"needs {program}: make ARCH={self.architecture}")
        try:
            self.machine = Machine(self.kernel, Options(**options))
        except (Unavailable, PermissionError) as error:
            lacks(str(error))
        self.machine.copy(program)
        self.hostprof = GuestHostprof(self)
        self.first_settings = self.sh(
            f"cd /proc/sys/kernel; for name in {' '.join(SYSCTLS)}; do "
            "echo -n kernel.$name=$(cat $name)' '; done")

    def restore(self):
        """Ends all processes, empties /tmp, and puts back the CPUs and the SYSCTLS."""
        self.sh(RESTORE.format(settings=self.first_settings))

    def close(self):
        self.machine.close()

    def build(self, source, *flags, name=None):
        return build(source, *flags, compiler=self.compiler, name=name)

    def copy(self, file):
        """Gives its path in the guest. Files of the same name do not replace one another."""
        if file not in self.copies:
            self.copies[file] = self.machine.copy(file, f"{next(self.serial_numbers)}/{file.name}")
        return self.copies[file]

    def words(self, command):
        return shlex.join(self.copy(word) if isinstance(word, Path) else str(word)
                          for word in command)

    def run(self, script):
        result = self.machine.run(script)
        return Outcome(result.status, result.stdout.decode(), result.stderr.decode())

    def sh(self, script):
        """Gives the stdout of a script, none of whose commands may fail."""
        outcome = self.run(f"set -e\n{script}")
        assert outcome.status == 0, f"{script}: {outcome.log}"
        return outcome.stdout

    def wait_until(self, command):
        self.sh(f"until {command}; do sleep 0.2; done")

    def prepare(self, *command):
        return GuestWorkload(self, command)

    def load_module(self, name):
        for module, content in self.kernel.modules(name).items():
            self.machine.write(f"{module}.ko", content)
            self.sh(f"[ -e /sys/module/{module} ] || insmod {module}.ko")

    def let_work(self, pid, seconds):
        ticks = f"$(sed 's/.*) //' /proc/{pid}/stat | awk '{{ print $12 + $13 }}')"
        goal = int(self.sh(f"echo {ticks}")) + round(seconds * 100)
        self.wait_until(f"[ {ticks} -ge {goal} ]")


class SharedGuests:
    """One boot for each kernel and set of options. One that has died is booted again."""

    def __init__(self):
        self.booted = {}
        self.in_use = set()

    def get(self, kernel, **options):
        key = (kernel, Options(**options))
        if key in self.booted and not self.booted[key].machine.is_alive():
            self.booted.pop(key).close()
        if key not in self.booted:
            self.booted[key] = Guest(kernel, **options)
        self.in_use.add(key)
        return self.booted[key]

    def restore_used(self):
        while self.in_use:
            guest = self.booted.get(self.in_use.pop())
            if guest and guest.machine.is_alive():
                guest.restore()

    def close(self):
        for guest in self.booted.values():
            guest.close()
