"""Reporting progress to a callback. The library itself prints nothing."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

ItemT = TypeVar("ItemT")
ProgressListener = Callable[[str, int, int], None]
"""Receives a task's name, its completed count, and its total, which is 0 if unknown."""
PreviewListener = Callable[[Any], None]
"""Receives a low-resolution PIL image of a generation in progress."""

_progress_listener: ContextVar[ProgressListener | None] = ContextVar("progress", default=None)
_preview_listener: ContextVar[PreviewListener | None] = ContextVar("preview", default=None)


@contextmanager
def use_listener(
    listener: ProgressListener, preview_listener: PreviewListener | None = None
) -> Iterator[None]:
    """Send the progress of the work in this block, in this thread, to `listener`.

    Args:
        listener: it can cancel the work by raising an exception.
        preview_listener: if given, previews are computed during image generation.
    """
    progress_token = _progress_listener.set(listener)
    preview_token = _preview_listener.set(preview_listener)
    try:
        yield
    finally:
        _preview_listener.reset(preview_token)
        _progress_listener.reset(progress_token)


def report_progress(task: str, completed_count: int, total_count: int) -> None:
    """Call the current listener, if there is one. `total_count` is 0 if it is unknown."""
    listener = _progress_listener.get()
    if listener is not None:
        listener(task, completed_count, total_count)


def track_progress(task: str, items: Collection[ItemT]) -> Iterator[ItemT]:
    """Yield `items`, and report each as completed when the next one is requested."""
    report_progress(task, 0, len(items))
    for completed_count, item in enumerate(items, 1):
        yield item
        report_progress(task, completed_count, len(items))


def is_preview_enabled() -> bool:
    """Return whether a listener receives previews, which are otherwise not worth computing."""
    return _preview_listener.get() is not None


def send_preview(image: Any) -> None:
    """Pass a PIL image to the current preview listener, if there is one."""
    listener = _preview_listener.get()
    if listener is not None:
        listener(image)
