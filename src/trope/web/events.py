"""Connecting the page's events to their handlers."""

import inspect
import logging
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import contextmanager
from functools import wraps
from html import escape
from typing import Any, TypeVar

import gradio as gr
from gradio.context import Context
from gradio.events import Dependency

from trope.errors import TropeError
from trope.web.messages import UNEXPECTED_ERROR_MESSAGE, translate_for_page

T = TypeVar("T")
ComponentValues = dict[Any, Any]
"""Values by Gradio component: a handler's inputs, or the updates that it returns."""
POLL_INTERVAL_SECONDS = 1
"""The time between two progress updates. A result is shown as soon as it is ready."""


def add_listener(
    triggers: Any, handler: Callable[..., Any], inputs: Any, outputs: Any, ignore_repeats: bool
) -> Dependency:
    """Register an event handler. An exception from it shows as a toast, and changes no output.

    Args:
        triggers: an event, such as `button.click` or `event.then`, or a list of components' events.
        handler: a function, or a generator function that yields successive updates.
        inputs: the components whose values are the handler's arguments. For a set of components,
            the handler receives one `ComponentValues`.
        outputs: the components that the handler may update.
        ignore_repeats: whether a trigger is ignored while the handler runs.

    Returns:
        The registered event, whose `then` and `success` are triggers.
    """

    @wraps(handler)
    def call_handler(*arguments: Any) -> Any:
        with _show_errors_as_toasts():
            return handler(*arguments)

    @wraps(handler)
    def iter_handler_updates(*arguments: Any) -> Iterator[Any]:
        with _show_errors_as_toasts():
            yield from handler(*arguments)

    listener = iter_handler_updates if inspect.isgeneratorfunction(handler) else call_handler
    options: dict[str, Any] = {
        # The handlers validate the browser's values, since Gradio's messages are for programmers.
        "preprocess": False,
        "trigger_mode": "once" if ignore_repeats else "multiple",
        "show_progress": "hidden",
        # Otherwise the browser updates the status of every output for each message.
        "show_progress_on": [],
        "api_visibility": "private",
    }
    if isinstance(triggers, list):
        return gr.on(triggers, listener, inputs, outputs, **options)
    return triggers(listener, inputs, outputs, **options)


def preserve_values(name: str, components: Sequence[Any]) -> Dependency:
    """Keep components' values in the browser tab's session storage, and restore them on load.

    Gradio reloads the page after a lost connection, which would otherwise empty every field.

    Args:
        name: the storage key, which is unique on the page.
        components: components with JSON values. A hidden one needs `visible="hidden"`.

    Returns:
        The event that restores the values, whose `then` is a trigger.
    """
    assert Context.root_block, "There is no current Gradio context."
    changes = [component.change for component in components]
    save_script = f"(...values) => trope.saveValues({name!r}, values)"
    gr.on(changes, None, components, js=save_script, trigger_mode="multiple")
    restore_script = f"(...defaults) => trope.restoreValues({name!r}, defaults)"
    return Context.root_block.load(None, components, components, js=restore_script)


def poll_future(future: Future[T]) -> Generator[Any, None, T]:
    """Wait for a queued call in a handler: `result = yield from poll_future(future)`.

    It yields an empty update at each poll. When a visitor leaves, Gradio closes the handler's
    generator at its next yield, which removes the call from its queue.
    """
    try:
        while is_pending_after_poll(future):
            yield gr.skip()
    finally:
        future.cancel()
    return future.result()


def is_pending_after_poll(future: Future[Any]) -> bool:
    """Wait for up to one poll interval, and return whether `future` is still unfinished."""
    wait([future], POLL_INTERVAL_SECONDS)
    # wait() reports a cancelled future as pending until its executor dequeues it.
    return not future.done()


@contextmanager
def _show_errors_as_toasts() -> Iterator[None]:
    try:
        yield
    except TropeError as error:
        raise gr.Error(escape(translate_for_page(str(error))), print_exception=False) from None
    except Exception:
        logging.getLogger("trope").exception("An event handler of the page failed")
        raise gr.Error(UNEXPECTED_ERROR_MESSAGE, print_exception=False) from None
