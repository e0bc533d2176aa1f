"""Computing a job's pending entries on Ray Data. This is the only module that imports Ray."""

import base64
import json
import math
import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

from trope.errors import TropeError, require_extra, require_range
from trope.jobs.batching import PendingEntries, ResultBatches, compute_timed_batches
from trope.jobs.serialization import deserialize_entry, serialize_entry
from trope.jobs.tasks import Task

LOCAL_ADDRESS = "local"
MAX_WORKERS = 10_000
CORES_PER_WORKER = 4
BLOCKS_PER_WORKER = 30
MAX_BLOCK_ENTRIES = 2000


@dataclass(frozen=True)
class RayExecutor:
    """An `Executor` that distributes entries over Ray actors.

    Attributes:
        address: "local" to start Ray on this machine, or the address of a cluster.
        workers: the number of actors. By default, one for each GPU, or without GPUs one for every
            four cores and at least two.
    """

    address: str = LOCAL_ADDRESS
    workers: int | None = None

    def __post_init__(self) -> None:
        if self.workers is not None:
            require_range("workers", self.workers, 1, MAX_WORKERS)

    def __call__(self, task: Task, pending: PendingEntries, pending_count: int) -> ResultBatches:
        ray = _import_ray(is_local=self.address == LOCAL_ADDRESS)
        owns_connection = not ray.is_initialized()
        if owns_connection:
            self._connect_to_cluster(ray)
        try:
            dataset = self._create_dataset(ray, task, pending, pending_count)
            for block in dataset.iter_batches(batch_size=None, prefetch_batches=0):
                for message in map(json.loads, block["message"]):
                    if "error" in message:
                        raise TropeError(message["error"])
                    yield [(bytes.fromhex(key), row) for key, row in message["results"]]
        finally:
            if owns_connection:
                ray.shutdown()

    def _connect_to_cluster(self, ray: Any) -> None:
        from unittest.mock import patch  # imports asyncio

        logging_options = {"logging_level": "critical", "log_to_driver": False}
        try:
            # Even with the dashboard and usage statistics off, the API server would start and
            # query cloud metadata addresses. No option of Ray's prevents that.
            with patch("ray._private.node.Node.start_api_server"):
                ray.init(self.address, include_dashboard=False, **logging_options)
        except (ConnectionError, ValueError) as error:
            raise TropeError(f"Ray at {self.address} cannot be reached ({error}).") from None
        except Exception as error:  # Ray raises the base class when its processes start too slowly
            raise TropeError(f"Ray did not start ({error}). Try again, or omit `ray`.") from error

    def _create_dataset(
        self, ray: Any, task: Task, pending: PendingEntries, pending_count: int
    ) -> Any:
        context = ray.data.DataContext.get_current()
        context.enable_progress_bars = False
        context.print_on_execution_start = False
        context.target_max_block_size = 1  # so that each batch is sent back as soon as it is done
        resources = ray.cluster_resources()
        core_count, gpu_count = int(resources.get("CPU", 0)), int(resources.get("GPU", 0))
        default_worker_count = gpu_count or max(2, core_count // CORES_PER_WORKER)
        worker_count = min(self.workers or default_worker_count, pending_count)
        block_size = _choose_block_size(pending_count, worker_count, task.group_size)
        block_references = [ray.put(block) for block in _iter_blocks(pending, block_size)]
        return ray.data.from_arrow_refs(block_references).map_batches(
            _Worker,
            # The copy has the task's settings, without the models that this process holds.
            fn_constructor_args=(replace(task), Path.cwd()),
            compute=ray.data.ActorPoolStrategy(size=worker_count, max_tasks_in_flight_per_actor=2),
            batch_size=None,
            num_cpus=min(CORES_PER_WORKER, core_count // worker_count),
            num_gpus=min(1, gpu_count / worker_count),
        )


class _Worker:
    """A Ray actor. Its task loads the models on the first block, and holds them for the rest."""

    def __init__(self, task: Task, working_directory: Path) -> None:
        self.task = task
        self.working_directory = working_directory

    def __call__(self, block: dict[str, Any]) -> Iterator[dict[str, list[str]]]:
        try:
            self._enter_working_directory()
            for batch in compute_timed_batches(self.task, _iter_block_entries(block)):
                results = [(key.hex(), row) for key, row in batch]
                yield {"message": [json.dumps({"results": results})]}
        except TropeError as error:
            yield {"message": [json.dumps({"error": str(error)})]}

    def _enter_working_directory(self) -> None:
        if not self.working_directory.is_dir():
            raise TropeError(f"A Ray worker has no {self.working_directory}. Mount it there.")
        os.chdir(self.working_directory)


def _choose_block_size(entry_count: int, worker_count: int, group_size: int) -> int:
    block_size = entry_count // (worker_count * BLOCKS_PER_WORKER)
    block_size = max(1, min(MAX_BLOCK_ENTRIES, block_size))
    if entry_count < worker_count * group_size:  # whole groups would leave a worker idle
        return block_size
    return math.ceil(block_size / group_size) * group_size


def _iter_blocks(pending: PendingEntries, block_size: int) -> Iterator[Any]:
    """Yield Arrow tables of `block_size` entries.

    Each has a single row, because Ray may split a table between workers at any row.
    """
    import pyarrow

    while keyed_entries := list(islice(pending, block_size)):
        records = []
        for key, entry in keyed_entries:
            fields_json, image_data = serialize_entry(entry)
            image_base64 = None if image_data is None else base64.b64encode(image_data).decode()
            records.append((key.hex(), fields_json, image_base64))
        yield pyarrow.table({"entries": [json.dumps(records)]})


def _iter_block_entries(block: dict[str, Any]) -> PendingEntries:
    for records_json in block["entries"]:
        for key, fields_json, image_base64 in json.loads(records_json):
            image_data = None if image_base64 is None else base64.b64decode(image_base64)
            yield bytes.fromhex(key), deserialize_entry(fields_json, image_data)


def _import_ray(is_local: bool) -> Any:
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    if is_local:  # despite its name, this is what keeps Ray on loopback on every system
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
    require_extra("ray", "`ray`")
    import ray.data

    return ray
