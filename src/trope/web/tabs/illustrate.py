"""The Illustrate tab: drawing one metaphor or its concepts, and restoring an image's settings."""

from collections.abc import Iterator
from concurrent.futures import CancelledError, Future
from contextlib import suppress
from dataclasses import replace

from trope import progress
from trope.errors import TropeError
from trope.illustration.record import Illustration
from trope.reading.record import Reading
from trope.web import uploads
from trope.web.events import ComponentValues, poll_future, preserve_values
from trope.web.schemas import IllustrateRequest
from trope.web.service import InferenceService
from trope.web.tabs.illustrate_form import IllustrateForm
from trope.web.tabs.illustrate_reading import ReadingPanel
from trope.web.tabs.illustrate_results import ResultsPanel
from trope.web.tabs.illustrate_series import SeriesPanel
from trope.web.tabs.illustrate_values import FormValues, get_settings_fields
from trope.web.tabs.wiring import EventBinder, PageEvent, scroll_after
from trope.web.workspace.drawings import ImageGroup
from trope.web.workspace.store import WorkspaceStore


class IllustrateTab:
    """Builds the tab in the current Gradio context, and handles its events."""

    def __init__(self, service: InferenceService, workspaces: WorkspaceStore) -> None:
        self.service = service
        self.form = form = IllustrateForm(service.drawing, has_judge=service.vision is not None)
        self.reading_panel = ReadingPanel(service, form)
        self.results_panel = ResultsPanel(service, form)
        restore_event = preserve_values("illustrate", form.fields)
        binder = EventBinder(restore_event, workspaces, form.fields, form.outputs)
        self.reading_panel.bind_events(binder)
        self.results_panel.bind_events(binder)
        SeriesPanel(service, form, self.results_panel).bind_events(binder)
        self._bind_events(binder)

    def _bind_events(self, binder: EventBinder) -> None:
        form, bind = self.form, binder.bind_handlers
        watch_job = self.results_panel.watch_job
        follow_drawing = (self._wait_for_reading, self.reading_panel.apply_proposal, watch_job)
        bind(binder.load_event.then, *follow_drawing)
        draw_event = bind(form.draw_button.click, self._start_drawing, ignore_repeats=True)
        bind(draw_event.success, *follow_drawing)
        concepts_event = bind(
            form.reading_view.draw_concepts, self._start_concepts, ignore_repeats=True
        )
        bind(concepts_event.success, watch_job)
        for event in (draw_event, concepts_event):
            scroll_after(event, "#job", "nearest")
        bind(form.images_view.reuse_settings, self._reuse_settings)
        bind(form.drop_zone.upload, self._restore_png)

    def _start_drawing(self, event: PageEvent) -> ComponentValues:
        """Start the job before the reading is done, so that Cancel and a reload apply to both."""
        drawings = event.workspace.drawings
        drawings.require_idle()
        values = FormValues(self.form, event.values)
        request = values.parse_request()
        settings = request.get_settings(self.service.drawing)
        reading_future = self._submit_reading(request, values)

        def generate_images() -> None:
            reading = reading_future.result()
            candidates = self.service.generator.generate_candidates(reading, settings)
            drawings.add_images(ImageGroup("candidates"), candidates)

        job = self.service.start_generation(settings, generate_images, enable_previews=True)
        drawings.set_job(job, reading_future)
        return self.results_panel.show_job(drawings)

    def _submit_reading(self, request: IllustrateRequest, values: FormValues) -> Future[Reading]:
        """Return the reading to draw. The reader runs only if the form does not hold it."""
        reading = values.state.find_reading(request.text, request.composition)
        if reading and request.grounding and request.scene:
            future: Future[Reading] = Future()
            future.set_result(replace(reading, grounding=request.grounding, scene=request.scene))
            return future
        max_scene_words = self.service.generator.get_max_scene_words(values.fields["preset"])
        return self.service.submit_reading(
            request.text, request.get_reading_options(max_scene_words)
        )

    def _wait_for_reading(self, event: PageEvent) -> Iterator[ComponentValues]:
        """Show the job until its reading is done, and then propose that reading for the fields."""
        drawings = event.workspace.drawings
        reading_future = drawings.job_reading
        if reading_future is None:
            yield self.results_panel.show_images(drawings)
            return
        yield from self.results_panel.watch_job(event, until=reading_future)
        # The job shows a reading's error. A reading outlasts a job that has no image model.
        with suppress(CancelledError, TropeError):
            reading = yield from poll_future(reading_future)
            if isinstance(reading, Reading):
                self.reading_panel.propose_reading(event, reading)
        drawings.job_reading = None

    def _start_concepts(self, event: PageEvent) -> ComponentValues:
        drawings = event.workspace.drawings
        drawings.require_idle()
        values = FormValues(self.form, event.values)
        settings = values.parse_settings(IllustrateRequest).get_settings(self.service.drawing)
        group = ImageGroup("concepts")

        def generate_images() -> None:
            for concept in progress.track_progress("Concepts", values.state.concepts):
                candidates = self.service.generator.generate_candidates(concept, settings)
                drawings.add_images(group, candidates[:1])

        drawings.set_job(
            self.service.start_generation(settings, generate_images, enable_previews=True)
        )
        return self.results_panel.show_job(drawings)

    def _reuse_settings(self, event: PageEvent) -> ComponentValues:
        _, image = event.workspace.drawings.get_image(event.key)
        return self._show_settings(event, Illustration.open(image.file.path))

    def _restore_png(self, event: PageEvent) -> ComponentValues:
        """Fill the form from a PNG's record. The model is never taken from the file."""
        drawings = event.workspace.drawings
        upload = next(event.iter_uploads())
        if isinstance(upload, TropeError):
            raise upload
        with uploads.redact_error_paths({upload.path: upload.name}):
            illustration = Illustration.open(upload.path)
        updates = self._show_settings(event, illustration)
        drawings.add_images(ImageGroup("restored"), [illustration])
        return updates | self.results_panel.show_images(drawings)

    def _show_settings(self, event: PageEvent, illustration: Illustration) -> ComponentValues:
        values = FormValues(self.form, event.values)
        fields = get_settings_fields(illustration, self.service.drawing)
        reading = Reading(**illustration.get_reading_fields())
        # Pairs that no parser found were the visitor's, and must not be found again.
        proposed_pairs = fields["pairs"] if illustration.parser else ""
        state = values.state.accept_reading(reading, proposed_pairs, edits={})
        return self.reading_panel.show_state(state, values, fields)
