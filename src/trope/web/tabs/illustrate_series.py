"""The Illustrate tab's series: finding an article's metaphors, and drawing those picked."""

import re
from collections.abc import Iterator, Sequence

import gradio as gr

from trope.detection.finding import FoundMetaphor
from trope.errors import TropeError
from trope.records import Failure
from trope.series.contact_sheet import create_contact_sheet
from trope.series.drawing import MIN_PROBABILITY
from trope.web.events import ComponentValues, poll_future
from trope.web.limits import MAX_SERIES_LENGTH
from trope.web.schemas import SeriesRequest
from trope.web.service import InferenceService
from trope.web.tabs.illustrate_form import IllustrateForm
from trope.web.tabs.illustrate_results import ResultsPanel
from trope.web.tabs.illustrate_values import FormValues
from trope.web.tabs.wiring import EventBinder, PageEvent, scroll_after
from trope.web.views import render_error, render_view
from trope.web.workspace.drawings import ImageGroup

LISTED_METAPHOR_COUNT = 30


class SeriesPanel:
    """Handles the events of the article's components."""

    def __init__(
        self, service: InferenceService, form: IllustrateForm, results_panel: ResultsPanel
    ) -> None:
        self.service = service
        self.form = form
        self.results_panel = results_panel

    def bind_events(self, binder: EventBinder) -> None:
        """Register the handlers."""
        form, bind = self.form, binder.bind_handlers
        bind(binder.load_event.then, self._show_choices)
        bind(form.find_button.click, self._find_metaphors, self._show_choices)
        start_event = bind(form.series_button.click, self._start_series, ignore_repeats=True)
        bind(start_event.success, self.results_panel.watch_job)
        scroll_after(start_event, "#job", "nearest")

    def _find_metaphors(self, event: PageEvent) -> Iterator[ComponentValues]:
        finding_view = self.form.finding_view
        yield {finding_view: render_view("status", "Finding…")}
        try:
            article = event.values[self.form.article] or ""
            future = self.service.submit_finding(article, min_probability=MIN_PROBABILITY)
            metaphors = yield from poll_future(future)
        except TropeError as error:
            yield {finding_view: render_error(str(error))}
            return
        event.workspace.drawings.article = article
        event.workspace.drawings.found_metaphors = metaphors[:LISTED_METAPHOR_COUNT]
        message = f"Possible metaphors: {len(metaphors):,}."
        if len(metaphors) > LISTED_METAPHOR_COUNT:
            message += f" The {LISTED_METAPHOR_COUNT} most vivid are listed."
        yield {finding_view: render_view("status", message)}

    def _show_choices(self, event: PageEvent) -> ComponentValues:
        """List the found sentences. One that was picked before stays picked."""
        form = self.form
        sentences = list(
            dict.fromkeys(item.text for item in event.workspace.drawings.found_metaphors)
        )
        picked = [text for text in event.values[form.picked_sentences] or () if text in sentences]
        return {
            form.picked_sentences: gr.update(choices=sentences, value=picked),
            form.series_column: gr.update(visible=bool(sentences)),
        }

    def _start_series(self, event: PageEvent) -> ComponentValues:
        form, drawings = self.form, event.workspace.drawings
        drawings.require_idle()
        metaphors = _select_metaphors(drawings.found_metaphors, event.values[form.picked_sentences])
        characters = _parse_characters(event.values[form.characters] or "") or None
        request = FormValues(form, event.values).parse_settings(SeriesRequest)
        settings = request.get_settings(self.service.drawing)
        max_scene_words = self.service.generator.get_max_scene_words(settings.drawing.preset)
        options = request.get_reading_options(max_scene_words)
        readings_future = self.service.submit_series_reading(
            drawings.article, metaphors, options, characters
        )

        def generate_series() -> None:
            group = ImageGroup("series")
            illustrations = []
            for record in self.service.generator.iter_series(readings_future.result(), settings):
                if isinstance(record, Failure):
                    group.errors.append(f"{record.text!r} was not drawn. {record.error}")
                else:
                    illustrations.append(record)
                    drawings.add_images(group, [record])
            drawings.add_figure(group, "Contact sheet", create_contact_sheet(illustrations))

        job = self.service.start_generation(settings, generate_series, enable_previews=True)
        drawings.set_job(job, readings_future)
        return self.results_panel.show_job(drawings)


def _select_metaphors(
    found_metaphors: Sequence[FoundMetaphor], picked_sentences: Sequence[str] | None
) -> list[FoundMetaphor]:
    """Return the record of each picked sentence, in the article's order."""
    by_text = {item.text: item for item in reversed(found_metaphors)}
    metaphors = [by_text[text] for text in picked_sentences or () if text in by_text]
    if not 1 <= len(metaphors) <= MAX_SERIES_LENGTH:
        raise TropeError(f"Find the metaphors, and pick from 1 to {MAX_SERIES_LENGTH} of them.")
    return sorted(metaphors, key=lambda item: item.start)


def _parse_characters(text: str) -> dict[str, str]:
    """Parse lines such as "Mara: a tall woman" into descriptions by name."""
    descriptions = {}
    for line in filter(str.strip, text.splitlines()):
        name, *description = re.split("[:=：]", line, maxsplit=1)
        if not description:
            raise TropeError(f"{line!r} in `characters` has no colon. Write 'Mara: a tall woman'.")
        descriptions[name] = description[0]
    return descriptions
