"""`Illustrator`, which owns the models that turn a reading into an image."""

import operator
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from PIL import Image

from trope.config import MAX_SEED, Drawing
from trope.errors import TropeError, require_choice, require_range
from trope.illustration.comparison import FIGURE_NAMES, Comparison
from trope.illustration.ownership import ModelOwner
from trope.illustration.record import Illustration
from trope.reading.record import Reading

MAX_CANDIDATES = 64


class Illustrator(ModelOwner):
    """Generates images of readings, with GOME's attribute binding.

    An illustrator owns its image model, its parser and its scorer, and loads each on first use. It
    is thread safe: concurrent calls use the image model one at a time.

    Args:
        pipeline: a loaded diffusers text-to-image pipeline. It runs on its own device, in its own
            precision, and is unchanged after each call. Do not call it from another thread while
            the illustrator is generating.
        preset: the default sampling settings: "paper", "balanced", "fast" or "quality".
        parser: a spaCy pipeline's name or directory.

    Attributes:
        drawing: the default settings of `generate`.

    Raises:
        TropeError: `pipeline` is not a diffusers pipeline, or `preset` is unknown.
    """

    def generate(
        self,
        reading: Reading,
        *,
        seed: int = 0,
        candidates: int = 1,
        preset: str | None = None,
        steps: int | None = None,
        size: tuple[int, int] | None = None,
        guidance: float | None = None,
        binding: bool | None = None,
        pairs: Sequence[tuple[str, str]] | None = None,
        style: str | None = None,
        keep_vehicle: bool | None = None,
        record_attention: bool = False,
    ) -> Illustration:
        """Generate an image of a reading. A setting that is None comes from `drawing`.

        Args:
            reading: the result of `Reader.read` or `trope.explain`.
            seed: the seed of the initial noise.
            candidates: how many images to generate, on consecutive seeds, from 1 to 64.
            preset: "paper", "balanced", "fast" or "quality". It selects settings, not the model.
            steps: the number of denoising steps.
            size: (width, height) in pixels, each a multiple of 8.
            guidance: the guidance scale.
            binding: whether to steer each attribute to its object. On by default.
            pairs: the (object, attribute) pairs to bind, instead of those that the parser finds.
            style: text that is appended to the prompt, such as "ink wash".
            keep_vehicle: whether the vehicle stays out of the negative prompt.
            record_attention: whether to keep the attention maps, which spares
                `plot_attention_maps` generating this image again.

        Returns:
            The image, or the candidate with the highest score.

        Raises:
            TropeError: a setting is invalid, a model cannot be loaded, the safety checker flagged
                every candidate, or the model's output is not finite.
        """
        require_range("candidates", candidates, 1, MAX_CANDIDATES)
        return self.generate_candidates(
            reading,
            range(seed, seed + candidates),
            preset=preset,
            steps=steps,
            size=size,
            guidance=guidance,
            binding=binding,
            pairs=pairs,
            style=style,
            keep_vehicle=keep_vehicle,
            record_attention=record_attention,
        )[0]

    def generate_candidates(
        self,
        reading: Reading,
        seeds: Iterable[int],
        *,
        preset: str | None = None,
        steps: int | None = None,
        size: tuple[int, int] | None = None,
        guidance: float | None = None,
        binding: bool | None = None,
        pairs: Sequence[tuple[str, str]] | None = None,
        style: str | None = None,
        keep_vehicle: bool | None = None,
        record_attention: bool = False,
        rank: bool = True,
    ) -> list[Illustration]:
        """Generate an image for each seed, in batches, and rank the images.

        Args:
            reading: the result of `Reader.read` or `trope.explain`.
            seeds: from 1 to 64 seeds. A single image is not scored.
            preset: as in `generate`.
            steps: as in `generate`.
            size: as in `generate`.
            guidance: as in `generate`.
            binding: as in `generate`.
            pairs: as in `generate`.
            style: as in `generate`.
            keep_vehicle: as in `generate`.
            record_attention: as in `generate`.
            rank: whether to score the images. Otherwise they are in the order of `seeds`.

        Returns:
            The images, highest `score` first. One that the safety checker flagged is left out, and
            its seed is in the others' `notes`.

        Raises:
            TropeError: as in `generate`.
        """
        if not isinstance(reading, Reading):
            raise TropeError(
                f"`reading` is a {type(reading).__name__}. Give the result of trope.explain."
            )
        seed_list = validate_seeds(seeds)
        require_range("candidates", len(seed_list), 1, MAX_CANDIDATES)
        drawing = self._override_settings(
            preset=preset,
            steps=steps,
            size=size,
            guidance=guidance,
            binding=binding,
            pairs=pairs,
            style=style,
            keep_vehicle=keep_vehicle,
        )
        is_ranked = rank and len(seed_list) > 1
        if is_ranked:  # fail before the slow generation
            self._backend.check_available(drawing, self._parser)
            self._scorer.load()
        illustrations = self._backend.generate_images(
            reading, drawing, seed_list, self._parser, record_attention
        )
        if not is_ranked:
            return illustrations
        scored_reading = replace(reading, excluded=()) if drawing.keep_vehicle else reading
        return self._scorer.rank_illustrations(scored_reading, illustrations)

    def plot_attention_maps(self, illustration: Illustration) -> Image.Image:
        """Plot each pair's attention over the steps, with and without binding, and the loss.

        Args:
            illustration: one of the two images. The other is generated from its settings.

        Returns:
            The figure.

        Raises:
            TropeError: the model or the prompt does not support binding.
        """
        return self.plot_figure("maps", illustration)

    def plot_comparison_sheet(self, illustration: Illustration) -> Image.Image:
        """Plot images of the raw metaphor, of the scene, and of the scene with binding.

        Args:
            illustration: one of the three images. The others are generated from its settings.

        Returns:
            The figure.

        Raises:
            TropeError: the model is an image service.
        """
        return self.plot_figure("sheet", illustration)

    def plot_figure(self, name: str, illustration: Illustration) -> Image.Image:
        """Plot a figure by name.

        Args:
            name: "maps" for `plot_attention_maps`, or "sheet" for `plot_comparison_sheet`.
            illustration: gives the reading, the seed and the settings.

        Returns:
            The figure.

        Raises:
            TropeError: `name` is unknown, or the figure cannot be made with this model.
        """
        require_choice("name", name, FIGURE_NAMES)
        return self.create_comparison(illustration).plot_figure(name)

    def create_comparison(self, illustration: Illustration) -> Comparison:
        """Return an object whose `plot_figure(name)` calls share the images that they generate.

        Args:
            illustration: gives the reading, the seed and the settings.
        """
        return Comparison(illustration, self.drawing, self._backend, self._parser)

    def _override_settings(self, **settings: Any) -> Drawing:
        overrides = {name: value for name, value in settings.items() if value is not None}
        return replace(self.drawing, **overrides)


def get_illustrator(drawing: Drawing) -> Illustrator:
    """Return an illustrator whose defaults are `drawing` and whose models are the registry's.

    The call loads nothing. Illustrators for the same checkpoint share its weights and its lock.

    Raises:
        TropeError: `drawing.device` does not exist.
    """
    return Illustrator._from_registry(drawing)


def validate_seeds(seeds: Iterable[int]) -> list[int]:
    """Return `seeds` as built-in integers, and raise `TropeError` if one is out of range."""
    seed_list = [operator.index(seed) for seed in seeds]
    for seed in seed_list:
        require_range("seed", seed, 0, MAX_SEED)
    return seed_list
