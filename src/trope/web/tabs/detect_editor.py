"""The Detect tab's editor, which shows one advertisement large and takes corrections."""

import json
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import gradio as gr

from trope.data.cards import create_card
from trope.errors import TropeError
from trope.records import unwrap_single_result
from trope.web.events import ComponentValues, poll_future
from trope.web.service import InferenceService
from trope.web.tabs.detect_form import DetectForm
from trope.web.tabs.detect_results import show_results
from trope.web.tabs.wiring import EventBinder, PageEvent, scroll_after
from trope.web.views import render_view
from trope.web.workspace.ads import Ad
from trope.web.workspace.files import MISSING_ITEM_MESSAGE

LARGE_IMAGE_SIZE = 1400


class AdEditor:
    """Handles the editor's events.

    Every handler first moves what was typed to the open advertisement's draft, so that no
    navigation discards a correction.
    """

    def __init__(self, service: InferenceService, form: DetectForm) -> None:
        self.service = service
        self.form = form

    def bind_events(self, binder: EventBinder) -> None:
        """Register the handlers."""
        form = self.form
        scroll_after(binder.bind_handlers(form.cards_view.open_ad, self._open_ad), "#ad-editor")
        binder.bind_handlers(form.previous_button.click, partial(self._move, direction=-1))
        binder.bind_handlers(form.next_button.click, partial(self._move, direction=1))
        close_event = binder.bind_handlers(form.close_button.click, self._close)
        scroll_after(close_event, "#detect .last-opened", "nearest")
        binder.bind_handlers(form.save_button.click, self._save_corrections, self.refresh)
        binder.bind_handlers(form.remove_button.click, self._remove_ad, ignore_repeats=True)

    def refresh(self, event: PageEvent) -> ComponentValues:
        """Show the open advertisement's current result, or close the editor if it is gone."""
        return self._show_ad(event, self._store_draft(event))

    def _open_ad(self, event: PageEvent) -> ComponentValues:
        self._store_draft(event)
        return self._show_ad(event, event.workspace.ads.get_ad(event.key))

    def _move(self, event: PageEvent, direction: int) -> ComponentValues:
        ad = self._require_open_ad(event)
        return self._show_ad(event, event.workspace.ads.find_neighbor(ad, direction) or ad)

    def _close(self, event: PageEvent) -> ComponentValues:
        self._store_draft(event)
        return self._show_ad(event, None)

    def _remove_ad(self, event: PageEvent) -> ComponentValues:
        ads = event.workspace.ads
        ad = self._require_open_ad(event)
        next_ad = ads.find_neighbor(ad, 1)
        ads.remove_ad(ad)
        return self._show_ad(event, next_ad)

    def _save_corrections(self, event: PageEvent) -> Iterator[ComponentValues]:
        """Score the open advertisement with its draft. If that fails, the draft stays."""
        ad = self._require_open_ad(event)
        corrections = dict(ad.draft)
        text = corrections.get("text", ad.text)
        entry = replace(ad.create_entry(), text=text)
        future = self.service.submit_detection([entry], self.service.detector.can_explain)
        yield {self.form.ad_view: _render_large_ad(ad, "Scoring…")}
        try:
            results = yield from poll_future(future)
            detection = unwrap_single_result(results)
        except TropeError:
            yield {self.form.ad_view: _render_large_ad(ad)}
            raise
        if event.workspace.ads.find_ad(ad.key):  # it may have been removed in the meantime
            ad.text = text
            ad.corrections |= corrections
            event.workspace.ads.save_result(ad, detection)

    def _require_open_ad(self, event: PageEvent) -> Ad:
        ad = self._store_draft(event)
        if ad is None:
            raise TropeError(MISSING_ITEM_MESSAGE)
        return ad

    def _store_draft(self, event: PageEvent) -> Ad | None:
        """Move the typed values to the open advertisement's draft, and return that ad, if any."""
        state = json.loads(event.values[self.form.editor_state] or "{}")
        ad = event.workspace.ads.find_ad(state.get("key"))
        if ad is None:
            return None
        typed_values = {}
        for name, textbox in self.form.editor_fields.items():
            value = event.values[textbox] or ""
            if value != state["values"][name]:
                typed_values[name] = value
        ad.update_draft(typed_values)
        return ad

    def _show_ad(self, event: PageEvent, ad: Ad | None) -> ComponentValues:
        form, ads = self.form, event.workspace.ads
        if ad is None:
            closed = {form.editor: gr.update(visible=False), form.editor_state: ""}
            return closed | show_results(form, event.workspace)
        ads.last_opened_key = ad.key
        values = ad.get_saved_values() | ad.draft
        updates: ComponentValues = {
            form.editor: gr.update(visible=True),
            form.editor_state: json.dumps({"key": ad.key, "values": values}),
            form.ad_view: _render_large_ad(ad),
            form.previous_button: gr.update(interactive=bool(ads.find_neighbor(ad, -1))),
            form.next_button: gr.update(interactive=bool(ads.find_neighbor(ad, 1))),
        }
        for name, textbox in form.editor_fields.items():
            updates[textbox] = values[name]
        return updates | show_results(form, event.workspace)


def _render_large_ad(ad: Ad, status: str = "") -> str:
    card = create_card(ad.get_row(), ad.read_image(), LARGE_IMAGE_SIZE)
    return render_view("large_ad", card, status)
