"""The systems that are compared. Each turns a split and a seed into test predictions."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Protocol

import numpy as np

from trope import progress
from trope.config import Chat
from trope.data.examples import Example
from trope.data.labels import SENTIMENTS
from trope.detection.arrays import Predictions
from trope.detection.config import MBERT, SEMD, VIT, DetectorConfig
from trope.detection.features import Featurizer
from trope.detection.heads import get_head_class
from trope.detection.heads.base import Head
from trope.detection.heads.semd import SemdHead
from trope.detection.training import fit_head
from trope.errors import TropeError
from trope.models.chat.base import (
    ChatModel,
    FewShotPrompt,
    Field,
    GenerationRequest,
    require_outputs,
)
from trope.models.chat.factory import create_chat_model
from trope.research.benchmarks.multimm.fine_tuning import fine_tune_and_predict
from trope.research.benchmarks.multimm.partitions import Split

RESNET = "microsoft/resnet-50"
TEXT_ENCODERS = {
    MBERT: "mBERT",
    "FacebookAI/xlm-roberta-base": "XLM-R",
    "sentence-transformers/LaBSE": "LaBSE",
}
IMAGE_ENCODERS = {"timm/vgg16.tv_in1k": "VGG16", RESNET: "ResNet50", VIT: "ViT"}
PAIRS = {f"{MBERT}+{RESNET}": "mBERT-Res"}
NO_IMAGES_MESSAGE = "The data has no images."
CHAT_BATCH_SIZE = 16
MAX_TEXT_CHARACTERS = 1000
ZERO_SHOT_PROMPT = FewShotPrompt(
    "You label advertisements, and reply in JSON. metaphor: true if the advertisement presents one"
    " thing in terms of a different kind of thing, and false if it is literal. sentiment: negative,"
    " neutral or positive."
)
ZERO_SHOT_FIELDS = [
    Field("metaphor", bool, lambda _: 'value: "true" | "false"'),
    Field(
        "sentiment",
        Literal["negative", "neutral", "positive"],
        lambda _: 'value: /"(negative|neutral|positive)"/',
    ),
]


class System(Protocol):
    """Systems with equal `repr` give equal predictions."""

    def predict(self, split: Split, seed: int) -> Predictions: ...


@dataclass(frozen=True)
class RandomSystem:
    def predict(self, split: Split, seed: int) -> Predictions:
        rng = np.random.default_rng([seed, *b"".join(split.test[0].identity_keys)])
        return Predictions(rng.random(len(split.test)), rng.dirichlet(np.ones(3), len(split.test)))


@dataclass(frozen=True)
class TrainedSystem:
    """A head on frozen encoders, or with `fine_tune`, SEMD's head and its encoders together."""

    config: DetectorConfig
    device: str
    precision: str
    fine_tune: bool = False

    def predict(self, split: Split, seed: int) -> Predictions:
        config = replace(self.config, seed=seed)
        if "image" in config.encoders and not split.has_images:
            raise TropeError(NO_IMAGES_MESSAGE)
        is_oracle = config.sentiment_input == "oracle"
        if is_oracle and all(example.sentiment < 0 for example in split.train):
            raise TropeError("The data has no sentiment.")
        if self.fine_tune:
            return fine_tune_and_predict(config, split, self._featurizer)
        head = self._fit_head(config, split)
        embeddings = self._featurizer.encode_examples(split.test)
        if is_oracle and isinstance(head, SemdHead):
            gold_sentiment = np.array([example.sentiment for example in split.test])
            return head.predict(embeddings, len(split.test), gold_sentiment)
        return head.predict(embeddings, len(split.test))

    def to_paper_protocol(self) -> "TrainedSystem":
        """Return this system with raw text and, if sentiment is an input, the gold label."""
        config = replace(self.config, raw_text="text" in self.config.encoders)
        if config.sentiment_input == "predicted" and get_head_class(config.method) is SemdHead:
            config = replace(config, sentiment_input="oracle")
        return replace(self, config=config)

    @cached_property
    def _featurizer(self) -> Featurizer:
        return Featurizer(self.config.encoders, self.config.raw_text, self.device, self.precision)

    def _fit_head(self, config: DetectorConfig, split: Split) -> Head:
        if get_head_class(config.method).uses_validation:
            return fit_head(config, self._featurizer, split.train, split.validation)[0]
        return fit_head(config, self._featurizer, split.train + split.validation)[0]


@dataclass(frozen=True)
class ZeroShotSystem:
    """A chat model, which decodes greedily and so ignores the seed."""

    chat: Chat
    uses_images: bool

    def predict(self, split: Split, seed: int) -> Predictions:
        if self.uses_images and not split.has_images:
            raise TropeError(NO_IMAGES_MESSAGE)
        outputs = []
        starts = range(0, len(split.test), CHAT_BATCH_SIZE)
        for start in progress.track_progress("Asking", starts):
            requests = list(map(self._create_request, split.test[start : start + CHAT_BATCH_SIZE]))
            outputs += require_outputs(self._model.generate(ZERO_SHOT_PROMPT, requests))
        metaphor = np.array([float(output["metaphor"]) for output in outputs])
        sentiment = [SENTIMENTS.index(output["sentiment"]) for output in outputs]
        return Predictions(metaphor, np.eye(len(SENTIMENTS))[sentiment])

    @cached_property
    def _model(self) -> ChatModel:
        return create_chat_model(self.chat, parameter="chat")

    def _create_request(self, example: Example) -> GenerationRequest:
        text = " ".join((example.text or "").split())[:MAX_TEXT_CHARACTERS]
        image = example.load_image() if self.uses_images else None
        return GenerationRequest(f"The advertisement says: {text}", ZERO_SHOT_FIELDS, image=image)


def create_baseline_config(text: str | None = None, image: str | None = None) -> DetectorConfig:
    """Return SEMD's head and pooling on other encoders, with no sentiment input."""
    encoders = {}
    for modality, model in (("image", image), ("text", text)):
        if model:
            encoders[modality] = replace(SEMD.encoders[modality], model=model)
    return replace(SEMD, encoders=encoders, sentiment_input="none")


def remove_image_encoder(config: DetectorConfig) -> DetectorConfig:
    return replace(config, encoders={"text": config.encoders["text"]})
