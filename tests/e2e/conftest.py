"""The fixtures of the end-to-end tests."""

import os
from contextlib import ExitStack, closing

import pytest

from harness import host
from harness.browser import Chromium, Firefox
from harness.hostprof import Hostprof
from harness.page import write_page
from harness.processes import Children
from harness.sandboxes.cgroups import Cgroups
from harness.sandboxes.containers import Containers
from harness.sandboxes.guests import Guest, SharedGuests
from harness.sandboxes.mounts import Mounts
from harness.sandboxes.podman import Podman
from harness.workloads import ENDLESS_MS, Workload, build

OBSTACLE = host.obstacle_to_profiling()

# No test may write to the default spool, in this machine's /var/lib.
os.environ["HOSTPROF_SPOOL_DIR"] = "none"

# The terminals that tests make are capable ones, whichever the tests are run from.
os.environ["TERM"] = "xterm"

# No test may reach a public debuginfod server, nor get names that depend on one.
for variable in [name for name in os.environ if name.startswith("DEBUGINFOD_")]:
    del os.environ[variable]


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        boots_guest = {"boot", "own_guest", "shared_guest"} & set(item.fixturenames)
        if boots_guest or item.path.parent.name == "formats":
            item.add_marker("aside")


@pytest.fixture
def cgroups():
    made = Cgroups()
    yield made
    made.remove_all()


@pytest.fixture
def children(cgroups):
    """Asks for cgroups so that they are removed last, when their processes have ended."""
    started = Children()
    yield started
    started.end_all()


@pytest.fixture
def hostprof(children, tmp_path):
    """The only way to run hostprof: it is refused where it could see other people's processes."""
    if OBSTACLE:
        host.lacks(OBSTACLE)
    return Hostprof(children, tmp_path)


@pytest.fixture
def mounts(tmp_path):
    if OBSTACLE:
        host.lacks(OBSTACLE)
    made = Mounts(tmp_path)
    yield made
    made.detach_all()


@pytest.fixture
def containers(mounts, children, tmp_path):
    """Asks for children so that runc still runs, and reaps, when its container is ended."""
    made = Containers(mounts, tmp_path)
    yield made
    made.remove_all()


@pytest.fixture
def podman(mounts, containers, tmp_path):
    """Its cgroups go under that of containers, and are removed with it."""
    engine = Podman(mounts, tmp_path, containers.top_cgroup)
    yield engine
    engine.remove_containers()


@pytest.fixture
def prepare(children):
    """prepare(PROGRAM, ARGUMENT...) gives a Workload."""
    return lambda *command: Workload(children, command)


@pytest.fixture
def busy(prepare):
    """A process that spins in main > outer > inner for the whole test."""
    return prepare(build("spin"), ENDLESS_MS).release()


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    with closing(Chromium(tmp_path_factory.mktemp("browser"))) as started:
        yield started


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    with closing(Firefox(tmp_path_factory.mktemp("browser"))) as started:
        yield started


@pytest.fixture(params=["chromium", pytest.param("firefox", marks=pytest.mark.slow)])
def browser(request):
    started = request.getfixturevalue(request.param)
    yield started
    assert started.console() == []


@pytest.fixture
def show(browser, tmp_path):
    """show(STACKS) opens their page, and show(BEFORE, AFTER) that of their diff."""
    def open_page(*profiles, options=(), fragment="", width=None):
        url = write_page(tmp_path, profiles, options).as_uri() + fragment
        if width:
            browser.open_narrow(url, width)
        else:
            browser.open(url)
    return open_page


@pytest.fixture
def two_cpus():
    cpus = sorted(os.sched_getaffinity(0))
    if len(cpus) < 2:
        pytest.skip("needs two CPUs")
    return cpus[:2]


@pytest.fixture
def boot():
    """boot("6.1-amd64", OPTION=...) gives a Guest that the test may spoil."""
    with ExitStack() as booted:
        yield lambda kernel, **options: booted.enter_context(closing(Guest(kernel, **options)))


@pytest.fixture(scope="session")
def guests_of_the_run():
    with closing(SharedGuests()) as guests:
        yield guests


@pytest.fixture(scope="module")
def shared_guest(guests_of_the_run):
    """Like boot, but all who ask for the same get one Guest. It is restored after each file."""
    yield guests_of_the_run.get
    guests_of_the_run.restore_used()
