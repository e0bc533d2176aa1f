"""The images that a figure compares with a finished one, each generated at most once."""

from dataclasses import replace

from PIL import Image

from trope.config import Drawing
from trope.errors import TropeError
from trope.illustration.backends import ImageBackend
from trope.illustration.parser import PromptParser
from trope.illustration.record import UNSTEERED_NOTE, Illustration, restore_settings
from trope.reading.record import Reading

FIGURE_NAMES = ("maps", "sheet")


class Comparison:
    """Plots the figures of one illustration, which is itself one of their panels.

    Raises:
        TropeError: `illustration` came from an image service.
    """

    def __init__(
        self,
        illustration: Illustration,
        defaults: Drawing,
        backend: ImageBackend,
        parser: PromptParser,
    ) -> None:
        if defaults.url or illustration.seed is None:
            raise TropeError("Figures need a local image model, not an image service.")
        self._seed = illustration.seed
        self._reading = Reading(**illustration.get_reading_fields())
        self._drawing = restore_settings(illustration, defaults)
        self._backend = backend
        self._parser = parser
        self._images_by_binding = {illustration.binding: illustration}
        if any(note.startswith(UNSTEERED_NOTE) for note in illustration.notes):
            self._images_by_binding[True] = illustration  # binding was requested, in vain

    def plot_figure(self, name: str) -> Image.Image:
        """Plot "maps" or "sheet".

        Raises:
            TropeError: for "maps", the model or the prompt does not support binding.
        """
        from trope.illustration import figures

        bound = self._get_image(binding=True)
        if name == "sheet":
            raw_reading = replace(self._reading, scene=bound.text, grounding="", excluded=())
            raw = self._generate(raw_reading, replace(self._drawing, binding=False, pairs=()))
            return figures.plot_comparison_sheet(raw, self._get_image(binding=False), bound)
        if not bound.binding:
            raise TropeError("Attention maps need a model and a prompt that binding supports.")
        return figures.plot_attention_maps(
            self._get_image(binding=True, needs_attention=True),
            self._get_image(binding=False, needs_attention=True),
        )

    def _get_image(self, binding: bool, needs_attention: bool = False) -> Illustration:
        image = self._images_by_binding.get(binding)
        if image is None or (needs_attention and image.attention is None):
            image = self._generate(self._reading, replace(self._drawing, binding=binding))
            self._images_by_binding[binding] = image
        return image

    def _generate(self, reading: Reading, drawing: Drawing) -> Illustration:
        return self._backend.generate_images(
            reading, drawing, [self._seed], self._parser, record_attention=True
        )[0]
