"""The images of a workspace, and the drawing that is in progress."""

from collections.abc import Iterable
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any, Literal

from PIL import Image

from trope.data.rows import Row
from trope.detection.finding import FoundMetaphor
from trope.errors import TropeError
from trope.files import sanitize_file_stem
from trope.illustration.record import Illustration
from trope.reading.record import Reading
from trope.records import as_dict
from trope.web.exports import encode_png
from trope.web.jobs import Job
from trope.web.workspace.files import MISSING_ITEM_MESSAGE, FileStore, StoredFile

GroupKind = Literal["candidates", "concepts", "series", "restored"]


@dataclass(frozen=True)
class StoredImage:
    """An illustration whose pixels are on disk.

    Attributes:
        file: the PNG, which holds the record too.
        record: the illustration as a dict.
    """

    file: StoredFile
    record: Row


@dataclass(eq=False)
class ImageGroup:
    """The images of one request, which are shown together.

    Attributes:
        kind: what the images are to each other.
        images: in display order.
        figures: the attention maps, the comparison and the contact sheet, by title.
        errors: the cause for each sentence of a series that has no image.
    """

    kind: GroupKind
    images: list[StoredImage] = field(default_factory=list)
    figures: dict[str, StoredFile] = field(default_factory=dict)
    errors: list[str] = field(default_factory=list)


class DrawingHistory:
    """Every image that a browser tab has drawn or restored, and its work in progress.

    Attributes:
        groups: the groups that have an image, oldest first.
        shown_group: the group that is shown large.
        job: the latest job, which may have ended.
        job_reading: the reading or the readings for which `job` waits.
        proposal: a reading and its pairs, until they are moved into the form.
        article: the text in which metaphors were last found.
        found_metaphors: its metaphors, the most probable first.
        revision: a counter that increases whenever the views of the images are outdated.
    """

    def __init__(self, files: FileStore) -> None:
        self.groups: list[ImageGroup] = []
        self.shown_group: ImageGroup | None = None
        self.job: Job | None = None
        self.job_reading: Future[Any] | None = None
        self.proposal: tuple[Reading, str] | None = None
        self.article = ""
        self.found_metaphors: list[FoundMetaphor] = []
        self.revision = 0
        self._files = files

    def add_images(self, group: ImageGroup, illustrations: Iterable[Illustration]) -> None:
        """Store illustrations in `group`, and show that group."""
        for illustration in illustrations:
            name = f"{sanitize_file_stem(illustration.text)}.png"
            file = self._files.add_file(illustration.encode_png(), name, "image/png")
            group.images.append(StoredImage(file, as_dict(illustration)))
        if group not in self.groups:
            self.groups.append(group)
        self.show_group(group)

    def add_figure(self, group: ImageGroup, title: str, figure: Image.Image) -> None:
        """Store a figure in `group`, and show that group."""
        name = f"{sanitize_file_stem(title)}.png"
        file = self._files.add_file(encode_png(figure), name, "image/png")
        # A new dict, because other threads iterate over the current one.
        group.figures = group.figures | {title: file}
        self.show_group(group)

    def show_group(self, group: ImageGroup) -> None:
        """Make `group` the one that is shown large."""
        self.shown_group = group
        self.revision += 1

    def get_image(self, key: str) -> tuple[ImageGroup, StoredImage]:
        """Return the image whose file has this `key`, and its group.

        Raises:
            TropeError: there is no such image.
        """
        for group in self.groups:
            for image in group.images:
                if image.file.key == key:
                    return group, image
        raise TropeError(MISSING_ITEM_MESSAGE)

    def require_idle(self) -> None:
        """Raise `TropeError` if a job is in progress."""
        if self.job and self.job.is_active:
            raise TropeError("A drawing is in progress. Wait for it, or cancel it.")

    def set_job(self, job: Job, reading: Future[Any] | None = None) -> None:
        """Follow a new job, which ends if the page stops watching it."""
        job.renew_lease()
        self.job, self.job_reading = job, reading

    def cancel_job(self) -> None:
        """Cancel the job, and the reading for which it waits."""
        if self.job and self.job.is_active:
            self.job.cancel()
        if self.job_reading:
            self.job_reading.cancel()
