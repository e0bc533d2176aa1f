"""`trope.find_metaphors`: the metaphors of an article, a chapter or a poem."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from trope.data.document_text import DocumentSource, Sentence, read_document
from trope.detection.record import THRESHOLD
from trope.detection.sentence_scores import SentenceScore, score_sentences
from trope.errors import TropeError, require_range
from trope.records import Record

if TYPE_CHECKING:
    from trope.detection.api import DetectorInput
    from trope.detection.text_classifier import TextClassifier

MAX_NEIGHBOR_CHARACTERS = 240


@dataclass(frozen=True, kw_only=True)
class FoundMetaphor(Record):
    """A sentence of a document that is probably a metaphor.

    Attributes:
        text: the sentence, with its line breaks and without Markdown's markup.
        start: the offset of its first character, in the text that was given or else in
            `extract_text` of the file.
        end: the offset after its last character.
        metaphor_probability: from 0 to 1.
        metaphorical_words: the phrases that are used metaphorically, the likeliest first.
        page: the page of a PDF on which the sentence starts, from 1.
        context: the sentence between its two neighbours, on one line, for the reader.
    """

    text: str
    start: int
    end: int
    metaphor_probability: float
    metaphorical_words: tuple[str, ...] = ()
    page: int | None = None
    context: str = ""


def find_metaphors(
    source: DocumentSource,
    top: int | None = None,
    *,
    min_probability: float | None = None,
    detector: "DetectorInput" = None,
    device: str = "auto",
    precision: str = "auto",
) -> list[FoundMetaphor]:
    """List the metaphors of a document, the most probable first.

    Args:
        source: a text, Markdown, Word or PDF file, "-" for standard input, or the text itself.
            A `str` of one line that looks like a path is one. A `TableFile` can give an encoding.
        top: return this many sentences, the most probable ones. None returns every metaphor.
        min_probability: sentences under this are left out. By default 0.5, or 0 with `top`.
        detector: a `Detector`, or its directory, whose text classifier is used. By default, or
            if it has none, the classifier that comes with trope.
        device: "auto", "cpu", "cuda", "cuda:N" or "mps".
        precision: "auto", "float32", "bfloat16" or "float16".

    Returns:
        A record for each sentence. One that occurs twice has two, in the document's order.

    Raises:
        TropeError: an argument is invalid, the document cannot be read or has no sentences, or
            the model cannot be loaded.
    """
    if top is not None and top < 1:
        raise TropeError(f"`top` is {top}. Give 1 or more.")
    if min_probability is None:
        min_probability = 0 if top else THRESHOLD
    require_range("min_probability", min_probability, 0, 1)
    sentences = read_document(source).sentences
    if not sentences:
        raise TropeError("The document has no words. Give an article, a chapter or a poem.")
    classifier = _get_classifier(detector, device, precision)
    scores = score_sentences([sentence.text for sentence in sentences], classifier)
    indices = [index for index, score in enumerate(scores) if score.probability >= min_probability]
    indices.sort(key=lambda index: -scores[index].probability)
    return [_create_record(sentences, index, scores[index]) for index in indices[:top]]


def _get_classifier(detector: "DetectorInput", device: str, precision: str) -> "TextClassifier":
    from trope.detection.api import get_detector

    classifier = get_detector(detector, device, precision).predictor.get_text_classifier()
    return classifier or _get_classifier(None, device, precision)


def _create_record(
    sentences: Sequence[Sentence], index: int, score: SentenceScore
) -> FoundMetaphor:
    from trope.detection.text_classifier import find_metaphorical_words

    sentence = sentences[index]
    return FoundMetaphor(
        text=sentence.text,
        start=sentence.start,
        end=sentence.end,
        metaphor_probability=score.probability,
        metaphorical_words=find_metaphorical_words(score.window, score.prediction),
        page=sentence.page,
        context=_get_context(sentences, index),
    )


def _get_context(sentences: Sequence[Sentence], index: int) -> str:
    """Return a sentence with the nearest `MAX_NEIGHBOR_CHARACTERS` of each neighbour."""
    if len(sentences) == 1:
        return ""
    before = sentences[index - 1].text if index > 0 else ""
    after = sentences[index + 1].text if index + 1 < len(sentences) else ""
    parts = (
        before[-MAX_NEIGHBOR_CHARACTERS:],
        sentences[index].text,
        after[:MAX_NEIGHBOR_CHARACTERS],
    )
    return " ".join(" ".join(parts).split())
