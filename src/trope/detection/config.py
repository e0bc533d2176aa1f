"""A detector's configuration: its method, its encoders and its seed."""

from dataclasses import dataclass, replace
from pathlib import Path

from trope.errors import MAX_RANDOM_SEED, require_choice, require_range
from trope.models.spec import MINILM, MINILM_REVISION, SIGLIP_IMAGE_SPEC, EncoderSpec

MBERT = "google-bert/bert-base-multilingual-cased"
VIT = "google/vit-base-patch16-224"
FUSIONS = ("add", "max", "concat")


@dataclass(frozen=True)
class DetectorConfig:
    """Stored in `detector.json` under the key `recipe`.

    Attributes:
        method: the name of the head, a key of `METHODS`.
        encoders: the encoder of "image", of "text", or of both.
        fusion: how SEMD joins its embeddings.
        sentiment_input: what SEMD's metaphor head is given: "predicted", "none" or "oracle".
        raw_text: keep case, punctuation and layout, as the paper did.
    """

    method: str
    encoders: dict[str, EncoderSpec]
    fusion: str = "concat"
    sentiment_input: str = "predicted"
    raw_text: bool = False
    seed: int = 0

    def __post_init__(self) -> None:
        require_choice("method", self.method, ("kernel", "semd"))
        require_choice("fusion", self.fusion, FUSIONS)
        require_range("seed", self.seed, 0, MAX_RANDOM_SEED)


KERNEL = DetectorConfig(
    "kernel",
    {
        "image": SIGLIP_IMAGE_SPEC,
        "text": EncoderSpec(MINILM, ("mean",), layers=8, revision=MINILM_REVISION),
    },
)
SEMD = DetectorConfig(
    "semd",
    {"image": EncoderSpec(VIT, ("max",)), "text": EncoderSpec(MBERT, ("first",), max_tokens=30)},
)
METHODS = {"kernel": KERNEL, "semd": SEMD}


def create_config(
    method: str, image_encoder: str | None = None, text_encoder: str | None = None
) -> DetectorConfig:
    """Return the method's configuration, with the given models in place of its encoders."""
    require_choice("method", method, METHODS)
    config = METHODS[method]
    encoders = dict(config.encoders)
    for modality, model in (("image", image_encoder), ("text", text_encoder)):
        default = encoders[modality]
        if model and model != default.model:
            source = str(Path(model).resolve()) if Path(model).is_dir() else model
            # Every model has tokens to pool, but not a pooled output or eight layers.
            encoders[modality] = EncoderSpec(source, default.pooling[:1], default.max_tokens)
    return replace(config, encoders=encoders)
