"""The Debian package and its unit, from the installation to the purge."""

import pytest

from harness import packages
from harness.sandboxes.systemd import KERNELS, System
from harness.stacks import Stacks
from harness.workloads import twin

HOUR_MS = 3_600_000
PROFILES = "/var/lib/hostprof/profiles"
REPORT = f"hostprof report {PROFILES} --unit shop.service --format collapsed"
MAIN_PID = "systemctl show --value --property=MainPID hostprof"


@pytest.mark.slow
@pytest.mark.parametrize("suite", KERNELS)
def test_the_life_of_the_package(boot, tmp_path, suite):
    [deb] = packages.make(tmp_path / "packages", "deb").iterdir()
    system = System(boot, suite, tmp_path)
    system.copy(deb, "/root/hostprof.deb")
    system.copy(twin("carts", "-static"), "/opt/shop")

    system.sh("dpkg --install /root/hostprof.deb")
    assert system.run("systemctl is-enabled hostprof; true").stdout == "disabled\n"
    assert system.sh(MAIN_PID) == "0\n"

    system.sh(f"""
        systemd-run --unit=shop -p DynamicUser=yes -p CPUQuota=50% /opt/shop {HOUR_MS}
        printf '%s\\n' HOSTPROF_INTERVAL=3s HOSTPROF_MAX_CPU=100 >/etc/default/hostprof
        systemctl enable --now hostprof""")
    system.wait_until(f"{REPORT} | grep -q 'carts;.*_\\[k\\]'")
    assert Stacks.parse(system.sh(REPORT)).holding("main", "outer", "carts")
    assert "warning" not in system.sh("journalctl --unit=hostprof")

    before = system.sh(MAIN_PID)
    system.sh("dpkg --install /root/hostprof.deb")
    assert system.sh(MAIN_PID) not in (before, "0\n")

    system.sh("dpkg --purge hostprof")
    assert system.sh(MAIN_PID) == "0\n"
    assert system.sh("find /etc/systemd /usr -name '*hostprof*'") == ""
    assert system.sh(f"ls {PROFILES}")
