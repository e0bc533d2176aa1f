"""The verdict on one advertisement."""

from dataclasses import dataclass

from trope.data.labels import Sentiment
from trope.records import Record

THRESHOLD = 0.5
HeatMap = tuple[tuple[float, ...], ...]


@dataclass(frozen=True, kw_only=True)
class Detection(Record):
    """Whether an advertisement is a metaphor, and its sentiment.

    Attributes:
        image: the image's path, or None for a text alone or an image in memory.
        page: the page of a PDF or a TIFF, from 1.
        text: the text that was given, or else the text that OCR read from the image.
        metaphor: whether `metaphor_probability` is at least one half.
        metaphor_probability: from 0 to 1.
        uncertain: whether the probability is in the band around one half in which this detector's
            held-out verdicts were unreliable.
        sentiment: "negative", "neutral" or "positive"; None if the detector was trained without.
    """

    image: str | None
    page: int | None = None
    text: str
    metaphor: bool
    metaphor_probability: float
    uncertain: bool = False
    sentiment: Sentiment | None


@dataclass(frozen=True, kw_only=True)
class ExplainedDetection(Detection):
    """A `Detection`, with the evidence for it.

    Attributes:
        source: the borrowed image: the first of `source_candidates`, or None.
        target: what is really talked about: the first of `target_candidates`, or None.
        picture_weight: the image's fraction of the evidence, from 0 to 1.
        words_weight: the text's fraction of the evidence.
        source_candidates: up to three, the likeliest first. Empty for a literal verdict.
        target_candidates: likewise.
        metaphorical_words: the words of the text that are used metaphorically.
        heat_map: how much each region of the image supports the verdict, from 0 to 1, in rows
            from the top. `trope.overlay_heat_map` draws it. None without an image.
        description: what is shown as what, in one sentence from a served vision model.
        translation: the text in English, from the same model.
    """

    source: str | None
    target: str | None
    picture_weight: float
    words_weight: float
    source_candidates: tuple[str, ...] = ()
    target_candidates: tuple[str, ...] = ()
    metaphorical_words: tuple[str, ...] = ()
    heat_map: HeatMap | None = None
    description: str | None = None
    translation: str | None = None
