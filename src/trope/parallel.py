"""Running a function over items in a thread pool."""

import os
import threading
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from trope import progress

ItemT = TypeVar("ItemT")
ResultT = TypeVar("ResultT")
MAX_WORKERS = 8
WORKER_NAME_PREFIX = "trope-map"


def map_parallel(
    function: Callable[[ItemT], ResultT], items: Collection[ItemT], task: str = ""
) -> list[ResultT]:
    """Apply `function` to each item, in one thread for each available core.

    A call from inside another's `function` uses the calling thread, since the cores are in use.

    Args:
        function: it runs in parallel only while it releases the GIL, as image decoding and ONNX
            Runtime do.
        items: the arguments.
        task: the name under which progress is reported. By default, none is reported.

    Returns:
        The results, in the order of `items`.
    """
    is_nested = threading.current_thread().name.startswith(WORKER_NAME_PREFIX)
    if len(items) < 2 or is_nested:
        return [function(item) for item in items]
    worker_count = min(MAX_WORKERS, count_available_cores())
    with ThreadPoolExecutor(worker_count, WORKER_NAME_PREFIX) as pool:
        tracked_items = progress.track_progress(task, items) if task else items
        results = pool.map(function, items)
        return [result for _, result in zip(tracked_items, results, strict=True)]


def count_available_cores() -> int:
    """Return this process's share of the cores: Ray and job schedulers set `OMP_NUM_THREADS`."""
    thread_count = os.environ.get("OMP_NUM_THREADS", "")
    if thread_count.isdigit() and int(thread_count) > 0:
        return int(thread_count)
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
