"""The HTTP API's request and response bodies. No field names a path, a URL or a model."""

from collections.abc import Sequence
from dataclasses import fields, replace
from typing import TYPE_CHECKING, Annotated, Any, Literal

from fastapi import UploadFile
from pydantic import BaseModel, ConfigDict, Field

from trope.config import MAX_SEED, PRESETS, Drawing
from trope.data.text import MAX_SENTENCE_CHARACTERS
from trope.illustration.judging import MAX_RETRIES
from trope.reading.languages import CULTURE_NAMES
from trope.reading.options import MAX_READINGS, SCENE_WORD_LIMIT_RANGE, ReadingOptions
from trope.reading.record import COMPOSITIONS, MAX_SCENE_WORDS
from trope.web.generation import GenerationSettings
from trope.web.jobs import JobStatus
from trope.web.limits import MAX_CANDIDATES, MAX_SERIES_LENGTH, MAX_STEPS

Phrase = Annotated[str, Field(pattern=r"\w", max_length=MAX_SENTENCE_CHARACTERS)]
SceneWordLimit = Annotated[int, Field(ge=SCENE_WORD_LIMIT_RANGE[0], le=SCENE_WORD_LIMIT_RANGE[1])]
if TYPE_CHECKING:  # a type checker cannot follow choices that are computed
    Composition = str
    Culture = str
    PresetName = str
else:
    Composition = Literal[COMPOSITIONS]
    Culture = Literal[tuple(CULTURE_NAMES)]
    PresetName = Literal[tuple(PRESETS)]


class _StrictModel(BaseModel):
    model_config = ConfigDict(extra="forbid")


class _ReadingFields(_StrictModel):
    culture: Culture | None = None
    composition: Composition = "meaning"
    keep_vehicle: bool = False
    max_scene_words: SceneWordLimit | None = Field(
        None, description="By default 30, or as many as the image model takes."
    )

    def get_reading_options(self, default_scene_words: int = MAX_SCENE_WORDS) -> ReadingOptions:
        """Return the fields that are arguments of `Reader.read`.

        Raises:
            TropeError: the fields are invalid together.
        """
        option_names = {field.name for field in fields(ReadingOptions)}
        options = self.model_dump(include=option_names, exclude_none=True)
        options.setdefault("max_scene_words", default_scene_words)
        return ReadingOptions(**options)


class _DrawingFields(_StrictModel):
    preset: PresetName | None = None
    steps: int | None = Field(None, ge=1, le=MAX_STEPS)
    size: tuple[int, int] | None = None
    guidance: float | None = None
    binding: bool | None = None
    style: Phrase | None = None
    seed: int = Field(0, ge=0, le=MAX_SEED)
    candidates: int = Field(1, ge=1, le=MAX_CANDIDATES)
    retries: int = Field(0, ge=0, le=MAX_RETRIES, description="Needs the server's vision model.")

    def get_settings(self, defaults: Drawing) -> GenerationSettings:
        """Return `defaults` with this request's non-null settings applied.

        Raises:
            TropeError: a setting is invalid.
        """
        drawing_fields = {field.name for field in fields(Drawing)}
        drawing = replace(defaults, **self.model_dump(include=drawing_fields, exclude_none=True))
        seeds = range(self.seed, self.seed + self.candidates)
        return GenerationSettings(drawing, seeds, self.retries)


class MetaphorRequest(_ReadingFields):
    """A metaphor, and any parts of its reading that the caller supplies."""

    text: str
    context: str | None = Field(None, description="Neighbouring sentences, or notes.")
    grounding: Phrase | None = None
    scene: Phrase | None = None
    tenor: Phrase | None = None
    vehicle: Annotated[list[Phrase], Field(max_length=10)] = []


class ExplainRequest(MetaphorRequest):
    """A metaphor to read. Each of `readings` is a different concept."""

    readings: int = Field(1, ge=1, le=MAX_READINGS)


class IllustrateRequest(MetaphorRequest, _DrawingFields):
    """A metaphor to illustrate. A null setting takes the server's default."""

    pairs: Annotated[tuple[tuple[Phrase, Phrase], ...], Field(max_length=50)] | None = None


class FindRequest(_StrictModel):
    """An article, a chapter or a poem, as plain text."""

    text: str
    top: int | None = Field(None, ge=1)
    min_probability: float | None = Field(None, ge=0, le=1)


class SeriesRequest(_ReadingFields, _DrawingFields):
    """An article whose most vivid metaphors are drawn in one style, each with the same seed."""

    text: str
    count: int = Field(4, ge=1, le=MAX_SERIES_LENGTH)
    characters: Annotated[dict[Phrase, Phrase], Field(max_length=20)] | None = Field(
        None, description="Each recurring character's appearance, by name."
    )


class DetectRequest(_StrictModel):
    """One advertisement: an image, a text or both."""

    image: UploadFile | None = None
    text: str | None = None
    explain: bool = False
    ocr: bool = True


class ReportRequest(_StrictModel):
    """Advertisements to score, for a report."""

    images: list[UploadFile]
    title: str = Field("", max_length=MAX_SENTENCE_CHARACTERS)
    explain: bool = False
    ocr: bool = True


class RankRequest(MetaphorRequest):
    """A metaphor, and the images to score against it."""

    images: list[UploadFile]


class JobResponse(BaseModel):
    """The state of an image generation job."""

    id: str
    status: JobStatus
    step: int
    steps: int
    result: dict[str, Any] | None = Field(description="As `trope illustrate --json` prints it.")
    results: list[dict[str, Any]] = Field(
        description="Every candidate, the best first, or every sentence of a series."
    )
    notices: list[str] = Field(description="Such as the estimated time of a long drawing.")
    error: str | None


class ErrorResponse(BaseModel):
    """The cause of a failure, and its fix."""

    error: str


def format_validation_errors(errors: Sequence[Any]) -> str:
    """Join pydantic's errors into one line that names each invalid field."""
    messages = []
    for error in errors:
        # A location can end in a list index, such as ("body", "size", 0).
        names = [part for part in error["loc"] if isinstance(part, str)]
        field_name = names[-1] if names else "body"
        messages.append(f"{field_name!a}: {error['msg']}")
    return "; ".join(messages)
