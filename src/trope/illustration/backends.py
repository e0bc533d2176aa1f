"""The owners of an image model. Importing this module imports no model library."""

from __future__ import annotations

import threading
import uuid
from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from trope.config import Drawing
from trope.files import compute_fingerprint
from trope.illustration.description import PIPELINE_CONFIG_FILE, ModelDescription
from trope.illustration.families import identify_family
from trope.illustration.parser import PromptParser
from trope.illustration.planning import plan_sampling
from trope.illustration.record import Illustration
from trope.reading.record import Reading

if TYPE_CHECKING:
    from trope.illustration.checkpoint import Checkpoint
    from trope.models.device import DeviceConfig

# Several of the user's pipelines, and several illustrators, can share one UNet.
_denoiser_locks: WeakKeyDictionary[Any, threading.RLock] = WeakKeyDictionary()


class ImageBackend(ABC):
    """Generates images for an `Illustrator`. Implementations are thread safe."""

    @abstractmethod
    def load(self) -> object:
        """Load the model if necessary."""

    @abstractmethod
    def check_available(self, drawing: Drawing, parser: PromptParser) -> None:
        """Raise `TropeError` if generation is known to fail. No weights are downloaded."""

    @abstractmethod
    def get_max_scene_words(self) -> int:
        """Return the length of scene that suits the model's text encoder."""

    @abstractmethod
    def get_fingerprint(self) -> str:
        """Return a string that is equal only for backends that generate the same images."""

    @abstractmethod
    def generate_images(
        self,
        reading: Reading,
        drawing: Drawing,
        seeds: Sequence[int],
        parser: PromptParser,
        record_attention: bool = False,
    ) -> list[Illustration]:
        """Generate an image for each seed, except those that a safety checker flags."""


class DiffusersBackend(ImageBackend):
    """Runs a local pipeline under a lock, because binding installs hooks on its UNet."""

    def __init__(self, lock: threading.RLock) -> None:
        self._lock = lock

    @abstractmethod
    def load(self) -> Checkpoint:
        """Load the model if necessary, and return it."""

    @abstractmethod
    def describe_model(self) -> ModelDescription:
        """Return the model's configuration, without loading its weights."""

    def check_available(self, drawing: Drawing, parser: PromptParser) -> None:
        plan = plan_sampling(self.describe_model(), drawing)
        if drawing.binding and plan.steered_fraction and drawing.pairs is None:
            parser.load()

    def get_max_scene_words(self) -> int:
        return identify_family(self.describe_model()).max_scene_words

    def generate_images(
        self,
        reading: Reading,
        drawing: Drawing,
        seeds: Sequence[int],
        parser: PromptParser,
        record_attention: bool = False,
    ) -> list[Illustration]:
        self.check_available(drawing, parser)  # before a download of gigabytes
        from trope.illustration.generation import generate_illustrations

        with self._lock:
            return generate_illustrations(
                self.load(), parser, reading, drawing, seeds, record_attention
            )


class PretrainedBackend(DiffusersBackend):
    """Loads the checkpoint that `drawing` names, on first use."""

    def __init__(self, drawing: Drawing) -> None:
        from trope.models.device import resolve_device

        super().__init__(threading.RLock())
        self._drawing = drawing
        self._model = drawing.resolve_preset().model
        self._requested_device = resolve_device(drawing.device, drawing.precision)
        self._checkpoint: Checkpoint | None = None
        self._loaded_revisions: list[str] = []

    def load(self) -> Checkpoint:
        from trope.illustration.estimates import warn_if_too_large
        from trope.illustration.loading import load_checkpoint

        with self._lock:
            if self._checkpoint is None:
                description = self.describe_model()
                device_config = self._resolve_device(description)
                warn_if_too_large(self._model, device_config, self._drawing.offload)
                checkpoint = load_checkpoint(description, device_config, self._drawing.offload)
                self._loaded_revisions = self._read_revisions()
                self._checkpoint = checkpoint
            return self._checkpoint

    def describe_model(self) -> ModelDescription:
        from trope.illustration import repository

        if self._checkpoint is not None:
            return self._checkpoint.description
        return repository.describe_model(self._model, self._drawing.loras)

    def check_available(self, drawing: Drawing, parser: PromptParser) -> None:
        from trope.illustration import loras, repository

        if self._checkpoint is None:
            repository.require_weights(self.describe_model(), self._requested_device.precision)
            for lora in self._drawing.loras:
                loras.fetch_lora(lora)
        super().check_available(drawing, parser)

    def get_fingerprint(self) -> str:
        config = self._resolve_device(self.describe_model())
        # Once loaded, the weights no longer follow their files.
        revisions = self._loaded_revisions or self._read_revisions()
        return compute_fingerprint(
            self._model, self._drawing.loras, revisions, config.device.type, config.precision
        )

    def get_registry_key(self) -> Hashable:
        """Return a value that differs whenever another backend would load other weights."""
        from trope.models import hub

        drawing = self._drawing
        names = (self._model, *drawing.loras)
        file_states = tuple(map(hub.get_local_state, names))
        # On a GPU, "auto" depends on the model's family, which is not known yet.
        is_gpu = self._requested_device.device.type != "cpu"
        precision = drawing.precision if is_gpu else None
        return names, file_states, drawing.offload, self._requested_device, precision

    def _resolve_device(self, description: ModelDescription) -> DeviceConfig:
        from trope.illustration.estimates import resolve_image_device

        family = identify_family(description)
        return resolve_image_device(self._drawing.device, self._drawing.precision, family)

    def _read_revisions(self) -> list[str]:
        from trope.models import hub

        model_revision = hub.get_revision(self._model, "model", PIPELINE_CONFIG_FILE)
        return [model_revision, *map(hub.get_local_state, self._drawing.loras)]


class UserPipelineBackend(DiffusersBackend):
    """Borrows a pipeline that the user loaded, and may go on using or modifying."""

    def __init__(self, pipeline: Any) -> None:
        from trope.illustration.loading import get_denoiser

        super().__init__(_denoiser_locks.setdefault(get_denoiser(pipeline), threading.RLock()))
        self._pipeline = pipeline

    def load(self) -> Checkpoint:
        from trope.illustration.loading import wrap_pipeline

        return wrap_pipeline(self._pipeline)

    def describe_model(self) -> ModelDescription:
        return self.load().description

    def get_fingerprint(self) -> str:
        # The user can change weights or adapters at any time, so no two calls are known to match.
        return uuid.uuid4().hex
