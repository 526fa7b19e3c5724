"""A real Ray cluster on loopback, for tests and benchmarks. It stops only the processes that it started."""

import os
import secrets
import socket
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

from operators.execution.isolation import USER_HOME_VARIABLE
from operators.execution.ray_cluster import LOCAL_ENVIRONMENT, write_quiet_home

os.environ.update(LOCAL_ENVIRONMENT)  # Ray reads these once, when it is imported.
os.environ.update(RAY_worker_niceness="0")  # Or anything else on a busy machine starves the workers.


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class RayCluster:
    def __init__(self, home):
        from ray.cluster_utils import Cluster

        self._home = home
        self._cluster = Cluster()
        self.dashboard = None

    @property
    def address(self):
        return self._cluster.address

    def add_node(self, store_megabytes=300, **resources):
        with mock.patch.dict(os.environ, {"HOME": self._home, USER_HOME_VARIABLE: str(Path.home())}):
            return self._cluster.add_node(object_store_memory=store_megabytes * 2**20, **resources)

    def kill_node(self, node):
        self._cluster.remove_node(node, allow_graceful=False)

    def remove_node(self, node):
        """Returns once Ray knows, or the next job would plan for a node that is gone."""
        self._cluster.remove_node(node, allow_graceful=True)
        deadline = time.monotonic() + 120
        while any(each["Alive"] and each["NodeID"] == node.node_id for each in self._nodes()):
            assert time.monotonic() < deadline
            time.sleep(0.2)

    def _nodes(self):
        return self._cluster.global_state.node_table()

    def shutdown(self):
        self._cluster.shutdown()


@contextmanager
def ray_cluster(*, cpus=2, dashboard=False, store_megabytes=300):
    """While it runs, RAY_ADDRESS names it, so commands started from this process join it."""
    # Short, since socket paths are limited; private, since Ray advertises a cluster to whoever shares the folder.
    with tempfile.TemporaryDirectory(prefix="ray", dir="/tmp", ignore_cleanup_errors=True) as folder:
        write_quiet_home(Path(folder))
        private = {"RAY_TMPDIR": folder, "RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(32)}
        with mock.patch.dict(os.environ, private):
            cluster = RayCluster(folder)
            try:
                ports = {"dashboard_port": free_port(), "dashboard_agent_listen_port": free_port()} if dashboard else {}
                cluster.add_node(
                    store_megabytes, num_cpus=cpus, include_dashboard=dashboard, dashboard_host="127.0.0.1", **ports
                )
                cluster.dashboard = f"http://127.0.0.1:{ports['dashboard_port']}" if dashboard else None
                os.environ["RAY_ADDRESS"] = cluster.address
                yield cluster
            finally:
                cluster.shutdown()
