"""The path from a document to a series, for `trope.illustrate_series` and for the command."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from PIL import Image

from trope.data.document_text import DocumentSource, read_document
from trope.data.images import encode_data_url
from trope.data.paths import PathInput
from trope.detection.finding import find_metaphors
from trope.errors import TropeError, require_range
from trope.illustration.illustrator import validate_seeds
from trope.illustration.options import IllustrationOptions
from trope.illustration.record import Illustration
from trope.illustration.runner import IllustrationRunner
from trope.reading.record import Reading
from trope.records import Failure, Record
from trope.series.contact_sheet import create_contact_sheet
from trope.series.output import SeriesOutput
from trope.series.readings import read_series, select_series

DEFAULT_STYLE = "Editorial illustration, ink and watercolour, muted palette"
MAX_SERIES_LENGTH = 100
MIN_PROBABILITY = 0.2
"""A doubtful metaphor may complete a series, but a plainly literal sentence may not."""
NOTEBOOK_SHEET_PIXELS = 1600

logger = logging.getLogger("trope")


@dataclass(frozen=True)
class Series(Record):
    """The illustrations of one document.

    Attributes:
        illustrations: in the document's order, with a `Failure` for each that was not generated.
        picture: the pixels of the contact sheet, or None if every image failed.
        contact_sheet: the path of the saved contact sheet, or None.
    """

    illustrations: tuple[Illustration | Failure, ...]
    picture: Image.Image | None = field(default=None, repr=False, compare=False)
    contact_sheet: str | None = None

    def _repr_html_(self) -> str:
        if self.picture is None:
            return super()._repr_html_()
        return f'<img alt="" src="{encode_data_url(self.picture, NOTEBOOK_SHEET_PIXELS)}">'


class SeriesRunner:
    """Finds, reads, generates and saves. `trope.illustrate_series` documents the arguments.

    Raises:
        TropeError: a seed or `output` is invalid.
    """

    def __init__(
        self,
        options: IllustrationOptions,
        seeds: Iterable[int],
        output: PathInput | None,
        overwrite: bool,
    ) -> None:
        if options.drawing.style is None:
            options = replace(options, drawing=replace(options.drawing, style=DEFAULT_STYLE))
        self._options = options
        self._seeds = validate_seeds(seeds)
        self._output = None if output is None else SeriesOutput(output, overwrite)
        self._runner = IllustrationRunner(options, self._output.directory if self._output else None)

    def read_metaphors(
        self, source: DocumentSource, count: int, characters: Mapping[str, str] | None
    ) -> list[Reading | Failure]:
        """Find and read the `count` most probable metaphors of `source`.

        Raises:
            TropeError: the document is unreadable or has no metaphor, or a model is unavailable.
        """
        require_range("find", count, 1, MAX_SERIES_LENGTH)
        document = read_document(source)
        illustrator = self._runner.illustrator
        illustrator.check_available()  # before minutes of reading
        device = self._options.drawing.device
        matches = find_metaphors(document, min_probability=MIN_PROBABILITY, device=device)
        metaphors = select_series(matches, count)
        if not metaphors:
            raise TropeError("No metaphor was found in the document. Give the sentences to draw.")
        if len(metaphors) < count:
            logger.warning("The document has only %d of the %d metaphors.", len(metaphors), count)
        word_limit = illustrator.max_scene_words
        options = replace(self._options.reading_options, max_scene_words=word_limit)
        reader = self._options.get_reader()
        return read_series(metaphors, reader, options, characters, document.source)

    def iter_illustrations(
        self, readings: Iterable[Reading | Failure]
    ) -> Iterator[Illustration | Failure]:
        """Yield the result for each reading with each seed, as soon as it is ready."""
        for reading in readings:
            if isinstance(reading, Failure):
                yield reading
                continue
            for seed in self._seeds:
                yield self._runner.illustrate(reading, seed)

    def finish_series(self, results: Sequence[Illustration | Failure]) -> Series:
        """Create the contact sheet of `results`, and save it and the table.

        Raises:
            TropeError: a file cannot be written.
        """
        illustrations = [result for result in results if isinstance(result, Illustration)]
        sheet = create_contact_sheet(illustrations) if illustrations else None
        sheet_path = None
        if self._output:
            self._output.save_table(results)
            if sheet:
                sheet_path = str(self._output.save_contact_sheet(sheet, illustrations))
        return Series(tuple(results), sheet, sheet_path)
