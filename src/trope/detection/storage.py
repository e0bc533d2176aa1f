"""The directory in which a detector is saved, and the migration of earlier formats."""

import hashlib
import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pydantic
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from trope import files
from trope.detection import domains
from trope.detection.arrays import Tensors
from trope.detection.config import DetectorConfig
from trope.detection.uncertainty import MIN_MARGIN
from trope.errors import TropeError
from trope.models.spec import EncoderSpec

FORMAT_VERSION = 2
METADATA_FILE = "detector.json"
WEIGHTS_FILE = "weights.safetensors"
CARD_FILE = "README.md"
DEFAULT_DIRECTORY = Path(__file__).parent / "default"


@dataclass(frozen=True)
class Metadata:
    """The content of `detector.json`, under its stored keys.

    Attributes:
        recipe: the method and the encoders.
        namers: the candidate names for each role and language, such as "source.en".
        uncertainty_margin: a probability less than this far from one half is uncertain.
        text_classifier: the encoder of a classifier for texts without an image, if there is one.
    """

    recipe: DetectorConfig
    namers: dict[str, domains.DomainVocabulary] = field(default_factory=dict)
    uncertainty_margin: float = MIN_MARGIN
    text_classifier: EncoderSpec | None = None
    text_uncertainty_margin: float = MIN_MARGIN


@dataclass(frozen=True, eq=False)
class DetectorState:
    """All that a detector has learned. The encoders' own weights are no part of it."""

    metadata: Metadata
    tensors: Tensors
    model_card: str = ""

    def compute_digest(self) -> str:
        """Return a hash that is equal only for equal states."""
        digest = hashlib.sha256(repr(self.metadata).encode())
        for _, tensor in sorted(self.tensors.items()):
            digest.update(tensor.tobytes())
        return digest.hexdigest()


def save_state(state: DetectorState, directory: Path) -> None:
    """Write a detector to `directory`, which must be new or empty."""
    stored = {"format_version": FORMAT_VERSION, **asdict(state.metadata)}
    # safetensors writes an array's memory as it lies, whatever its strides.
    weights = save({name: np.ascontiguousarray(t) for name, t in state.tensors.items()})
    with files.atomic_write(directory) as temporary_path:
        temporary_path.mkdir()
        metadata_text = json.dumps(stored, indent=1, ensure_ascii=False)
        (temporary_path / METADATA_FILE).write_text(metadata_text, "utf-8")
        (temporary_path / WEIGHTS_FILE).write_bytes(weights)
        (temporary_path / CARD_FILE).write_text(state.model_card, "utf-8")


def load_state(directory: Path) -> DetectorState:
    """Read a detector of any released format.

    Raises:
        TropeError: the directory holds no detector, a damaged one, or one of a later format.
    """
    fix = "Give `detector` a directory that `trope train` wrote."
    if not (directory / METADATA_FILE).is_file():
        raise TropeError(f"{directory} holds no {METADATA_FILE}. {fix}")
    try:
        stored: dict[str, Any] = json.loads((directory / METADATA_FILE).read_bytes())
        if stored["format_version"] > FORMAT_VERSION:
            raise TropeError(f"{directory} was saved by a later trope. Upgrade to open it.")
        metadata = pydantic.TypeAdapter(Metadata).validate_python(stored)
        tensors = load_file(directory / WEIGHTS_FILE)
        card_path = directory / CARD_FILE
        model_card = card_path.read_text("utf-8", "replace") if card_path.is_file() else ""
    except (KeyError, OSError, SafetensorError, TypeError, ValueError) as error:
        cause = str(error).splitlines()[0]
        raise TropeError(f"The detector in {directory} is damaged ({cause}). {fix}") from None
    if stored["format_version"] == 1:
        tensors |= _create_version_1_domain_weights(metadata)
    return DetectorState(metadata, tensors, model_card)


def _create_version_1_domain_weights(metadata: Metadata) -> Tensors:
    """Version 1 ranked names with fixed weights, and without the text tower."""
    weights = {"prior": 1.0, "prototype": 10.0, "mention": 2.5}
    array = np.array([weights.get(name, 0.0) for name in domains.FEATURE_NAMES], np.float32)
    return {
        f"domains.{key}.weights": array for key, namer in metadata.namers.items() if namer.names
    }
