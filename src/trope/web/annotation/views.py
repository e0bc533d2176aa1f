"""The HTML of the Annotate and Study tabs, in which all user text is escaped."""

import math
from importlib.resources import files

from PIL import Image

from trope.data.images import encode_data_url
from trope.data.labels import SENTIMENTS
from trope.data.templates import load_template
from trope.research.annotation import ballots
from trope.research.annotation.ads import AnnotationTask
from trope.research.annotation.history import HistoryItem, PersonalProgress
from trope.web.annotation.schemas import WorkerRequest

STYLE_SHEETS = ("web/annotation/task_queue.css",)
SCRIPTS = (
    "web/annotation/drafts.js",
    "web/annotation/shortcuts.js",
    "web/annotation/task_queue.js",
)
MAX_IMAGE_PIXELS = 6_000_000
MAX_JPEG_SIDE = 65_000
BALLOT_JPEG_QUALITY = 92


def render_tab(tab_name: str) -> str:
    """Render the "annotate" or the "study" tab as it is before anyone presses Start."""
    return _render_macro(tab_name, "tab")


def render_standalone_page(tab_name: str) -> str:
    """Render a whole document that holds only the "annotate" or the "study" tab."""
    return load_template("web/annotation/standalone.html").render(
        tab_name=tab_name,
        tab=render_tab(tab_name),
        style_sheets=map(_read_asset, ("web/zoom.css", *STYLE_SHEETS)),
        scripts=map(_read_asset, ("web/zoom.js", *SCRIPTS)),
    )


def render_step(
    request: WorkerRequest, progress: PersonalProgress, task: AnnotationTask | ballots.Ballot | None
) -> str:
    """Render a person's progress, and under it the task's form or the closing message.

    Args:
        request: the name and the role, as the page shows them.
        progress: that person's counts.
        task: the advertisement or ballot to answer, or None if there is none.
    """
    if isinstance(task, AnnotationTask):
        image_url = _encode_ad_image(task.image) if task.image else None
        content = _render_macro("annotate", "form", task, image_url, SENTIMENTS)
    elif task is not None:
        image_urls = [
            encode_data_url(candidate.image, ballots.IMAGE_SIZE, BALLOT_JPEG_QUALITY)
            for candidate in task.candidates
        ]
        content = _render_macro("study", "form", task, image_urls)
    else:
        content = _render_macro("common", "closing_message", request, progress)
    return _render_macro("common", "progress", request, progress) + content


def render_history(history: list[HistoryItem]) -> str:
    """Render the list of one person's skipped and answered items."""
    return _render_macro("common", "history", history)


def _encode_ad_image(image: Image.Image) -> str:
    """Limit the area and not the longer side, so that a tall poster stays legible when zoomed."""
    scale = math.sqrt(MAX_IMAGE_PIXELS / (image.width * image.height))
    return encode_data_url(image, min(int(max(image.size) * scale), MAX_JPEG_SIDE))


def _render_macro(template_name: str, macro_name: str, *arguments: object) -> str:
    template = load_template(f"web/annotation/{template_name}.html")
    return str(getattr(template.module, f"render_{macro_name}")(*arguments))


def _read_asset(path: str) -> str:
    return files("trope").joinpath(path).read_text("utf-8")
