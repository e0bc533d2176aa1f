"""SEMD: feed-forward networks on frozen embeddings, with the sentiment as a third input."""

from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from trope import progress
from trope.data import splits
from trope.data.labels import SENTIMENTS, UNKNOWN
from trope.detection.arrays import (
    Embeddings,
    Predictions,
    Tensors,
    TrainingData,
    add_key_prefix,
    select_key_prefix,
)
from trope.detection.config import DetectorConfig
from trope.detection.heads.base import EncodeTexts, Head
from trope.errors import TropeError

POLARITY_SENTENCES = [f"The sentiment is {sentiment}." for sentiment in SENTIMENTS]
HIDDEN_WIDTH = 256
DROPOUT = 0.3
BATCH_SIZE = 64
EPOCH_COUNT = 10
LEARNING_RATES = (3e-5, 1e-4, 5e-4)
FOLD_COUNT = 3


class SemdHead(Head):
    """The sentiment network reads the image and the text; the metaphor network also its output."""

    uses_validation = True
    requires_image = True
    supports_fusion = True
    supports_explanations = False

    @classmethod
    def fit(
        cls,
        config: DetectorConfig,
        data: TrainingData,
        validation: TrainingData,
        encode_texts: EncodeTexts,
    ) -> tuple[Self, np.ndarray]:
        zeros = {modality: np.zeros_like(rows[0]) for modality, rows in data.embeddings.items()}
        head = cls(config, add_key_prefix("absent", zeros))
        train_sentiment, validation_sentiment = data.sentiment, validation.sentiment
        if data.has_sentiment:
            x = head.fuse_inputs(data.embeddings, len(data.groups))
            validation_x = head.fuse_inputs(validation.embeddings, len(validation.groups))
            network, learning_rate = _select_network(
                x, data.sentiment, validation_x, validation.sentiment, len(SENTIMENTS), config.seed
            )
            head.tensors |= add_key_prefix("sentiment", _export_weights(network))
            if config.sentiment_input != "none" and "text" in config.encoders:
                head.tensors["polarities"] = encode_texts(POLARITY_SENTENCES)
            if config.sentiment_input == "predicted" and "polarities" in head.tensors:
                train_sentiment = predict_sentiment_out_of_fold(x, data, learning_rate, config.seed)
                validation_sentiment = _run_network(network, validation_x).argmax(1)
        x = head.fuse_inputs(data.embeddings, len(data.groups), train_sentiment)
        validation_x = head.fuse_inputs(
            validation.embeddings, len(validation.groups), validation_sentiment
        )
        network, _ = _select_network(
            x, data.metaphor, validation_x, validation.metaphor, 2, config.seed
        )
        head.tensors |= add_key_prefix("metaphor", _export_weights(network))
        return head, _run_network(network, validation_x)[:, 1]

    def predict(
        self, embeddings: Embeddings, row_count: int, gold_sentiment: np.ndarray | None = None
    ) -> Predictions:
        """`gold_sentiment` replaces the predicted one, for the ablation's oracle rows."""
        sentiment, sentiment_input = None, gold_sentiment
        if weights := select_key_prefix("sentiment", self.tensors):
            x = self.fuse_inputs(embeddings, row_count)
            sentiment = _run_network(_restore_network(weights), x)
            if sentiment_input is None:
                sentiment_input = sentiment.argmax(1)
        network = _restore_network(select_key_prefix("metaphor", self.tensors))
        metaphor = _run_network(network, self.fuse_inputs(embeddings, row_count, sentiment_input))
        return Predictions(metaphor[:, 1], sentiment)

    def fuse_inputs(
        self, embeddings: Embeddings, row_count: int, sentiment: np.ndarray | None = None
    ) -> Tensor:
        """Fuse the image, the text and, if this head has that input, the sentiment's sentence."""
        inputs = [
            torch.tensor(embeddings.get(modality, np.tile(zeros, (row_count, 1))))
            for modality, zeros in sorted(select_key_prefix("absent", self.tensors).items())
        ]
        if sentiment is not None and "polarities" in self.tensors:
            polarities = torch.tensor(self.tensors["polarities"])
            inputs.append(embed_sentiment(polarities, torch.tensor(sentiment)))
        return fuse_embeddings(inputs, self.config.fusion)


