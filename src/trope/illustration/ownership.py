"""The part of `Illustrator` that creates and owns its models."""

import os
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Self

from trope.config import Drawing
from trope.errors import ModelError
from trope.files import compute_fingerprint
from trope.illustration.backends import ImageBackend, PretrainedBackend, UserPipelineBackend
from trope.illustration.families import LONG_SCENE_WORDS, SHORT_SCENE_WORDS
from trope.illustration.parser import PromptParser, get_parser
from trope.illustration.scorer import ImageScorer, get_scorer
from trope.models import registry

if TYPE_CHECKING:
    from diffusers import DiffusionPipeline


class ModelOwner:
    """Owns an image model, a parser and a scorer, and loads each on first use."""

    def __init__(
        self, pipeline: "DiffusionPipeline", *, preset: str = "balanced", parser: str | None = None
    ) -> None:
        backend = UserPipelineBackend(pipeline)
        self.drawing = Drawing(preset=preset, parser=parser)
        self._backend: ImageBackend = backend
        self._parser = PromptParser(self.drawing.parser)
        self._scorer = ImageScorer(str(backend.load().device_config.device))

    @classmethod
    def from_pretrained(
        cls,
        model: str | os.PathLike[str] | None = None,
        *,
        preset: str = "balanced",
        url: str | None = None,
        loras: Sequence[str] = (),
        offload: bool = False,
        device: str = "auto",
        precision: str = "auto",
        parser: str | None = None,
        timeout: float = 120,
    ) -> Self:
        """Create an illustrator. No weights are loaded until `generate` or `load` is called.

        Args:
            model: a checkpoint's hub id, directory or safetensors file, or its name at `url`. None
                selects the preset's model.
            preset: the default sampling settings: "paper", "balanced", "fast" or "quality".
            url: an OpenAI-compatible image service. Its key is read from `TROPE_API_KEY`.
            loras: hub ids or paths of LoRAs to fuse into the model.
            offload: whether idle components are moved from the GPU to the CPU.
            device: "auto", "cpu", "cuda", "cuda:N" or "mps".
            precision: "auto", "float32", "bfloat16" or "float16".
            parser: a spaCy pipeline's name or directory.
            timeout: seconds to wait for the image service's response.

        Returns:
            A new illustrator, which shares no weights with any other.

        Raises:
            TropeError: an argument is invalid, or the device does not exist.
        """
        drawing = Drawing(
            preset=preset,
            model=None if model is None else os.fspath(model),
            url=url,
            loras=loras,  # type: ignore[arg-type]
            offload=offload,
            device=device,
            precision=precision,
            parser=parser,
            timeout=timeout,
        )
        return cls._from_components(
            drawing, _create_backend(drawing), PromptParser(drawing.parser), ImageScorer(device)
        )

    @classmethod
    def _from_registry(cls, drawing: Drawing) -> Self:
        backend = _create_backend(drawing)
        if isinstance(backend, PretrainedBackend):
            key = backend.get_registry_key()
            # A checkpoint takes gigabytes, so only the most recent one is kept.
            backend = registry.get_or_create(
                PretrainedBackend, key, partial(PretrainedBackend, drawing), max_instances=1
            )
        scorer = get_scorer(drawing.device)
        return cls._from_components(drawing, backend, get_parser(drawing.parser), scorer)

    @classmethod
    def _from_components(
        cls, drawing: Drawing, backend: ImageBackend, parser: PromptParser, scorer: ImageScorer
    ) -> Self:
        illustrator = cls.__new__(cls)
        illustrator.drawing = drawing
        illustrator._backend = backend
        illustrator._parser = parser
        illustrator._scorer = scorer
        return illustrator

    def load(self) -> Self:
        """Load the image model now instead of on first use.

        Returns:
            This illustrator.

        Raises:
            TropeError: the model cannot be loaded.
        """
        self._backend.load()
        return self

    @property
    def max_scene_words(self) -> int:
        """The length of scene to request from the reader: 30 words for CLIP, otherwise 60."""
        try:
            return self._backend.get_max_scene_words()
        except ModelError:  # generation then fails with the cause
            return LONG_SCENE_WORDS if self.drawing.preset == "quality" else SHORT_SCENE_WORDS

    def check_available(self) -> None:
        """Check that `generate` can start, without downloading or loading the image model.

        Raises:
            TropeError: the image model or the parser is neither on disk nor downloadable, or the
                model does not support the default settings.
        """
        self._backend.check_available(self.drawing, self._parser)

    def get_fingerprint(self) -> str:
        """Return a hash of the image model's weights, the parser and the default settings.

        Returns:
            A hexadecimal digest. For a loaded model it describes the weights in memory, even if
            their files have changed since. For the user's own pipeline, which can change at any
            time, no two calls return the same value.
        """
        backend_fingerprint = "unavailable"
        with suppress(ModelError):  # generation then fails with the cause
            backend_fingerprint = self._backend.get_fingerprint()
        parser_fingerprint = None if self.drawing.url else self._parser.get_fingerprint()
        return compute_fingerprint(self.drawing, backend_fingerprint, parser_fingerprint)


def _create_backend(drawing: Drawing) -> ImageBackend:
    if drawing.url and drawing.model:
        from trope.illustration.service import ServiceBackend

        return ServiceBackend(drawing.url, drawing.model, drawing.timeout)
    return PretrainedBackend(drawing)
