"""Image generation for the server's jobs: the model of each preset, the judge and its retries."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from PIL import Image

from trope import progress
from trope.config import Chat, Drawing
from trope.errors import ModelError, SafetyCheckerError, TropeError
from trope.illustration.api import get_illustrator
from trope.illustration.illustrator import Illustrator
from trope.illustration.judging import VisionJudge, validate_judge
from trope.illustration.judging_retries import generate_with_retries
from trope.illustration.record import Illustration
from trope.illustration.repository import has_weights_on_disk
from trope.reading.record import Reading
from trope.records import Failure
from trope.series.drawing import DEFAULT_STYLE

SceneRewriter = Callable[[Reading, str, int], Reading]
"""Takes the arguments of `Reader.rewrite_scene`."""


class ImageModelError(ModelError):
    """The image model is neither on disk nor downloadable. Reading is still possible."""


@dataclass(frozen=True)
class GenerationSettings:
    """What one request sets.

    Attributes:
        drawing: the server's `Drawing`, with the request's settings applied.
        seeds: the candidates' seeds.
        retries: the maximum number of new scenes, while the vision judge rejects the images.
    """

    drawing: Drawing
    seeds: range
    retries: int = 0


class ImageGenerator:
    """Holds the image model. Only the job queue's worker thread may load it or generate.

    Args:
        illustrator: generates the images. Given a `Drawing` instead, a request's preset selects
            the image model, unless the `Drawing` names one.
        judge: the vision model that judges the images, instead of the local scorer.
        rewrite_scene: writes the scene of a retry.

    Attributes:
        illustrator: the current image model.
        drawing: the default settings.
        is_loading: whether `load_model` is running.
    """

    def __init__(
        self, illustrator: Illustrator | Drawing, judge: Chat | None, rewrite_scene: SceneRewriter
    ) -> None:
        self._selects_model = isinstance(illustrator, Drawing)
        if isinstance(illustrator, Drawing):
            illustrator = get_illustrator(illustrator)
        self.illustrator = illustrator
        self.drawing = illustrator.drawing
        self.is_loading = False
        self._judge_config = judge
        self._judge = VisionJudge(judge) if judge else None
        self._rewrite_scene = rewrite_scene

    def validate_settings(self, settings: GenerationSettings) -> None:
        """Raise `TropeError` if `settings` has retries and the server has no vision model."""
        validate_judge(self._judge_config, settings.retries)

    def get_max_scene_words(self, preset: str) -> int:
        """Return the length of scene that the image model of `preset` takes. It loads nothing."""
        return self._get_illustrator(preset).max_scene_words

    def find_missing_model(self) -> str | None:
        """Return the default image model's hub id if the first job would have to download it."""
        if self.drawing.url or not self._selects_model:
            return None
        model = self.drawing.resolve_preset().model
        return None if has_weights_on_disk(model) else model

    def load_model(self, preset: str) -> None:
        """Load the image model of `preset`, in place of any other.

        Raises:
            ImageModelError: it cannot be downloaded or loaded.
        """
        # Replaced and not kept as well, because a checkpoint takes gigabytes.
        self.illustrator = self._get_illustrator(preset)
        self.is_loading = True
        try:
            self.illustrator.load()
        except ModelError as error:
            raise ImageModelError(str(error)) from None
        finally:
            self.is_loading = False

    def generate_candidates(
        self, reading: Reading, settings: GenerationSettings
    ) -> list[Illustration]:
        """Return an image for each seed, the best first. Call `load_model` first."""
        if self._judge is None:
            return self._generate(reading, settings, rank=True)
        max_scene_words = self.illustrator.max_scene_words
        return generate_with_retries(
            reading,
            generate=partial(self._generate, settings=settings, rank=False),
            judge=self._judge,
            rewrite_scene=lambda old, feedback: self._rewrite_scene(old, feedback, max_scene_words),
            retries=settings.retries,
            keep_vehicle=settings.drawing.keep_vehicle,
        )

    def iter_series(
        self, readings: Sequence[Reading | Failure], settings: GenerationSettings
    ) -> Iterator[Illustration | Failure]:
        """Yield the best image of each reading, all in one style. Call `load_model` first.

        Raises:
            TropeError: no reading could be drawn, or `settings` do not suit the model.
        """
        drawing = replace(settings.drawing, style=settings.drawing.style or DEFAULT_STYLE)
        series_settings = replace(settings, drawing=drawing)
        errors = []
        for reading in progress.track_progress("Series", readings):
            record = self._generate_best(reading, series_settings)
            if isinstance(record, Failure):
                errors.append(record.error)
            yield record
        if len(errors) == len(readings):
            raise TropeError(errors[0])

    def plot_figure(self, name: str, illustration: Illustration) -> Image.Image:
        """Return the figure "maps" or "sheet" for an illustration."""
        self.load_model(illustration.preset or self.illustrator.drawing.preset)
        return self.illustrator.plot_figure(name, illustration)

    def _generate_best(
        self, reading: Reading | Failure, settings: GenerationSettings
    ) -> Illustration | Failure:
        if isinstance(reading, Failure):
            return reading
        try:
            return self.generate_candidates(reading, settings)[0]
        except SafetyCheckerError as error:
            return Failure(reading.text, str(error), reading)

    def _generate(
        self, reading: Reading, settings: GenerationSettings, rank: bool
    ) -> list[Illustration]:
        drawing = settings.drawing
        return self.illustrator.generate_candidates(
            reading,
            settings.seeds,
            preset=drawing.preset,
            steps=drawing.steps,
            size=drawing.size,
            guidance=drawing.guidance,
            binding=drawing.binding,
            pairs=drawing.pairs,
            style=drawing.style,
            keep_vehicle=drawing.keep_vehicle,
            rank=rank,
        )

    def _get_illustrator(self, preset: str) -> Illustrator:
        illustrator = self.illustrator
        drawing = replace(self.drawing, preset=preset)
        has_same_model = (
            drawing.resolve_preset().model == illustrator.drawing.resolve_preset().model
        )
        return (
            illustrator if has_same_model or not self._selects_model else get_illustrator(drawing)
        )
