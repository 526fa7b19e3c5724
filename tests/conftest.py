import os
import uuid

import pytest
from hypothesis import settings

from operators.execution.executor import open_executor
from tests.support.ray_cluster import ray_cluster
from tests.support.s3_server import BUCKET, S3Server

settings.register_profile("seeded", derandomize=True, max_examples=50, deadline=None, database=None)
settings.load_profile("seeded")

# No test may reach a developer's own cluster, bucket or output.
for name in [name for name in os.environ if name.startswith("AWS_") and name != "AWS_CA_BUNDLE"]:
    del os.environ[name]
for name in ("MMSI_CORPUS", "MMSI_OUTPUT", "MMSI_PROFILE", "MMSI_EXECUTOR"):
    os.environ.pop(name, None)
_S3 = S3Server()
os.environ.update(_S3.environment, RAY_ADDRESS="local", HF_HUB_DISABLE_TELEMETRY="1")
# Several lanes of tests share the cores, so a thread with nothing to do should sleep, not spin.
os.environ.update(OMP_WAIT_POLICY="PASSIVE", OPENBLAS_NUM_THREADS="1")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if {"ray_head", "s3_server", "local"} & set(item.fixturenames):
            item.add_marker(pytest.mark.slow)
        # The tests that share the one Ray cluster stay in one process. The others go by file, to whichever is free.
        item.add_marker(pytest.mark.xdist_group("ray" if "ray_head" in item.fixturenames else item.path.stem))


@pytest.fixture(scope="session")
def ray_head():
    with ray_cluster(dashboard=True) as head:
        yield head


@pytest.fixture(scope="session")
def cluster(ray_head):
    """An executor on the one Ray cluster that all tests share."""
    with open_executor("ray") as executor:
        executor.cluster.connect()
        yield executor


@pytest.fixture(scope="session")
def local():
    with open_executor("local") as executor:
        yield executor


@pytest.fixture(scope="session")
def s3_server(tmp_path_factory):
    if not S3Server.program:
        pytest.skip("SeaweedFS's `weed` is not on PATH")
    _S3.folder = tmp_path_factory.mktemp("seaweedfs")
    try:
        _S3.start(_S3.folder)
        yield _S3
    finally:
        _S3.kill()


@pytest.fixture
def bucket(s3_server):
    """An empty prefix on a real S3 server."""
    return f"s3://{BUCKET}/{uuid.uuid4().hex[:8]}"