def fuse_embeddings(embeddings: list[Tensor], fusion: str) -> Tensor:
    """The paper's fusion layer: concatenation, sum or element-wise maximum."""
    if fusion == "concat":
        return torch.cat(embeddings, 1)
    if len({matrix.shape[1] for matrix in embeddings}) > 1:
        raise TropeError(f'Fusion by {fusion} needs encoders of one width. Use `fusion="concat"`.')
    stacked = torch.stack(embeddings)
    return stacked.sum(0) if fusion == "add" else stacked.amax(0)


def embed_sentiment(polarities: Tensor, sentiment: Tensor) -> Tensor:
    """Return the embedding of each row's polarity sentence, or zeros where it is unknown."""
    return polarities[sentiment] * (sentiment >= 0)[:, None]


def create_network(input_width: int, class_count: int) -> nn.Module:
    """Return the paper's feed-forward classifier."""
    return nn.Sequential(
        nn.Linear(input_width, HIDDEN_WIDTH),
        nn.ReLU(),
        nn.Dropout(DROPOUT),
        nn.Linear(HIDDEN_WIDTH, class_count),
    )


def predict_sentiment_out_of_fold(
    x: Tensor, data: TrainingData, learning_rate: float, seed: int
) -> np.ndarray:
    """Return a sentiment for each training row that is wrong as often as a new row's will be."""
    folds = splits.assign_folds(data.metaphor, data.groups, FOLD_COUNT, seed)
    predictions = np.zeros(len(x), int)
    for fold in range(FOLD_COUNT):
        is_held_out = folds == fold
        labels = np.where(is_held_out, UNKNOWN, data.sentiment)
        network = _train_network(x, labels, len(SENTIMENTS), learning_rate, seed)
        predictions[is_held_out] = _run_network(network, x[is_held_out]).argmax(1)
    return predictions


@torch.enable_grad()
def _train_network(
    x: Tensor, labels: np.ndarray, class_count: int, learning_rate: float, seed: int
) -> nn.Module:
    y = torch.tensor(labels)
    x, y = x[y >= 0], y[y >= 0]
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        network = create_network(x.shape[1], class_count)
        optimizer = torch.optim.AdamW(network.parameters(), learning_rate, fused=True)
        for _ in range(EPOCH_COUNT):
            for rows in torch.randperm(len(x)).split(BATCH_SIZE):
                optimizer.zero_grad()
                nn.functional.cross_entropy(network(x[rows]), y[rows]).backward()
                optimizer.step()
    return network.eval()


def _select_network(
    x: Tensor,
    labels: np.ndarray,
    validation_x: Tensor,
    validation_labels: np.ndarray,
    class_count: int,
    seed: int,
) -> tuple[nn.Module, float]:
    """Return the network, and its learning rate, with the lowest validation loss."""
    is_labeled = validation_labels >= 0
    networks, losses = [], []
    for learning_rate in progress.track_progress("Training", LEARNING_RATES):
        networks.append(_train_network(x, labels, class_count, learning_rate, seed))
        probabilities = _run_network(networks[-1], validation_x)
        likelihoods = probabilities[is_labeled, validation_labels[is_labeled]]
        losses.append(-np.log(likelihoods.clip(1e-9)).sum())
    best = int(np.argmin(losses))
    return networks[best], LEARNING_RATES[best]


@torch.no_grad()
def _run_network(network: nn.Module, x: Tensor) -> np.ndarray:
    return network(x).softmax(1).numpy()


def _export_weights(network: nn.Module) -> Tensors:
    return {name: tensor.numpy() for name, tensor in network.state_dict().items()}


def _restore_network(weights: Tensors) -> nn.Module:
    with torch.device("meta"):
        network = create_network(weights["0.weight"].shape[1], len(weights["3.weight"]))
    network.load_state_dict({name: torch.tensor(w) for name, w in weights.items()}, assign=True)
    return network.eval()
