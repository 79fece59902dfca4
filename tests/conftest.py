"""Keeps the tests away from the developer's own cluster and AWS account, and repeatable."""

import gc
import os
import re
import signal
import sys

import pytest
from hypothesis import HealthCheck, settings
from xdist.scheduler import LoadFileScheduling

from tests.history.past import all_series
from tests.support.control_plane import ControlPlane
from tests.support.data import DATA
from tests.support.prometheus import running_prometheus, write_series

NOWHERE = str(DATA / "no-such-file")

# Set on import, so that module-level code and child processes see it too.
for name in [name for name in os.environ if name.startswith(("AWS_", "KUBERNETES_"))]:
    del os.environ[name]
os.environ.update(
    AWS_ACCESS_KEY_ID="testing",
    AWS_SECRET_ACCESS_KEY="testing",
    AWS_DEFAULT_REGION="us-east-1",
    AWS_EC2_METADATA_DISABLED="true",
    AWS_CONFIG_FILE=NOWHERE,
    AWS_SHARED_CREDENTIALS_FILE=NOWHERE,
    KUBECONFIG=NOWHERE,
    SAM_CLI_TELEMETRY="0",
    # Each worker has one core.
    OPENBLAS_NUM_THREADS="1",
    GOMAXPROCS="1",
)

# Many container images forbid bytecode, and then each child process compiles the package again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False

# Under nohup or in the background, child processes would ignore the signals that tests send them.
# They inherit an ignored signal, but not a handler.
for number in (signal.SIGHUP, signal.SIGINT):
    if signal.getsignal(number) == signal.SIG_IGN:
        signal.signal(number, lambda *_: None)

settings.register_profile(
    "repeatable", derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("repeatable")


# Tests that use these start servers, a browser or a build. `make test-quick` leaves them out.
SLOW_FIXTURES = {"moto", "tofu", "worker_plane", "shared_stack", "built", "prometheus", "browser"}
# It leaves out these too, which are long searches and comparisons.
SLOW_FILES = {"test_search.py", "test_large_pools.py", "test_against_reference.py"}
# Files that one worker runs together, so that what they share is made once.
TOGETHER = {
    "the stack": r"tests/aws/(?!test_end_to_end)",
    "the samples' plans": r"tests/(planning/test_search|replay/|kube/test_snapshots)",
}


@pytest.fixture(scope="session")
def worker_plane():
    """Each worker starts one control plane, so two workers run at most two."""
    with ControlPlane() as plane:
        yield plane


@pytest.fixture(scope="session")
def prometheus(tmp_path_factory):
    """The URL of this worker's Prometheus, which holds tests/history/past.py."""
    with running_prometheus(tmp_path_factory.mktemp("prometheus")) as url:
        write_series(url, all_series())
        yield url


@pytest.fixture(scope="module")
def module_plane(worker_plane):
    """An API server that is empty when a file's tests begin."""
    yield worker_plane
    worker_plane.reset()


@pytest.fixture
def plane(module_plane):
    """An empty API server, with no scheduler or controller until `run`."""
    module_plane.reset()
    return module_plane


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "module_plane" in item.fixturenames:
            item.add_marker(pytest.mark.control_plane)
        if SLOW_FIXTURES.intersection(item.fixturenames) or item.path.name in SLOW_FILES:
            item.add_marker(pytest.mark.slow)
    # The slow files go first, so that the workers finish together on the short ones.
    slow = {item.path for item in items if item.get_closest_marker("slow")}
    items.sort(key=lambda item: item.path not in slow)


def pytest_xdist_make_scheduler(config, log):
    class Scheduling(LoadFileScheduling):
        def _split_scope(self, nodeid):
            shared = (name for name, files in TOGETHER.items() if re.match(files, nodeid))
            return next(shared, super()._split_scope(nodeid))

    return Scheduling(config, log)


def pytest_collection_finish():
    """Spare the collector the modules and the tests, which stay for the whole run."""
    gc.freeze()
    gc.set_threshold(50_000)
