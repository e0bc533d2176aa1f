"""Asks a chat model which sentences can be drawn (GOME, Appendix D)."""

from collections.abc import Mapping, Sequence

from trope.files import compute_fingerprint
from trope.models.cache import get_or_compute_cached
from trope.models.chat.base import FewShotPrompt, Field, GenerationRequest, require_outputs
from trope.reading.reader import DEFAULT_MODEL, Reader
from trope.research.corpus.rejection import Rejection, Rejections

DRAWABILITY_PROMPT = FewShotPrompt(
    "Can a painter show what this sentence means? Not if it is only an extreme feeling, or rests"
    " on an exact number. Reply in JSON.",
    (
        ("The city is a jungle.", '{"drawable": true}'),
        ("I am ninety-nine percent done with hope.", '{"drawable": false}'),
        ("Her smile was sunshine.", '{"drawable": true}'),
        ("My grief is a grief beyond all grieving.", '{"drawable": false}'),
        ("He has a heart of stone.", '{"drawable": true}'),
        ("Seventeen worries, times three, live in me.", '{"drawable": false}'),
    ),
)
DRAWABILITY_FIELDS = [Field("drawable", bool, lambda _: 'value: "true" | "false"')]


def reject_undrawable(sentences_by_index: Mapping[int, str], reader: Reader) -> Rejections:
    """Return those of `sentences_by_index` that the chat model of `reader` calls undrawable."""
    predictions = _predict_drawability(list(sentences_by_index.values()), reader)
    rejection = Rejection("not drawable", f"says {reader.config.model or DEFAULT_MODEL}")
    return {
        index: rejection
        for index, is_drawable in zip(sentences_by_index, predictions, strict=True)
        if not is_drawable
    }


def _predict_drawability(sentences: Sequence[str], reader: Reader) -> list[bool]:
    """Ask the reader's English chat model about each sentence that the disk cache lacks."""

    def predict_batch(indices: list[int]) -> list[bytes]:
        requests = [GenerationRequest(sentences[index], DRAWABILITY_FIELDS) for index in indices]
        outputs = reader.get_chat_model().generate(DRAWABILITY_PROMPT, requests)
        return [bytes([output["drawable"]]) for output in require_outputs(outputs)]

    fingerprint = compute_fingerprint(DRAWABILITY_PROMPT, reader.get_fingerprint())
    contents = [sentence.encode() for sentence in sentences]
    predictions = get_or_compute_cached("Classifying", fingerprint, contents, predict_batch)
    return [bool(prediction[0]) for prediction in predictions]
