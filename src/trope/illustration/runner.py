"""The path from a sentence to a saved PNG file, for `trope.illustrate` and for batch jobs."""

import logging
from dataclasses import replace
from functools import cached_property, partial
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

from trope import files
from trope.data.paths import PathInput, is_file
from trope.errors import ModelError, TropeError
from trope.illustration.illustrator import Illustrator, get_illustrator
from trope.illustration.options import IllustrationOptions
from trope.illustration.record import Illustration, remove_directories
from trope.illustration.subjects import Subject, get_reading, get_text, needs_reader
from trope.reading.record import Reading
from trope.reading.tables import ReadingDraft
from trope.records import Failure

if TYPE_CHECKING:
    from trope.illustration.judging import VisionJudge

FILE_NAME_HASH_LENGTH = 12


class IllustrationRunner:
    """Reads, generates and saves, one image at a time. Not thread safe.

    Consecutive calls with the same subject share one reading.

    Args:
        options: the settings.
        output_directory: where `illustrate` saves its images. None saves nothing.
        always_read: whether a sentence is read, for its `Failure`, even if it cannot be drawn.
    """

    def __init__(
        self,
        options: IllustrationOptions,
        output_directory: PathInput | None = None,
        always_read: bool = True,
    ) -> None:
        self._options = options
        self._output_directory = None if output_directory is None else Path(output_directory)
        self._reader = options.get_reader()
        self._always_read = always_read
        self._is_model_checked = False
        self._last_subject: Subject | None = None
        self._last_reading: Reading | Failure | None = None

    @cached_property
    def illustrator(self) -> Illustrator:
        """The illustrator, whose weights this runner holds from first use."""
        return get_illustrator(self._options.drawing)

    @cached_property
    def _judge(self) -> "VisionJudge | None":
        if self._options.judge is None:
            return None
        from trope.illustration.judging import VisionJudge

        return VisionJudge(self._options.judge)

    def get_fingerprint(self, uses_reader: bool) -> str:
        """Return a hash of all that an image depends on, other than its subject and its seed."""
        options = self._options
        return files.compute_fingerprint(
            version("trope"),
            options.reading_options,
            options.candidates,
            options.retries,
            self._judge and self._judge.get_fingerprint(),
            self._reader.get_fingerprint() if uses_reader or options.retries else None,
            self.illustrator.get_fingerprint(),
        )

    def illustrate(self, subject: Subject, seed: int) -> Illustration | Failure:
        """Generate one image, and save it in the output directory as `STEM-HASH.png`.

        The hash covers the subject, the seed, the settings and the models. If the file exists, it
        is returned instead, and only its missing figures are generated. No file is overwritten.
        """
        if self._output_directory is None or not isinstance(subject, Subject):
            return self.illustrate_to_file(subject, seed, None)
        try:
            path = self._output_directory / self._get_file_name(subject, seed)
            if is_file(path):
                return self._save_figures(self._open_existing(subject, path), overwrite=False)
            files.require_output_available(path)
        except TropeError as error:
            return Failure(get_text(subject), str(error))
        return self.illustrate_to_file(subject, seed, path)

    def illustrate_to_file(
        self, subject: Subject, seed: int, path: Path | None, overwrite: bool = False
    ) -> Illustration | Failure:
        """Generate one image, and save it with its figures unless `path` is None."""
        reading = None
        try:
            reading = self._get_reading(subject)
            if isinstance(reading, Failure):
                return reading
            illustration = self._generate(reading, seed)
            if path is None:
                return illustration
            return self._save_figures(illustration.save(path, overwrite), overwrite)
        except TropeError as error:
            text = reading.text if reading else get_text(subject)
            return Failure(text, str(error), reading, is_model_error=isinstance(error, ModelError))

    def _generate(self, reading: Reading, seed: int) -> Illustration:
        options = self._options
        generate_candidates = partial(
            self.illustrator.generate_candidates,
            seeds=range(seed, seed + options.candidates),
            record_attention=options.maps,
            rank=self._judge is None,
        )
        if self._judge is None:
            return generate_candidates(reading)[0]
        from trope.illustration.judging_retries import generate_with_retries

        max_scene_words = self.illustrator.max_scene_words
        return generate_with_retries(
            reading,
            generate=generate_candidates,
            judge=self._judge,
            rewrite_scene=partial(self._reader.rewrite_scene, max_scene_words=max_scene_words),
            retries=options.retries,
            keep_vehicle=options.drawing.keep_vehicle,
        )[0]

    def _get_reading(self, subject: Subject) -> Reading | Failure:
        if self._last_reading is None or not self._is_last_subject(subject):
            options = self._options.reading_options
            if needs_reader(subject, options):
                self._check_image_model()
                options = replace(options, max_scene_words=self.illustrator.max_scene_words)
            self._last_reading = get_reading(subject, self._reader, options)
            self._last_subject = subject
        return self._last_reading

    def _check_image_model(self) -> None:
        """Report a model that cannot draw now, and not after the minute that a reading can take."""
        if self._is_model_checked:
            return
        try:
            self.illustrator.check_available()
        except ModelError as error:
            if not self._always_read:
                raise
            logging.getLogger("trope").warning("%s Only the reading follows.", error)
        self._is_model_checked = True

    def _is_last_subject(self, subject: Subject) -> bool:
        return isinstance(subject, Subject) and subject == self._last_subject

    def _get_file_name(self, subject: Subject, seed: int) -> str:
        # An `Illustration` is drawn from its reading alone.
        content = subject.get_reading_fields() if isinstance(subject, Illustration) else subject
        fingerprint = self.get_fingerprint(needs_reader(subject, self._options.reading_options))
        digest = files.compute_fingerprint(fingerprint, content, seed)
        stem = files.sanitize_file_stem(get_text(subject))
        return f"{stem}-{digest[:FILE_NAME_HASH_LENGTH]}.png"

    def _open_existing(self, subject: Subject, path: Path) -> Illustration:
        try:
            stored = Illustration.open(path)
        except TropeError:
            raise TropeError(f"{path} was modified after trope saved it. Move it away.") from None
        # The file names its models without their directories.
        reader_name = self._reader.config.model
        if isinstance(subject, Reading) and not isinstance(subject, ReadingDraft):
            reader_name = subject.reader
        if reader_name and remove_directories(reader_name) == stored.reader:
            stored = replace(stored, reader=reader_name)
        drawing = self._options.drawing
        stored = replace(stored, model=drawing.resolve_preset().model, loras=drawing.loras)
        # The subject's remaining seeds use this reading, which a server might not repeat.
        if not self._options.retries:  # after a retry, the stored scene is not the reader's first
            self._last_subject = subject
            self._last_reading = Reading(**stored.get_reading_fields())
        return stored

    def _save_figures(self, illustration: Illustration, overwrite: bool) -> Illustration:
        if not self._options.figure_names:
            return illustration
        comparison = self.illustrator.create_comparison(illustration)
        notes = list(illustration.notes)
        for name in self._options.figure_names:
            path = get_figure_path(Path(str(illustration.image)), name)
            if path.exists() and not overwrite:
                continue
            try:
                figure = comparison.plot_figure(name)
                with files.atomic_write(path, overwrite) as temporary_path:
                    figure.save(temporary_path)
            except TropeError as error:  # the image itself is already saved
                notes.append(f"The {name} figure was not saved. {error}")
        return replace(illustration, notes=tuple(notes))


def get_figure_path(image_path: Path, figure_name: str) -> Path:
    """Return `NAME.maps.png` or `NAME.sheet.png` for `NAME.png`."""
    return image_path.with_suffix(f".{figure_name}.png")
