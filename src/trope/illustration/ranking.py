"""`trope.rank`."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from PIL import Image

from trope.config import Chat
from trope.data.frames import is_in_memory_table
from trope.data.images import EncodedImage, ImageInput, get_image_name, open_image
from trope.data.paths import is_directory, is_table_name
from trope.data.sources import AD_COLUMNS, Entry, iter_ads
from trope.data.tables import TableSources, list_sources
from trope.errors import TropeError
from trope.illustration.judging import VisionJudge
from trope.illustration.scorer import get_scorer
from trope.reading.api import ReaderInput, get_reader
from trope.reading.options import ReadingOptions
from trope.reading.record import Reading
from trope.records import Record, unwrap_single_result


@dataclass(frozen=True)
class Ranked(Record):
    """One image's rank, with the reasons for it.

    Attributes:
        image: the image's path, or None for a PIL image.
        score: higher is better. Scores are comparable only among the images of one metaphor.
            With a vision judge, it is the fraction of the questions that the image passed.
        rank: 1 for the best. Equal scores share a rank.
        reasons: sentences that explain the score: the vision judge's answers, or how the image
            differs from the others for the local judge.
        judge: the vision model's name, or None for the local judge.
        passed: whether the image passed every question, or None for the local judge.
    """

    image: str | None
    score: float
    rank: int
    reasons: tuple[str, ...] = ()
    judge: str | None = None
    passed: bool | None = None


def rank(
    text: str | Reading,
    images: Iterable[ImageInput] | TableSources,
    *,
    judge: Chat | None = None,
    reader: ReaderInput = None,
    culture: str | None = None,
    grounding: str | None = None,
    scene: str | None = None,
    tenor: str | None = None,
    vehicle: str | Sequence[str] | None = None,
    keep_vehicle: bool = False,
    composition: str = "meaning",
    image_column: str | None = None,
    device: str = "auto",
    precision: str = "auto",
) -> list[Ranked]:
    """Rank images by how well they convey a metaphor.

    Args:
        text: a sentence, or a `Reading` of one.
        images: paths, PIL images, directories, or tables with a column of images: files, or a
            DataFrame or another in-memory table.
        judge: a served vision model, which is sent the images with questions made from the reading.
            None selects the local judge.
        reader: a chat model's hub id or directory, a `Chat` or a `Reader`.
        culture: the language code whose associations apply. None selects the sentence's language.
        grounding: the grounding to use. Like the next three, it also replaces a `Reading`'s.
        scene: the scene to use. With `grounding` too, no reader is loaded.
        tenor: the tenor to use.
        vehicle: the vehicle, or several, to use.
        keep_vehicle: whether an image may show the vehicle without a penalty.
        composition: "meaning", or "fusion" or "juxtaposition", whose images show the vehicle too.
        image_column: the tables' column of images. By default, image.
        device: "auto", "cpu", "cuda", "cuda:N" or "mps", for the local judge and the reader.
        precision: "auto", "float32", "bfloat16" or "float16", for the local judge and the reader.

    Returns:
        A `Ranked` for each image, in the order given.

    Raises:
        TropeError: an image is missing or unreadable, the sentence cannot be read, or `judge`
            gives no valid answer.
    """
    vision_judge = None if judge is None else VisionJudge(judge)
    options = ReadingOptions(
        culture=culture,
        grounding=grounding,
        scene=scene,
        tenor=tenor,
        vehicle=vehicle,
        keep_vehicle=keep_vehicle,
        composition=composition,
    )
    resolved_reader = get_reader(reader, device, precision)
    names, sources = _list_images(images, image_column)
    if isinstance(text, str) or not sources:
        require_images(sources)
    if isinstance(text, Reading):
        reading = options.apply_to(text)
    else:
        reading = unwrap_single_result(resolved_reader.read([text], **vars(options)))
    if keep_vehicle:
        reading = replace(reading, excluded=())

    selected_judge = vision_judge or get_scorer(device, precision)
    verdicts = selected_judge.judge_images(reading, sources)
    results = []
    for name, verdict in zip(names, verdicts, strict=True):
        better_count = sum(other.score > verdict.score for other in verdicts)
        results.append(
            Ranked(
                image=name,
                score=verdict.score,
                rank=better_count + 1,
                reasons=verdict.reasons,
                judge=verdict.judge,
                passed=verdict.passed,
            )
        )
    return results


def require_images(sources: Sequence[ImageInput]) -> None:
    """Raise `TropeError` unless there are images and all can be decoded. Call before the reader."""
    if not sources:
        raise TropeError("There are no images to rank. Give at least one.")
    for source in sources:
        open_image(source)


def _list_images(
    images: Iterable[ImageInput] | TableSources, image_column: str | None
) -> tuple[list[str | None], list[ImageInput]]:
    """Return each image's name and its source, with directories and tables expanded."""
    columns = AD_COLUMNS.with_overrides(image_column, None)
    entries: list[Entry] = []
    arguments: list[Any] = [images] if isinstance(images, Image.Image) else list_sources(images)
    for source in arguments:
        entries += iter_ads([source], columns) if _is_image_collection(source) else [Entry(source)]

    names = []
    sources = []
    for number, entry in enumerate(entries, 1):
        if not isinstance(entry.image, str | os.PathLike | Image.Image | EncodedImage):
            raise TropeError(
                f"Image {number} of `images` is missing. Fill it in, or remove its row."
            )
        names.append(get_image_name(entry.image))
        sources.append(open_image(entry.image, entry.page) if entry.page else entry.image)
    return names, sources


def _is_image_collection(source: object) -> bool:
    if isinstance(source, str | os.PathLike):
        return is_directory(source) or is_table_name(Path(source))
    return is_in_memory_table(source)
