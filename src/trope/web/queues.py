"""Bounded queues in front of the models, each of which serves one call at a time."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any, TypeVar

from trope.errors import TropeError

T = TypeVar("T")
MAX_BATCHED_REQUESTS = 8
"""The requests served by one call. It bounds the latency of the first, which waits for all."""


class QueueFullError(TropeError):
    """A queue is at its capacity. The same request can succeed later."""


@dataclass(eq=False)
class _BatchRequest:
    function: partial[list[Any]]
    items: Sequence[Any]
    results: list[Any] | None = None

    def can_join(self, first: "_BatchRequest") -> bool:
        """Return whether this request can be served by the call that serves `first`."""
        return (
            self is not first
            and self.results is None
            and len(self.items) == 1
            and self.function.func == first.function.func
            and self.function.keywords == first.function.keywords
        )


class InferenceQueue:
    """A first-in, first-out queue with one worker thread.

    Cancelling the future of a request that has not started frees its slot and skips its work.

    Args:
        name: the queue's name in error messages and in its thread's name.
        capacity: the maximum number of unfinished requests, including the running one.
    """

    def __init__(self, name: str, capacity: int) -> None:
        self.name = name
        self._slots = threading.BoundedSemaphore(capacity)
        self._executor = ThreadPoolExecutor(1, name)
        self._batch_requests: list[_BatchRequest] = []

    def submit(self, function: Callable[[], T]) -> Future[T]:
        """Enqueue a call.

        Raises:
            QueueFullError: the queue is at its capacity.
        """
        if not self._slots.acquire(blocking=False):
            raise QueueFullError(f"The {self.name} queue is full. Try again shortly.")
        future = self._executor.submit(function)
        future.add_done_callback(lambda _: self._slots.release())
        return future

    def submit_batch(
        self,
        function: partial[list[Any]],
        items: Sequence[Any],
        postprocess: Callable[[list[Any]], T],
    ) -> Future[T]:
        """Enqueue `postprocess(function(items))`, with dynamic batching.

        When the request starts, waiting single-item requests for the same function and keywords
        are served by the same call.

        Args:
            function: maps a list of items to a list of results, one for each.
            items: this request's items.
            postprocess: converts this request's results to the future's value.

        Raises:
            QueueFullError: the queue is at its capacity.
        """
        request = _BatchRequest(function, items)

        def serve_request() -> T:
            if request.results is None:
                self._run_batch(request)
            return postprocess(request.results or [])

        future = self.submit(serve_request)
        self._batch_requests.append(request)
        future.add_done_callback(lambda _: self._batch_requests.remove(request))
        return future

    def close(self) -> None:
        """Cancel the waiting requests, without waiting for the running one."""
        self._executor.shutdown(wait=False, cancel_futures=True)

    def _run_batch(self, first: _BatchRequest) -> None:
        # A copy, because other threads append to the list and remove from it.
        others = [request for request in self._batch_requests.copy() if request.can_join(first)]
        batch = [first, *others][:MAX_BATCHED_REQUESTS]
        items = [item for request in batch for item in request.items]
        results = iter(first.function(items))
        for request in batch:
            request.results = list(islice(results, len(request.items)))
