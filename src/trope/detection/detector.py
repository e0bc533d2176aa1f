"""`trope.Detector`."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import chain, pairwise
from pathlib import Path
from typing import Any, Self

from trope import files, progress
from trope.config import PRECISIONS, Chat
from trope.data.columns import AD_COLUMNS
from trope.data.entries import Entry
from trope.data.images import get_image_name, open_image
from trope.data.text import validate_text
from trope.detection import storage
from trope.detection.features import downscale_image
from trope.detection.inputs import DecodedAd, ImageInputs, TextInputs, create_entries
from trope.detection.predictor import Predictor
from trope.detection.record import Detection
from trope.errors import ModelError, TropeError, require_choice
from trope.models.ocr import OcrEngine
from trope.parallel import map_parallel
from trope.records import Failure

BATCH_SIZE = 32


class Detector:
    """Says whether advertisements are metaphors, and gives their sentiment.

    It owns its encoders and its OCR engine, each of which is loaded on first use. Several threads
    may share one detector. Create it with `from_pretrained`.
    """

    def __init__(
        self, state: storage.DetectorState, device: str = "auto", precision: str = "auto"
    ) -> None:
        require_choice("precision", precision, PRECISIONS)
        self.device = device
        self.precision = precision
        self.predictor = Predictor(state, device, precision)
        self._ocr = OcrEngine()

    @classmethod
    def from_pretrained(
        cls,
        path: str | os.PathLike[str] | None = None,
        *,
        device: str = "auto",
        precision: str = "auto",
    ) -> Self:
        """Open a saved detector.

        Args:
            path: a directory that `train` or `save_pretrained` wrote. By default, the detector
                that comes with trope.
            device: "auto", "cpu", "cuda", "cuda:N" or "mps".
            precision: "auto", "float32", "bfloat16" or "float16".

        Raises:
            TropeError: `path` holds no detector, or a damaged one.
        """
        directory = storage.DEFAULT_DIRECTORY if path is None else Path(path)
        return cls(storage.load_state(directory), device, precision)

    def save_pretrained(self, path: str | os.PathLike[str]) -> None:
        """Save the detector in the current format.

        Args:
            path: a new or empty directory.
        """
        storage.save_state(self.predictor.state, Path(path))

    def predict(
        self,
        images: ImageInputs | None = None,
        texts: TextInputs | None = None,
        *,
        explain: bool = False,
        vision: Chat | None = None,
        ocr: bool = True,
        image_column: str | None = None,
        text_column: str | None = None,
    ) -> list[Detection | Failure]:
        """Return a verdict for each advertisement, in order, or a `Failure` for one that failed.

        Args:
            images: paths, PIL images, directories or tables, or a table in memory.
            texts: a text for each image, or texts alone. Where one is None, OCR reads the image.
            explain: return `ExplainedDetection`s.
            vision: with `explain`, a served vision model that describes each advertisement.
            ocr: whether OCR reads an image that has no text. If not, the image alone is judged.
            image_column: the table's column that holds the images.
            text_column: the table's column that holds the texts.

        Raises:
            TropeError: the arguments do not match, or a table or a model cannot be read.
        """
        columns = AD_COLUMNS.with_overrides(image_column, text_column)
        entries = list(create_entries(images, texts, columns))
        return self.predict_entries(entries, explain=explain, vision=vision, ocr=ocr)

    def predict_entries(
        self,
        entries: Sequence[Entry],
        *,
        explain: bool = False,
        vision: Chat | None = None,
        ocr: bool = True,
    ) -> list[Detection | Failure]:
        """Like `predict`, with its `explain`, `vision` and `ocr`, for `entries` already read."""
        batches = [entries[i : i + BATCH_SIZE] for i in range(0, len(entries), BATCH_SIZE)]
        results = self.predict_batches(batches, explain=explain, vision=vision, ocr=ocr)
        tracked = zip(results, progress.track_progress("Detecting", batches), strict=True)
        return [result for batch, _ in tracked for result in batch]

    def predict_batches(
        self,
        batches: Iterable[Sequence[Entry]],
        *,
        explain: bool = False,
        vision: Chat | None = None,
        ocr: bool = True,
    ) -> Iterator[list[Detection | Failure]]:
        """Like `predict`, with its `explain`, `vision` and `ocr`, for a stream of `batches`.

        OCR runs on one batch while the one before is encoded.
        """
        predict_ads = self._create_ad_predictor(explain, vision)
        has_started = threading.Event()
        decode = partial(self._decode_entry, ocr=ocr, on_ocr_start=has_started.set)
        with ThreadPoolExecutor(1) as prefetcher:
            futures = (prefetcher.submit(map_parallel, decode, batch) for batch in batches)
            for future, _ in pairwise(chain(futures, [None])):  # submits one batch ahead
                assert future
                future.add_done_callback(lambda _: has_started.set())
                has_started.wait()
                if not future.done():  # load while OCR runs, but not for an unreadable image
                    self.predictor.load_encoders()
                decoded = future.result()
                results = iter(predict_ads([ad for ad in decoded if isinstance(ad, DecodedAd)]))
                yield [ad if isinstance(ad, Failure) else next(results) for ad in decoded]

    @property
    def encoder_models(self) -> list[str]:
        """The hub ids or directories of the models that this detector loads."""
        specs = [
            *self.predictor.config.encoders.values(),
            self.predictor.state.metadata.text_classifier,
        ]
        return list(dict.fromkeys(spec.model for spec in specs if spec))

    @property
    def can_explain(self) -> bool:
        """Whether this detector's method supports `explain`."""
        return self.predictor.head.supports_explanations

    def get_fingerprint(self) -> str:
        """Return a string that is equal only for detectors that give the same verdicts."""
        return files.compute_fingerprint(self.predictor.get_fingerprint(), self._ocr.fingerprint)

    def __reduce__(self) -> tuple[Any, ...]:
        # A Ray worker loads the encoders for itself.
        return type(self), (self.predictor.state, self.device, self.precision)

    def _create_ad_predictor(
        self, explain: bool, vision: Chat | None
    ) -> Callable[[Sequence[DecodedAd]], Sequence[Detection | Failure]]:
        if not explain:
            if vision:
                raise TropeError("`vision` describes an explained verdict. Add `explain=True`.")
            return self.predictor.predict_ads
        if not self.can_explain:
            raise TropeError(
                "A SEMD detector has no explanations. Drop `explain`, or train another method."
            )
        from trope.detection.explanation import Explainer

        return Explainer(self.predictor, vision).explain_ads

    def _decode_entry(
        self, entry: Entry, ocr: bool, on_ocr_start: Callable[[], None]
    ) -> DecodedAd | Failure:
        name, text, image = get_image_name(entry.image), entry.text, None
        try:
            validate_text(text or "")
            if entry.image is not None:
                image = open_image(entry.image, entry.page)
                if text is None and ocr:
                    on_ocr_start()
                    text = self._ocr.read_text(image)
                image = downscale_image(image)
            text = text or ""
            self.predictor.require_usable_inputs(image is not None, text)
        except ModelError:
            raise
        except TropeError as error:
            return Failure(text, str(error), image=name, page=entry.page)
        return DecodedAd(name, entry.page, image, text)
