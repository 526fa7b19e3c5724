"""Running the workers on Ray Train, which places them, and starts them again if one is lost."""

import logging
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import ray
import ray.train
from ray.train.collective import broadcast_from_rank_zero
from ray.train.v2.api.config import LoggingConfig
from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer

from mmsi.errors import ModelError, Stopped
from mmsi.training.workers import Workers
from operators import gpus
from operators.execution.isolation import USER_HOME_VARIABLE
from operators.execution.ray_cluster import environment
from operators.execution.ray_internals import ending_controller, log_folder
from operators.training.spec import TrainingResult, TrainingSpec

_RESTARTS = 3


def launch(spec: TrainingSpec, workers: Workers) -> TrainingResult:
    resources = {"GPU": 1} if workers.on_gpu else {"CPU": workers.cpus}
    # Ray Train's own folder stays empty: checkpoints go to the output, through the same code as all else.
    with tempfile.TemporaryDirectory(prefix="mmsi-train-") as unused, _patient_and_quiet():
        # Unlike TorchTrainer, it shows a worker only its own GPU, and leaves the process group to `WorkerGroup`.
        trainer = DataParallelTrainer(
            partial(_work, [ray.put(spec)], workers),
            scaling_config=ray.train.ScalingConfig(
                num_workers=workers.count, use_gpu=workers.on_gpu, resources_per_worker=resources
            ),
            run_config=ray.train.RunConfig(
                name=f"mmsi-{spec.training_id}",
                storage_path=unused,
                failure_config=ray.train.FailureConfig(max_failures=_RESTARTS, controller_failure_limit=_RESTARTS),
                worker_runtime_env={"env_vars": _environment(workers)},
                logging_config=LoggingConfig("WARNING"),
            ),
        )
        try:
            with ending_controller(trainer):
                return trainer.fit().return_value
        except (ray.train.TrainingFailedError, ray.exceptions.RayError) as error:
            raise Stopped(
                f"Ray Train gave up: {str(error).strip().splitlines()[-1][:500]}\nIts logs are in {log_folder()}. "
                "The same command continues from the last checkpoint."
            ) from error


@contextmanager
def _patient_and_quiet() -> Iterator[None]:
    logger, timeout = logging.getLogger("ray.train"), "RAY_TRAIN_WORKER_GROUP_START_TIMEOUT_S"
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        # A node that is busy or still pulling its image needs more than Ray's minute.
        with environment({timeout: os.environ.get(timeout, "600")}):
            yield
    finally:
        logger.setLevel(level)


def _environment(workers: Workers) -> dict[str, str]:
    variables = {
        "HF_HUB_DISABLE_TELEMETRY": "1",
        "TOKENIZERS_PARALLELISM": "false",
        "OMP_NUM_THREADS": str(workers.threads),
    }
    # Waking a thread for each small operation halves the speed. But one that spins while its partner waits for a
    # core does far worse.
    if policy := os.environ.get("OMP_WAIT_POLICY", "PASSIVE" if workers.threads > workers.cpus else None):
        variables["OMP_WAIT_POLICY"] = policy
    return variables | ({} if workers.on_gpu else {"CUDA_VISIBLE_DEVICES": ""})


def _work(stored: "list[ray.ObjectRef[TrainingSpec]]", workers: Workers) -> TrainingResult:
    if home := os.environ.get(USER_HOME_VARIABLE):  # Before any library looks for its cache.
        os.environ["HOME"] = home
    import torch

    from operators.training.loop import train
    from operators.training.worker_group import WorkerGroup

    spec = ray.get(stored[0])
    if workers.on_gpu and not spec.plans[0].settings.cluster.pretend_gpus and (problem := gpus.unusable()):
        raise ModelError(f"a training worker was given a GPU, but {problem}")  # Returning would leave the rest waiting.
    torch.set_num_threads(workers.threads)
    context = ray.train.get_context()
    address = ray.util.get_node_ip_address()
    worker_group = WorkerGroup.join(
        context.get_world_rank(), context.get_world_size(), address, broadcast_from_rank_zero
    )
    result = train(spec, worker_group)
    worker_group.leave()
    return result
