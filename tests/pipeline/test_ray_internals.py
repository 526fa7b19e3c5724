"""Each private name of Ray's that we use is still there, and still does what we use it for."""

import inspect
import re
from pathlib import Path

import pytest

from tests.support.runs import ROOT

pytestmark = pytest.mark.slow


def test_no_other_file_uses_one():
    private = re.compile(r"\bray(\.\w+)*\._\w|from ray\S* import .*\b_\w")
    sources = [path for package in ("jobs", "operators", "mmsi") for path in (ROOT / package).rglob("*.py")]
    assert [path.name for path in sources if private.search(path.read_text())] == ["ray_internals.py"]


def test_the_log_folder_holds_rays_logs(cluster):
    from operators.execution.ray_internals import log_folder

    assert list(Path(log_folder()).glob("raylet.*"))


def test_notices_reach_us_and_not_stdout(cluster, capsys):
    from ray._private import worker

    from operators.execution.ray_internals import notices_to

    assert "print_to_stdstream(" in inspect.getsource(worker.listen_error_messages)
    shown = []
    with notices_to(shown.append):
        worker.print_to_stdstream({"lines": ["a node died"]}, ignore_prefix=False)
    assert (shown, capsys.readouterr().out) == (["a node died"], "")


def test_a_local_cluster_takes_the_loopback_address(cluster):
    from ray._private import services

    from operators.execution.ray_internals import on_loopback

    assert "ray_constants.ENABLE_RAY_CLUSTER" in inspect.getsource(services.get_node_ip_address)
    with on_loopback():
        assert services.ray_constants.ENABLE_RAY_CLUSTER is False


def test_a_dataset_still_calls_back_at_each_step(cluster):
    from ray.data._internal.execution.streaming_executor import StreamingExecutor

    assert "callback.on_execution_step(self)" in inspect.getsource(StreamingExecutor)


def test_serve_and_train_still_call_what_we_replace(cluster):
    from ray.serve._private import replica
    from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer

    assert "add_port_to_grpc_server(" in inspect.getsource(replica)
    assert "self._register_sigint_handler(controller)" in inspect.getsource(DataParallelTrainer)
