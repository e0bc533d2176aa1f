"""SEMD with its encoders trained too, as in the authors' released code."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from transformers import BatchFeature

from trope.config import TrainingConfig
from trope.data.examples import Example
from trope.data.labels import SENTIMENTS
from trope.detection.arrays import Predictions
from trope.detection.config import DetectorConfig
from trope.detection.features import Featurizer, load_downscaled_image
from trope.detection.heads import semd
from trope.detection.training import create_training_data, fit_head
from trope.errors import TropeError
from trope.models.device import resolve_training_device
from trope.models.encoders import Encoder, create_image_encoder, create_text_encoder
from trope.models.tuning import fine_tune
from trope.parallel import map_parallel
from trope.research.benchmarks.multimm.partitions import Split

TRAINING_CONFIG = TrainingConfig(semd.EPOCH_COUNT, semd.BATCH_SIZE, learning_rate=3e-5)
"""The lowest of the paper's learning rates, which is the usual one for these encoders."""


@dataclass(frozen=True)
class _Row:
    pixels: Tensor | None
    text: str
    label: int
    sentiment_input: int


class _Classifier(nn.Module):
    """Fresh, trainable copies of the encoders under SEMD's feed-forward network."""

    def __init__(self, config: DetectorConfig, device: str, has_sentiment_input: bool) -> None:
        super().__init__()
        self.encoders: dict[str, Encoder] = {}
        for modality, spec in sorted(config.encoders.items()):
            create = create_image_encoder if modality == "image" else create_text_encoder
            self.encoders[modality] = create(spec, device, "float32")
        self.models = nn.ModuleList(encoder.load() for encoder in self.encoders.values())
        self.fusion = config.fusion
        self.has_sentiment_input = has_sentiment_input
        self.network: nn.Module = nn.Identity()

    def forward(self, rows: Sequence[_Row]) -> Tensor:
        embeddings = []
        if encoder := self.encoders.get("image"):
            pixels: list[Any] = [row.pixels for row in rows]
            batch = torch.stack(pixels).to(encoder.device_config.device).float()
            embeddings.append(encoder.forward(BatchFeature({"pixel_values": batch})))
        if encoder := self.encoders.get("text"):
            texts = [row.text for row in rows] + semd.POLARITY_SENTENCES
            encoded = encoder.forward(encoder.preprocess(texts))
            embeddings.append(encoded[: len(rows)])
            if self.has_sentiment_input:
                sentiment = torch.tensor([row.sentiment_input for row in rows]).to(encoded.device)
                embeddings.append(semd.embed_sentiment(encoded[len(rows) :], sentiment))
        return self.network(semd.fuse_embeddings(embeddings, self.fusion))

    @torch.no_grad()
    def predict(self, rows: Sequence[_Row]) -> np.ndarray:
        size = TRAINING_CONFIG.batch_size
        logits = torch.cat([self(rows[i : i + size]) for i in range(0, len(rows), size)])
        return logits.float().softmax(1).cpu().numpy()


def fine_tune_and_predict(config: DetectorConfig, split: Split, frozen: Featurizer) -> Predictions:
    """Fine-tune one model for each task, and predict the test rows.

    Args:
        frozen: the pretrained encoders, on which the predicted sentiment input is computed.
    """
    examples = split.train + split.validation + split.test
    pixels: Sequence[Tensor | None] = [None] * len(examples)
    if "image" in config.encoders:
        if any(example.image is None for example in examples):
            raise TropeError("Fine-tuning an image encoder needs an image in every row.")
        encoder = create_image_encoder(config.encoders["image"], frozen.device, frozen.precision)

        def preprocess_image(example: Example) -> Tensor:
            return encoder.preprocess([load_downscaled_image(example)]).pixel_values[0].half()

        preprocess_image(examples[0])  # loads the processor once, before the threads start
        pixels = map_parallel(preprocess_image, examples)
    has_sentiment = any(example.sentiment >= 0 for example in split.train)
    has_input = has_sentiment and config.sentiment_input != "none" and "text" in config.encoders
    sentiment_inputs = [example.sentiment for example in examples]
    if has_input and config.sentiment_input == "predicted":
        sentiment_inputs = _predict_sentiment_inputs(config, split, frozen)

    def run_task(task: str, class_count: int, has_sentiment_input: bool) -> np.ndarray:
        rows = [
            _Row(own_pixels, frozen.prepare_text(example.text), getattr(example, task), sentiment)
            for example, own_pixels, sentiment in zip(
                examples, pixels, sentiment_inputs, strict=True
            )
        ]
        test_start = len(split.train) + len(split.validation)
        classifier = _Classifier(config, frozen.device, has_sentiment_input)
        train_rows = [row for row in rows[: len(split.train)] if row.label >= 0]
        validation_rows = [row for row in rows[len(split.train) : test_start] if row.label >= 0]
        _train_classifier(classifier, train_rows, validation_rows, class_count, config, frozen)
        return classifier.predict(rows[test_start:])

    sentiment = run_task("sentiment", len(SENTIMENTS), False) if has_sentiment else None
    return Predictions(run_task("metaphor", 2, has_input)[:, 1], sentiment)


def _predict_sentiment_inputs(
    config: DetectorConfig, split: Split, frozen: Featurizer
) -> list[int]:
    """Frozen SEMD's sentiment for every row, out of fold for the training rows."""
    head, _ = fit_head(config, frozen, split.train, split.validation)
    assert isinstance(head, semd.SemdHead)
    data = create_training_data(frozen, split.train)
    x = head.fuse_inputs(data.embeddings, len(split.train))
    training = semd.predict_sentiment_out_of_fold(x, data, semd.LEARNING_RATES[1], config.seed)
    held_out_examples = split.validation + split.test
    held_out = head.predict(frozen.encode_examples(held_out_examples), len(held_out_examples))
    assert held_out.sentiment is not None
    return [*training.tolist(), *held_out.sentiment.argmax(1).tolist()]


def _train_classifier(
    classifier: _Classifier,
    train_rows: list[_Row],
    validation_rows: list[_Row],
    class_count: int,
    config: DetectorConfig,
    frozen: Featurizer,
) -> None:
    """Train in place, and keep the epoch with the lowest validation loss."""
    device_config = resolve_training_device(frozen.device, frozen.precision)
    with torch.no_grad(), torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(config.seed)
        input_width = classifier(train_rows[:1]).shape[1]
        classifier.network = semd.create_network(input_width, class_count)
    classifier.to(device_config.device).requires_grad_()

    def compute_losses(batch: list[_Row]) -> Iterator[Tensor]:
        labels = torch.tensor([row.label for row in batch], device=device_config.device)
        yield nn.functional.cross_entropy(classifier(batch), labels)

    def compute_validation_loss() -> float:
        labels = [row.label for row in validation_rows]
        likelihoods = classifier.predict(validation_rows)[np.arange(len(labels)), labels]
        return float(-np.log(likelihoods.clip(1e-9)).mean())

    training_config = TRAINING_CONFIG.with_overrides(seed=config.seed)
    validate = compute_validation_loss if validation_rows else None
    fine_tune(classifier, train_rows, compute_losses, training_config, device_config, validate)
