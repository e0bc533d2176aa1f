"""The server's models, each behind a queue."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from trope.config import Chat, Drawing
from trope.data.document_text import Document
from trope.data.sources import Entry
from trope.data.text import normalize_sentence, validate_text
from trope.detection.detector import Detector
from trope.detection.finding import FoundMetaphor, find_metaphors
from trope.detection.record import Detection
from trope.errors import ModelError, TropeError
from trope.illustration.illustrator import Illustrator
from trope.illustration.parser import get_parser
from trope.illustration.ranking import Ranked, rank
from trope.reading.options import ReadingOptions
from trope.reading.reader import Reader
from trope.reading.record import Reading
from trope.records import Failure
from trope.series.readings import read_series
from trope.web.generation import GenerationSettings, ImageGenerator
from trope.web.jobs import Job, JobManager
from trope.web.limits import MAX_ARTICLE_CHARACTERS, MAX_QUEUED_JOBS, MAX_QUEUED_REQUESTS
from trope.web.queues import InferenceQueue


class InferenceService:
    """Holds the models that the API and the page share, and queues the calls to them.

    Each `submit_*` and `start_*` method returns immediately, or raises `QueueFullError`.

    Args:
        reader: reads metaphors.
        illustrator: generates images. Given a `Drawing` instead, the service creates one, and a
            request's preset selects the image model unless the `Drawing` names one.
        detector: classifies advertisements.
        vision: the vision model that describes explained advertisements and judges images.

    Attributes:
        generator: the image model.
        drawing: the default settings for image generation.
        jobs: the image generation jobs.
        detection_jobs: the page's jobs that feed advertisements to the scoring queue.
    """

    def __init__(
        self,
        reader: Reader,
        illustrator: Illustrator | Drawing,
        detector: Detector,
        vision: Chat | None = None,
    ) -> None:
        self.reader = reader
        self.detector = detector
        self.vision = vision
        self.generator = ImageGenerator(illustrator, vision, self._rewrite_scene)
        self.drawing = self.generator.drawing
        self.jobs = JobManager(InferenceQueue("image generation", MAX_QUEUED_JOBS))
        self.detection_jobs = JobManager(InferenceQueue("detection", MAX_QUEUED_REQUESTS))
        self._parser = get_parser(self.drawing.parser)
        self._reading_queue = InferenceQueue("reading", MAX_QUEUED_REQUESTS)
        self._scoring_queue = InferenceQueue("scoring", MAX_QUEUED_REQUESTS)

    def submit_reading(self, text: str, options: ReadingOptions) -> Future[Reading]:
        """Queue `Reader.read` for one sentence.

        Raises:
            TropeError: `text` is not a valid sentence.
        """
        normalize_sentence(text)
        read_texts: partial[Any] = partial(self.reader.read, **vars(options))
        return self._reading_queue.submit_batch(read_texts, [text], _unwrap_reading)

    def submit_series_reading(
        self,
        article: str,
        metaphors: Sequence[FoundMetaphor],
        options: ReadingOptions,
        characters: Mapping[str, str] | None,
    ) -> Future[list[Reading | Failure]]:
        """Queue `read_series` for metaphors that were found in `article`."""
        return self._reading_queue.submit(
            lambda: read_series(metaphors, self.reader, options, characters, article)
        )

    def propose_pairs(self, reading: Reading) -> tuple[tuple[str, str], ...]:
        """Return the (object, attribute) pairs that generation would bind."""
        with suppress(TropeError):  # generation reports a missing parser
            return self._parser.propose_pairs(reading)
        return ()

    def submit_detection(
        self, entries: Sequence[Entry], explain: bool, ocr: bool = True
    ) -> Future[list[Detection | Failure]]:
        """Queue `Detector.predict_entries`. The vision model is used only with `explain`."""
        vision = self.vision if explain else None
        predict = partial(self.detector.predict_entries, explain=explain, vision=vision, ocr=ocr)
        return self._scoring_queue.submit_batch(predict, entries, list)

    def submit_finding(
        self, article: str, top: int | None = None, min_probability: float | None = None
    ) -> Future[list[FoundMetaphor]]:
        """Queue `trope.find_metaphors` for a text, which is never opened as a path.

        Raises:
            TropeError: `article` is too long.
        """
        validate_text(article, MAX_ARTICLE_CHARACTERS, "article")
        return self._scoring_queue.submit(
            lambda: find_metaphors(
                Document(article), top, min_probability=min_probability, detector=self.detector
            )
        )

    def submit_ranking(self, reading: Reading, images: Sequence[Path]) -> Future[list[Ranked]]:
        """Queue `trope.rank` for readable images. The vision model, if any, is the judge."""
        device, precision = self.drawing.device, self.drawing.precision

        def rank_images() -> list[Ranked]:
            try:
                return rank(reading, images, judge=self.vision, device=device, precision=precision)
            except TropeError as error:  # the input was validated, so the model is at fault
                raise ModelError(str(error)) from None

        return self._scoring_queue.submit(rank_images)

    def start_generation(
        self,
        settings: GenerationSettings,
        generate: Callable[[], Any],
        enable_previews: bool = False,
    ) -> Job:
        """Start a job that loads the image model, and then returns the result of `generate`.

        Args:
            settings: selects the image model.
            generate: may call `generator.generate_candidates` with `settings`.
            enable_previews: whether the job decodes a preview at each step.

        Raises:
            TropeError: `settings` has retries, and the server has no vision model.
        """
        self.generator.validate_settings(settings)

        def load_and_generate() -> Any:
            self.generator.load_model(settings.drawing.preset)
            return generate()

        return self.jobs.start_job(load_and_generate, enable_previews)

    def close(self) -> None:
        """Cancel all waiting work."""
        self.jobs.close()
        self.detection_jobs.close()
        self._reading_queue.close()
        self._scoring_queue.close()

    def _rewrite_scene(self, reading: Reading, feedback: str, max_scene_words: int) -> Reading:
        rewrite = partial(self.reader.rewrite_scene, reading, feedback, max_scene_words)
        return self._reading_queue.submit(rewrite).result()


def _unwrap_reading(results: list[Reading | Failure]) -> Reading:
    (result,) = results
    if isinstance(result, Failure):  # the text was validated, so the model is at fault
        raise ModelError(result.error)
    return result
