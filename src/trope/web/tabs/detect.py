"""The Detect tab: adding advertisements and words, and following their scoring."""

from collections.abc import Iterator

import gradio as gr

from trope.data.images import list_pages
from trope.errors import TropeError, require_choice
from trope.records import unwrap_single_result
from trope.web.events import ComponentValues, is_pending_after_poll, poll_future, preserve_values
from trope.web.limits import MAX_WORKSPACE_ADS
from trope.web.service import InferenceService
from trope.web.tabs.detect_editor import AdEditor
from trope.web.tabs.detect_form import DetectForm
from trope.web.tabs.detect_results import show_results
from trope.web.tabs.wiring import EventBinder, PageEvent
from trope.web.views import render_error, render_view
from trope.web.workspace.ads import SORT_KEYS, Ad
from trope.web.workspace.files import StoredFile
from trope.web.workspace.store import WorkspaceStore


class DetectTab:
    """Builds the tab in the current Gradio context, and handles its events."""

    def __init__(self, service: InferenceService, workspaces: WorkspaceStore) -> None:
        self.service = service
        self.form = form = DetectForm()
        restore_event = preserve_values("detect", form.fields)
        binder = EventBinder(restore_event, workspaces, form.fields, form.outputs)
        editor = AdEditor(service, form)
        editor.bind_events(binder)
        bind = binder.bind_handlers
        bind(binder.load_event.then, self._apply_view_options, editor.refresh, self._watch_scoring)
        bind(form.drop_zone.upload, self._add_uploads, self._watch_scoring)
        bind([form.score_button.click, form.words.submit], self._score_words, ignore_repeats=True)
        bind([form.sort_order.input, form.verdict_filter.input], self._apply_view_options)
        bind(form.status_view.stop_scoring, _stop_scoring)
        bind(form.download_view.remove_all, _remove_all_ads, editor.refresh)

    def _add_uploads(self, event: PageEvent) -> ComponentValues:
        """Start scoring the dropped files. A refused file affects no other advertisement."""
        text = None if event.values[self.form.ocr] else ""
        ad_count = event.workspace.count_ads()
        new_ads: list[Ad] = []
        refusals = []
        for upload in event.iter_uploads():
            try:
                new_ads += _create_ads(upload, text, ad_count + len(new_ads))
            except TropeError as error:
                refusals.append(str(error))
        if new_ads:
            event.workspace.scoring.start_job(self.service, new_ads)
        return {self.form.refusal_view: "".join(map(render_error, refusals))}

    def _watch_scoring(self, event: PageEvent) -> Iterator[ComponentValues]:
        """Show the count and the new cards until no job is active."""
        form, scoring = self.form, event.workspace.scoring
        shown_counts = None
        while active_jobs := scoring.list_active_jobs():
            for job in active_jobs:
                job.renew_lease()
            counts = scoring.get_counts()
            if counts == shown_counts:
                yield gr.skip()
            else:
                status_html = render_view("scoring_progress", *counts)
                yield {form.status_view: status_html} | show_results(form, event.workspace)
                shown_counts = counts
            is_pending_after_poll(active_jobs[0].future)
        scored_count, total_count = scoring.get_counts()
        status_html = "".join(map(render_error, scoring.list_errors()))
        if scored_count < total_count:
            status_html += render_view("status", f"Stopped at {scored_count} of {total_count}.")
        yield {form.status_view: status_html} | show_results(form, event.workspace)

    def _score_words(self, event: PageEvent) -> Iterator[ComponentValues]:
        """Add a text as an advertisement of its own, whichever one the editor shows."""
        form, collection = self.form, event.workspace.ads
        ad = Ad(text=event.values[form.words] or "")
        yield {form.words_view: render_view("status", "Scoring…")}
        try:
            if not ad.text or ad.text.isspace():
                raise TropeError("Type some words first.")
            _require_capacity(event.workspace.count_ads() + 1, "The text")
            future = self.service.submit_detection(
                [ad.create_entry()], self.service.detector.can_explain
            )
            detection = unwrap_single_result((yield from poll_future(future)))
        except TropeError as error:
            yield {form.words_view: render_error(str(error))}
            return
        collection.save_result(ad, detection)
        verdict = {form.words_view: render_view("words_verdict", ad.card)}
        yield verdict | show_results(form, event.workspace)

    def _apply_view_options(self, event: PageEvent) -> ComponentValues:
        collection = event.workspace.ads
        require_choice("sort", event.values[self.form.sort_order], SORT_KEYS)
        collection.sort_order = event.values[self.form.sort_order]
        collection.verdict_filter = event.values[self.form.verdict_filter]
        return show_results(self.form, event.workspace)


def _create_ads(upload: StoredFile | TropeError, text: str | None, ad_count: int) -> list[Ad]:
    """Return an advertisement for each page of a file that joins `ad_count` others."""
    if isinstance(upload, TropeError):
        raise upload
    pages = list_pages(upload.read_image())
    _require_capacity(ad_count + len(pages), upload.name)
    return [Ad(upload, page, text) for page in pages]


def _require_capacity(ad_count: int, name: str) -> None:
    if ad_count > MAX_WORKSPACE_ADS:
        raise TropeError(
            f"{name} was not added, because the page holds {MAX_WORKSPACE_ADS} advertisements."
            " Download the results and remove them, or run trope detect on the files."
        )


def _stop_scoring(event: PageEvent) -> ComponentValues:
    for job in event.workspace.scoring.list_active_jobs():
        job.cancel()
    return gr.skip()


def _remove_all_ads(event: PageEvent) -> ComponentValues:
    for ad in event.workspace.ads.list_ads():
        event.workspace.ads.remove_ad(ad)
    return gr.skip()
