"""Scoring a document's sentences with the text classifier, a few clauses at a time."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

from trope import progress
from trope.data.text import HAN

if TYPE_CHECKING:
    from trope.detection.text_classifier import TextClassifier, TextPrediction

WORD = re.compile(f"[{HAN}]|[^\\s{HAN}]+")
CLAUSE_END = re.compile(r"[,;:]\S* |[，；：—]")
MIN_WINDOW_WORDS = 7
MAX_WINDOW_WORDS = 24
CHUNK_SIZE = 256
"""The number of windows between two progress reports."""


class SentenceScore(NamedTuple):
    """A sentence's probability, with its most probable window and the prediction for that."""

    probability: float
    window: str
    prediction: "TextPrediction"


def score_sentences(sentences: Iterable[str], classifier: "TextClassifier") -> list[SentenceScore]:
    """Return the score of each sentence. A window that occurs twice is classified once.

    The classifier learned from short texts, and misses one vivid clause in a long sentence.
    """
    windows_by_sentence = list(map(split_windows, sentences))
    unique_windows = {window for windows in windows_by_sentence for window in windows}
    # Texts of one length share a batch, which then needs almost no padding.
    texts = sorted(unique_windows, key=lambda text: (len(text), text))
    chunks = [texts[start : start + CHUNK_SIZE] for start in range(0, len(texts), CHUNK_SIZE)]
    predictions: dict[str, TextPrediction] = {}
    for chunk in progress.track_progress("Finding", chunks):
        predictions.update(zip(chunk, classifier.predict(chunk), strict=True))

    scores = []
    for windows in windows_by_sentence:
        best_window = max(windows, key=lambda window: predictions[window].metaphor_probability)
        prediction = predictions[best_window]
        probability = _divide_odds(prediction.metaphor_probability, len(windows))
        scores.append(SentenceScore(probability, best_window, prediction))
    return scores


def split_windows(sentence: str) -> list[str]:
    """Divide a sentence into runs of whole clauses. A clause that is too long is divided too."""
    line = " ".join(sentence.split())
    starts = [0]
    for match in CLAUSE_END.finditer(line):
        sides = line[starts[-1] : match.end()], line[match.end() :]
        if min(len(WORD.findall(side)) for side in sides) >= MIN_WINDOW_WORDS:
            starts.append(match.end())
    return [part for run in _split_at(line, starts) for part in _limit_words(run)]


def _limit_words(text: str) -> Iterator[str]:
    word_starts = [match.start() for match in WORD.finditer(text)]
    part_count = math.ceil(len(word_starts) / MAX_WINDOW_WORDS)
    return _split_at(text, word_starts[:: math.ceil(len(word_starts) / part_count)])


def _split_at(text: str, starts: Sequence[int]) -> Iterator[str]:
    for start, end in pairwise([*starts, len(text)]):
        yield text[start:end].strip()


def _divide_odds(probability: float, window_count: int) -> float:
    """Correct for taking the maximum, which would favour long sentences."""
    return probability / (probability + window_count * (1 - probability))
