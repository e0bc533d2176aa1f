"""The Illustrate tab's results: the job's progress, the images and their history."""

from collections.abc import Iterator
from concurrent.futures import Future
from functools import partial
from typing import Any

from trope.data.images import encode_data_url
from trope.illustration.record import Illustration
from trope.web.events import ComponentValues, is_pending_after_poll
from trope.web.generation import ImageModelError
from trope.web.jobs import Job
from trope.web.messages import translate_for_page
from trope.web.service import InferenceService
from trope.web.tabs.illustrate_form import IllustrateForm
from trope.web.tabs.wiring import EventBinder, PageEvent, scroll_after
from trope.web.views import render_error, render_view
from trope.web.workspace.drawings import DrawingHistory

PREVIEW_SIZE = 256
FIGURE_TITLES = {"maps": "Attention maps", "sheet": "With and without binding"}
IMAGE_MODEL_HINT = (
    "Reading works without an image model. To draw, start trope serve with --model and a hub id or"
    " directory, or with --image-url and a service."
)


class ResultsPanel:
    """Shows a workspace's job and images. The job's view never replaces an image."""

    def __init__(self, service: InferenceService, form: IllustrateForm) -> None:
        self.service = service
        self.form = form

    def bind_events(self, binder: EventBinder) -> None:
        """Register the handlers."""
        form, bind = self.form, binder.bind_handlers
        bind(form.job_view.cancel_job, self._cancel_job)
        scroll_after(bind(form.history_view.show_image, self._show_image), "#drawings", "nearest")
        bind(form.images_view.plot_maps, partial(self._start_figure, name="maps"), self.watch_job)
        bind(form.images_view.plot_sheet, partial(self._start_figure, name="sheet"), self.watch_job)

    def watch_job(
        self, event: PageEvent, until: Future[Any] | None = None
    ) -> Iterator[ComponentValues]:
        """Show the progress and each new image until the job ends, or `until` is done."""
        drawings = event.workspace.drawings
        shown_revision = None
        while (job := drawings.job) and job.is_active and not (until and until.done()):
            job.renew_lease()
            updates = self.show_job(drawings)
            if drawings.revision != shown_revision:
                shown_revision = drawings.revision
                updates |= self.show_images(drawings)
            yield updates
            is_pending_after_poll(until or job.future)
        yield self.show_job(drawings) | self.show_images(drawings)

    def show_job(self, drawings: DrawingHistory) -> ComponentValues:
        """Return the update that shows the job's progress, or why it gave no image."""
        job = drawings.job
        if job is None or job.status == "done":
            html = ""
        elif job.is_active:
            html = _render_progress(job, self._describe_stage(job, drawings.job_reading))
        elif job.error:
            html = render_error(job.error)
            if isinstance(job.future.exception(), ImageModelError):
                html += render_view("status", IMAGE_MODEL_HINT)
        else:
            html = render_view("status", "Cancelled.")
        return {self.form.job_view: html}

    def show_images(self, drawings: DrawingHistory) -> ComponentValues:
        """Return the updates of the large images and of the history."""
        group = drawings.shown_group
        if group is None:
            return {self.form.images_view: render_view("placeholder", self._get_placeholder())}
        has_figures = group.kind == "candidates" and not self.service.drawing.url
        return {
            self.form.images_view: render_view(
                "image_group", group, FIGURE_TITLES if has_figures else {}, translate_for_page
            ),
            self.form.history_view: render_view("history", drawings.groups, group),
        }

    def _describe_stage(self, job: Job, reading: Future[Any] | None) -> str:
        """Return what an active job is doing until it reports progress."""
        if job.status == "queued":
            return "Waiting in the queue"
        if reading and not reading.done():
            return "Reading"
        return "Loading the image model" if self.service.generator.is_loading else "Starting"

    def _get_placeholder(self) -> str:
        missing_model = self.service.generator.find_missing_model()
        if missing_model is None:
            return "The image appears here."
        download_notice = f"The first drawing downloads {missing_model}, which takes several GB."
        return f"{download_notice} {IMAGE_MODEL_HINT}"

    def _cancel_job(self, event: PageEvent) -> ComponentValues:
        event.workspace.drawings.cancel_job()
        return self.show_job(event.workspace.drawings)

    def _show_image(self, event: PageEvent) -> ComponentValues:
        drawings = event.workspace.drawings
        group, _ = drawings.get_image(event.key)
        drawings.show_group(group)
        return self.show_images(drawings)

    def _start_figure(self, event: PageEvent, name: str) -> ComponentValues:
        drawings = event.workspace.drawings
        drawings.require_idle()
        group, image = drawings.get_image(event.key)

        def plot_figure() -> None:
            figure = self.service.generator.plot_figure(name, Illustration.open(image.file.path))
            drawings.add_figure(group, FIGURE_TITLES[name], figure)

        drawings.set_job(self.service.jobs.start_job(plot_figure))
        return self.show_job(drawings)


def _render_progress(job: Job, stage: str) -> str:
    preview_url = encode_data_url(job.preview, PREVIEW_SIZE) if job.preview else None
    notices = [translate_for_page(notice) for notice in job.notices]
    return render_view("job_progress", job, stage, notices, preview_url)
