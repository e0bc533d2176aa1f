"""Event handlers that work on a workspace, and the HTML components that trigger them."""

import inspect
import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import gradio as gr
from gradio.events import Dependency

from trope.errors import TropeError
from trope.web.events import ComponentValues, add_listener
from trope.web.limits import MAX_UPLOAD_BYTES
from trope.web.views import render_view
from trope.web.workspace.files import StoredFile
from trope.web.workspace.store import Workspace, WorkspaceStore


@dataclass(frozen=True)
class PageEvent:
    """A handler's argument.

    Attributes:
        workspace: the results of the browser tab that sent the event.
        values: the values of the form's components.
        data: what an action view or a drop zone sent with the event.
    """

    workspace: Workspace
    values: ComponentValues
    data: Any

    @property
    def key(self) -> str:
        """The `data-key` of the element that was clicked in an action view."""
        return str(self.data["key"])

    def iter_uploads(self) -> Iterator[StoredFile | TropeError]:
        """Yield each file that was given to a drop zone, or the error that refused it."""
        for upload in self.data["uploads"]:
            if "key" in upload:
                yield self.workspace.files.get_file(upload["key"])
            else:
                yield TropeError(upload["error"])


Handler = Callable[[PageEvent], ComponentValues | Iterator[ComponentValues]]


class EventBinder:
    """Registers handlers that receive a `PageEvent`. Create it in the current Gradio context.

    Args:
        restore_event: the result of `preserve_values` for the form.
        workspaces: the store in which each event's workspace is found.
        inputs: the components whose values every handler receives.
        outputs: the components that every handler may update.

    Attributes:
        load_event: the event after which handlers can run, once on each load of the page.
    """

    def __init__(
        self,
        restore_event: Dependency,
        workspaces: WorkspaceStore,
        inputs: Iterable[gr.components.Component],
        outputs: Iterable[gr.blocks.Block],
    ) -> None:
        self._workspaces = workspaces
        self._workspace_id = gr.Textbox(visible=False)
        self._inputs = {self._workspace_id, *inputs}
        self._outputs = list(outputs)
        self.load_event = restore_event.then(
            None, None, self._workspace_id, js="() => trope.getWorkspaceId()"
        )

    def bind_handlers(
        self, trigger: Any, *handlers: Handler, ignore_repeats: bool = False
    ) -> Dependency:
        """Run handlers in order, each with the form's values at the time that it starts.

        A slow handler therefore leaves the fields to a later one, which sees what the visitor
        has typed in the meantime. An error skips the remaining handlers.

        Args:
            trigger: an event such as `button.click`, or a list of components' events.
            handlers: functions or generator functions that return the components' updates.
            ignore_repeats: whether a double click runs the handlers only once.

        Returns:
            The last handler's event.
        """
        for handler in handlers:
            listener = self._create_listener(handler)
            event = add_listener(trigger, listener, self._inputs, self._outputs, ignore_repeats)
            trigger = event.success
        return event

    def _create_listener(self, handler: Handler) -> Callable[..., Any]:
        def call_handler(values: ComponentValues, event_data: gr.EventData) -> Any:
            workspace = self._workspaces.get_or_create(values[self._workspace_id] or "")
            return handler(PageEvent(workspace, values, event_data._data))

        def iter_updates(values: ComponentValues, event_data: gr.EventData) -> Iterator[Any]:
            yield from call_handler(values, event_data)

        return iter_updates if inspect.isgeneratorfunction(handler) else call_handler


def create_action_view(*actions: str, value: str = "", elem_id: str | None = None) -> gr.HTML:
    """Create an HTML view with an event for each of `actions`, such as `view.open_ad`.

    A click on an element with `data-action="open_ad"` triggers that event.
    """
    script = f"trope.bindActions(element, trigger, {json.dumps(actions)});"
    return gr.HTML(value, js_on_load=script, elem_id=elem_id)


def create_drop_zone(label: str, *, multiple: bool, elem_id: str | None = None) -> gr.HTML:
    """Create a file input that stores its files in the workspace, and then triggers `upload`.

    `gr.File` would refuse a whole drop for one large file, and delete its files after a time.
    """
    script = f"trope.bindDropZone(element, trigger, {MAX_UPLOAD_BYTES});"
    html = render_view("drop_zone", label, multiple)
    return gr.HTML(html, js_on_load=script, elem_id=elem_id)


def scroll_after(event: Dependency, selector: str, block: str = "start") -> None:
    """Scroll the first element that matches `selector` into view when `event` has succeeded."""
    event.success(None, js=f"() => trope.scrollToElement({selector!r}, {block!r})")
