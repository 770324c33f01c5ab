import pytest

from benchmarks.rig import Rig


@pytest.fixture
def ros():
    with Rig() as rig:
        yield rig


@pytest.fixture(scope="module")
def module_ros():
    """One rig for a whole file, so that its tests can share nodes that are slow to start."""
    with Rig() as rig:
        yield rig


@pytest.fixture(scope="session", autouse=True)
def _warm_cache(canonicalizer):
    """Downloads and compiles the models, so that no node does so against a test's time-out."""
