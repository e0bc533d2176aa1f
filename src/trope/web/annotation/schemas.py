"""The JSON bodies that the Annotate and Study forms send."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field

from trope.research.annotation.answer import Answer
from trope.research.annotation.ballots import Vote

Occurrence = Literal["metaphor", "literal", "not an advertisement"]


class WorkerRequest(BaseModel):
    """The name and the role that the page shows. A study has no roles."""

    annotator: str
    is_adjudication: bool = False


class TaskRequest(WorkerRequest):
    """A request about one advertisement or ballot."""

    key: Annotated[str, Field(min_length=1)]


class AnswerRequest(TaskRequest):
    """The fields of the Annotate form. A choice that was not made is absent."""

    occurrence: Occurrence | None = None
    target: str = ""
    source: str = ""
    sentiment: str | None = None
    cultural_bias: bool = False
    note: str = ""
    text: str

    def create_answer(self) -> Answer:
        """Convert the fields to an answer, which may be incomplete."""
        return Answer(
            advertisement=self.occurrence != "not an advertisement",
            metaphor=None if self.occurrence is None else self.occurrence == "metaphor",
            target=self.target,
            source=self.source,
            sentiment=self.sentiment,
            cultural_bias=self.cultural_bias,
            note=self.note,
            text=self.text,
        )


class VoteRequest(WorkerRequest):
    """The fields of the Study form. `shown` has the images' tokens, separated by spaces."""

    shown: str
    literal: str | None = None
    underlying: str | None = None

    def create_vote(self) -> Vote:
        """Convert the fields to a vote, which may be incomplete."""
        return Vote(self.shown.split(), self.literal, self.underlying)
