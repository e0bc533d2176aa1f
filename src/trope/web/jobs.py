"""Background jobs, which report their progress and can be cancelled."""

import logging
import math
import secrets
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Literal

from PIL import Image

from trope import progress
from trope.errors import TropeError
from trope.web.limits import JOB_LEASE_SECONDS, MAX_FINISHED_JOBS
from trope.web.messages import UNEXPECTED_ERROR_MESSAGE
from trope.web.queues import InferenceQueue

logger = logging.getLogger("trope")
JobStatus = Literal["queued", "running", "done", "failed", "cancelled"]


@dataclass
class Job:
    """A call that runs in the background.

    Attributes:
        id: an unguessable identifier.
        future: the call's result.
        progress: the completed and total step counts, by task name.
        notices: the warnings that the call has logged, such as an estimate of its duration.
        preview: the latest low-quality preview, if previews are enabled.
        is_cancel_requested: whether `cancel` has been called.
        lease_expiry_time: the `time.monotonic` after which the job cancels itself.
    """

    id: str = field(default_factory=lambda: secrets.token_urlsafe(16))
    future: Future[Any] = field(init=False)
    progress: dict[str, tuple[int, int]] = field(default_factory=dict)
    notices: tuple[str, ...] = ()
    preview: Image.Image | None = None
    is_cancel_requested: bool = False
    lease_expiry_time: float = math.inf

    @property
    def status(self) -> JobStatus:
        """The job's current state."""
        if not self.future.done():
            return "running" if self.future.running() else "queued"
        if self.future.cancelled() or isinstance(self.future.exception(), CancelledError):
            return "cancelled"
        return "failed" if self.future.exception() else "done"

    @property
    def is_active(self) -> bool:
        """Whether the job is unfinished and has not been cancelled."""
        return not self.future.done() and not self.is_cancel_requested

    @property
    def error(self) -> str | None:
        """The cause of a failure, which never includes an unexpected exception's message."""
        if self.status != "failed":
            return None
        error = self.future.exception()
        return str(error) if isinstance(error, TropeError) else UNEXPECTED_ERROR_MESSAGE

    def cancel(self) -> None:
        """Cancel a queued job immediately, and a running one after its current step."""
        self.is_cancel_requested = True
        self.future.cancel()

    def renew_lease(self) -> None:
        """Make the job cancel itself unless this is called again within `JOB_LEASE_SECONDS`.

        A page does so while it is open. Its job then survives a reload, and leaves no orphan.
        """
        self.lease_expiry_time = time.monotonic() + JOB_LEASE_SECONDS

    def raise_if_cancelled(self) -> None:
        """Raise `CancelledError` if the job was cancelled or its lease has expired."""
        if self.is_cancel_requested or time.monotonic() > self.lease_expiry_time:
            raise CancelledError

    def update_progress(self, task: str, completed: int, total: int) -> None:
        """Record a progress report, or raise `CancelledError` to stop the worker."""
        self.raise_if_cancelled()
        # A new dict, because other threads iterate over the current one.
        self.progress = self.progress | {task: (completed, total)}

    def set_preview(self, preview: Image.Image) -> None:
        """Record the latest preview."""
        self.preview = preview


class JobManager:
    """Runs jobs on a queue, and retains the last `MAX_FINISHED_JOBS` that have finished."""

    def __init__(self, queue: InferenceQueue) -> None:
        self._queue = queue
        self._jobs: dict[str, Job] = {}

    def start_job(self, function: Callable[[], Any], enable_previews: bool = False) -> Job:
        """Enqueue a call as a new job.

        Raises:
            QueueFullError: the queue is at its capacity.
        """
        job = Job()
        job.future = self._queue.submit(lambda: _run_job(job, function, enable_previews))
        self._jobs[job.id] = job
        finished_jobs = [other for other in list(self._jobs.values()) if other.future.done()]
        for expired_job in finished_jobs[:-MAX_FINISHED_JOBS]:
            self._jobs.pop(expired_job.id, None)
        return job

    def get_job(self, job_id: str) -> Job | None:
        """Return a job, or None if it is unknown or has expired."""
        return self._jobs.get(job_id)

    def close(self) -> None:
        """Cancel every job."""
        for job in list(self._jobs.values()):
            job.cancel()
        self._queue.close()


def _run_job(job: Job, function: Callable[[], Any], enable_previews: bool) -> Any:
    preview_listener = job.set_preview if enable_previews else None
    try:
        job.raise_if_cancelled()
        with progress.use_listener(job.update_progress, preview_listener), _collect_notices(job):
            return function()
    except (TropeError, CancelledError) as error:
        # The job retains the exception, whose traceback would keep the frames' tensors alive.
        raise error.with_traceback(None) from None
    except Exception:
        logger.exception("A background job failed")
        raise


@contextmanager
def _collect_notices(job: Job) -> Iterator[None]:
    """Copy the warnings that this thread logs to `job.notices`. They are still logged."""
    thread_id = threading.get_ident()

    def copy_notice(record: logging.LogRecord) -> bool:
        is_notice = record.thread == thread_id and record.levelno == logging.WARNING
        if is_notice and record.getMessage() not in job.notices:
            job.notices = (*job.notices, record.getMessage())
        return True

    logger.addFilter(copy_notice)
    try:
        yield
    finally:
        logger.removeFilter(copy_notice)
