"""The classifier for a text that has no image: its metaphor, its sentiment, and which words."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from trope.data.text import HAN, normalize_text
from trope.detection.arrays import Tensors, compute_softmax, select_key_prefix
from trope.models.base_encoder import EncodedTokens
from trope.models.encoder_factory import select_text_encoder
from trope.models.spec import EncoderSpec

CHUNK_SIZE = 256
"""The number of texts whose token embeddings are in memory at once."""
MAX_PHRASE_COUNT = 5
WORD_THRESHOLD_RATIO = 0.6
"""A word is marked if its probability is at least this fraction of the text's highest."""
WORD_PATTERN = re.compile(f"[{HAN}]|[^ {HAN}]+")


@dataclass(frozen=True)
class TextPrediction:
    metaphor_probability: float
    sentiment_probabilities: np.ndarray
    word_spans: tuple[tuple[int, int], ...]
    """The start and end of each word of the normalised text; a Chinese character is a word."""
    word_probabilities: np.ndarray


class TextClassifier:
    """An encoder with low-rank adapters, a linear layer on each token, and one on the whole text.

    It reads normalised text, so that case and punctuation cannot change a verdict.
    """

    def __init__(
        self, spec: EncoderSpec, tensors: Tensors, device: str = "auto", precision: str = "auto"
    ) -> None:
        adapters = select_key_prefix("adapters", tensors)
        self.encoder = select_text_encoder(spec, device, precision, adapters)
        self._output_weights = select_key_prefix("output", tensors)

    def predict(self, texts: Sequence[str]) -> list[TextPrediction]:
        """Return a prediction for each of `texts`, in order."""
        normalized = [normalize_text(text) for text in texts]
        # Texts of similar length need little padding.
        order = sorted(range(len(texts)), key=lambda index: len(normalized[index]))
        predictions = {}
        for start in range(0, len(order), CHUNK_SIZE):
            indices = order[start : start + CHUNK_SIZE]
            encoded = self.encoder.encode_tokens([normalized[index] for index in indices])
            for index, tokens in zip(indices, encoded, strict=True):
                predictions[index] = self._classify_tokens(normalized[index], tokens)
        return [predictions[index] for index in range(len(texts))]

    def _classify_tokens(self, text: str, tokens: EncodedTokens) -> TextPrediction:
        pooled = np.concatenate([tokens.embeddings.mean(0), tokens.embeddings.max(0)])
        text_logits = self._run_output_layer("text", pooled)
        token_logits = self._run_output_layer("token", tokens.embeddings)[:, 0]
        spans = tuple(match.span() for match in WORD_PATTERN.finditer(text))
        overlaps = find_overlaps(spans, tokens.offsets)
        return TextPrediction(
            metaphor_probability=float(_compute_sigmoid(text_logits[0])),
            sentiment_probabilities=compute_softmax(text_logits[1:]),
            word_spans=spans,
            word_probabilities=overlaps @ _compute_sigmoid(token_logits) / overlaps.sum(1).clip(1),
        )

    def _run_output_layer(self, name: str, inputs: np.ndarray) -> np.ndarray:
        weights = self._output_weights
        return inputs @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]


def _compute_sigmoid(logits: np.ndarray) -> np.ndarray:
    return np.exp(-np.logaddexp(0, -logits))


def find_overlaps(spans: Sequence[tuple[int, int]], offsets: np.ndarray) -> np.ndarray:
    """Return (span, token): whether each character span overlaps each token."""
    starts, ends = np.reshape(spans, (-1, 2)).T
    return (starts[:, None] < offsets[:, 1]) & (offsets[:, 0] < ends[:, None])


def find_metaphorical_words(text: str, prediction: TextPrediction) -> tuple[str, ...]:
    """Return the metaphorical words as `text` spells them, in phrases, the likeliest first."""
    probabilities = prediction.word_probabilities
    is_marked = probabilities >= WORD_THRESHOLD_RATIO * probabilities.max(initial=0)
    normalized = normalize_text(text)
    # The edges of each run of marked words.
    edges = np.flatnonzero(np.diff(is_marked, prepend=False, append=False)).reshape(-1, 2)
    strongest = sorted(edges.tolist(), key=lambda run: -probabilities[run[0] : run[1]].max())
    phrases = []
    for first, end in strongest[:MAX_PHRASE_COUNT]:
        phrase = normalized[prediction.word_spans[first][0] : prediction.word_spans[end - 1][1]]
        phrases.append(_restore_spelling(phrase, text))
    return tuple(dict.fromkeys(phrases))


def _restore_spelling(phrase: str, text: str) -> str:
    pattern = r"[\W_]*".join(map(re.escape, phrase.replace(" ", "")))
    match = re.search(f"(?<![a-z]){pattern}|{pattern}(?<=[{HAN}])", text, re.IGNORECASE)
    return match[0] if match else phrase
