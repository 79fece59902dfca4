"""Keeps the tests away from the developer's own cluster and AWS account, and repeatable."""

import os

import pytest
from hypothesis import HealthCheck, settings

from tests.support.control_plane import ControlPlane
from tests.support.data import DATA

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
)

settings.register_profile(
    "repeatable", derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("repeatable")


@pytest.fixture(scope="module")
def module_plane():
    """One control plane for a file's tests. It ends with the file, so a worker has only one."""
    with ControlPlane() as plane:
        yield plane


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
