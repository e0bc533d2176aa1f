"""The Illustrate tab's reading: the fields that it fills, and the concepts to choose from."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import gradio as gr

from trope.config import format_pairs
from trope.data.text import normalize_sentence
from trope.errors import TropeError
from trope.reading.options import ReadingOptions
from trope.reading.record import Reading
from trope.web.events import ComponentValues, poll_future
from trope.web.service import InferenceService
from trope.web.tabs.illustrate_form import IllustrateForm
from trope.web.tabs.illustrate_state import WRITTEN_FIELDS, ReadingState
from trope.web.tabs.illustrate_values import FormValues
from trope.web.tabs.wiring import EventBinder, PageEvent
from trope.web.views import render_error, render_reading, render_view

CONCEPT_COUNT = 3


class ReadingPanel:
    """Handles the events that read a metaphor, or choose among its readings.

    A handler that waits for the reader leaves a proposal in the workspace. `apply_proposal` then
    fills the fields, and so keeps what was typed during the wait.
    """

    def __init__(self, service: InferenceService, form: IllustrateForm) -> None:
        self.service = service
        self.form = form

    def bind_events(self, binder: EventBinder) -> None:
        """Register the handlers."""
        form, bind = self.form, binder.bind_handlers
        read_triggers = [form.read_button.click, form.request_fields["text"].submit]
        read_concepts = partial(self._read_metaphor, reading_count=CONCEPT_COUNT)
        bind(read_triggers, self._read_metaphor, self.apply_proposal)
        bind(
            form.examples_view.use_example,
            self._use_example,
            self._read_metaphor,
            self.apply_proposal,
        )
        bind(form.concepts_button.click, read_concepts, self.apply_proposal)
        bind(form.scene_button.click, self._rewrite_scene, self.apply_proposal)
        bind(form.reading_view.use_concept, self._use_concept)
        bind(form.reading_view.use_suggestion, self._use_suggestion)

    def propose_reading(self, event: PageEvent, reading: Reading) -> None:
        """Leave `reading` for `apply_proposal`, with the pairs of the scene that will be shown."""
        edits = FormValues(self.form, event.values).edits
        shown_reading = replace(
            reading,
            grounding=edits.get("grounding", reading.grounding),
            scene=edits.get("scene", reading.scene),
        )
        event.workspace.drawings.proposal = (reading, self._propose_pairs(shown_reading))

    def apply_proposal(self, event: PageEvent) -> ComponentValues:
        """Move the workspace's proposal, if any, into the fields that are not the visitor's."""
        drawings = event.workspace.drawings
        values = FormValues(self.form, event.values)
        if drawings.proposal is None:
            return self._show_view(values.state, values.fields)
        (reading, pairs), drawings.proposal = drawings.proposal, None
        state = values.state.accept_reading(reading, pairs, values.edits)
        new_fields = {
            name: text for name, text in state.suggestions.items() if name not in values.edits
        }
        return self.show_state(state, values, new_fields)

    def show_state(
        self, state: ReadingState, values: FormValues, new_fields: dict[str, Any]
    ) -> ComponentValues:
        """Return the updates that store `state`, and replace some of the form's `values`."""
        updates = self._show_view(state, values.fields | new_fields)
        updates |= {self.form.reading_state: state.to_json(), self.form.reading_status_view: ""}
        for name, component in self.form.request_fields.items():
            if name in new_fields:
                updates[component] = new_fields[name]
        return updates

    def _read_metaphor(self, event: PageEvent, reading_count: int = 1) -> Iterator[ComponentValues]:
        """Read the metaphor. The visitor's own grounding guides the scene that is suggested."""
        edits = FormValues(self.form, event.values).edits
        yield from self._request_reading(event, edits.get("grounding"), reading_count)

    def _rewrite_scene(self, event: PageEvent) -> Iterator[ComponentValues]:
        values = FormValues(self.form, event.values)
        grounding = normalize_sentence(values.fields["grounding"], "grounding")
        scene_fields = {name: values.fields[name] for name in ("scene", "pairs")}
        state_update = {self.form.reading_state: values.state.discard_edits(scene_fields).to_json()}
        yield from self._request_reading(
            replace(event, values=event.values | state_update), grounding
        )
        if event.workspace.drawings.proposal:
            yield state_update

    def _request_reading(
        self, event: PageEvent, grounding: str | None, reading_count: int = 1
    ) -> Iterator[ComponentValues]:
        fields = FormValues(self.form, event.values).fields
        status_view = self.form.reading_status_view
        yield {status_view: render_view("status", "Reading…")}
        try:
            options = ReadingOptions(
                readings=reading_count,
                grounding=grounding,
                keep_vehicle=fields["keep_vehicle"],
                composition=fields["composition"],
                max_scene_words=self.service.generator.get_max_scene_words(fields["preset"]),
            )
            reading = yield from poll_future(self.service.submit_reading(fields["text"], options))
        except TropeError as error:
            yield {status_view: render_error(str(error))}
            return
        self.propose_reading(event, reading)
        if reading_count > 1 and not reading.alternatives:
            gr.Info("The reader found only one concept.")

    def _use_example(self, event: PageEvent) -> ComponentValues:
        return {self.form.request_fields["text"]: event.key}

    def _use_concept(self, event: PageEvent) -> ComponentValues:
        values = FormValues(self.form, event.values)
        concept = values.state.concepts[int(event.key)]
        state = values.state.accept_reading(concept, self._propose_pairs(concept), edits={})
        concept_fields: dict[str, Any] = {"text": concept.text, "composition": concept.composition}
        return self.show_state(state, values, concept_fields | state.suggestions)

    def _use_suggestion(self, event: PageEvent) -> ComponentValues:
        values = FormValues(self.form, event.values)
        return self.show_state(
            values.state, values, {event.key: values.state.suggestions[event.key]}
        )

    def _propose_pairs(self, reading: Reading) -> str:
        return format_pairs(self.service.propose_pairs(reading))

    def _show_view(self, state: ReadingState, fields: dict[str, str]) -> ComponentValues:
        edits = state.select_edits({name: fields[name] for name in WRITTEN_FIELDS})
        kept_fields = {name: state.suggestions.get(name) for name in edits}
        html = ""
        if state.reading:
            html = render_reading(state.reading, state.concepts, fields["scene"], kept_fields)
        return {self.form.reading_view: html}
