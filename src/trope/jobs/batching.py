"""Computing a job's pending entries in batches, in this process."""

import math
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator

from trope.data.rows import Row
from trope.data.sources import Entry
from trope.jobs.tasks import Task

COMMIT_INTERVAL_SECONDS = 1.5
"""Two batches are in flight at once, and a crash should lose five seconds of work at most."""
PendingEntries = Iterator[tuple[bytes, Entry]]
ResultBatches = Generator[list[tuple[bytes, Row]], None, None]
Executor = Callable[[Task, PendingEntries, int], ResultBatches]
"""Takes a task, its pending entries and their count. Yields results by key, in any order."""


def compute_timed_batches(
    task: Task, pending: PendingEntries, pending_count: int = 0
) -> ResultBatches:
    """An `Executor` that sizes each batch to take about `COMMIT_INTERVAL_SECONDS`."""
    return _compute_batches(task, pending, COMMIT_INTERVAL_SECONDS, target_cost=1)


def compute_full_batches(
    task: Task, pending: PendingEntries, pending_count: int = 0
) -> ResultBatches:
    """An `Executor` with the largest batches, for a run that cannot be resumed."""
    return _compute_batches(task, pending, math.inf, target_cost=task.max_batch_cost)


def _compute_batches(
    task: Task, pending: PendingEntries, target_seconds: float, target_cost: float
) -> ResultBatches:
    """Start at `target_cost`, and adapt it to the measured rate, at most doubling it each time."""
    in_flight: deque[tuple[list[bytes], float]] = deque()

    def iter_batches() -> Iterator[list[Entry]]:
        while True:
            entries_by_key, cost = _take_batch(task, pending, target_cost)
            if not entries_by_key:
                return
            in_flight.append((list(entries_by_key), cost))
            yield list(entries_by_key.values())

    start_time = time.monotonic()
    for results in task.process_batches(iter_batches()):
        keys, cost = in_flight.popleft()
        cost_per_second = cost / max(time.monotonic() - start_time, 1e-6)
        doubled_cost = 2 * max(target_cost, 1)
        target_cost = min(task.max_batch_cost, doubled_cost, target_seconds * cost_per_second)
        start_time = time.monotonic()
        yield list(zip(keys, results, strict=True))


def _take_batch(
    task: Task, pending: PendingEntries, target_cost: float
) -> tuple[dict[bytes, Entry], float]:
    entries_by_key = {}
    cost = 0.0
    for key, entry in pending:
        entries_by_key[key] = entry
        cost += task.estimate_cost(entry)
        if cost >= target_cost:
            break
    return entries_by_key, cost
