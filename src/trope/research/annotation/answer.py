"""One annotator's answer for one advertisement, and its validation."""

from dataclasses import dataclass, replace

from trope.data.labels import SENTIMENTS
from trope.data.text import MAX_SENTENCE_CHARACTERS, normalize_text, validate_text
from trope.errors import TropeError


@dataclass(frozen=True, kw_only=True)
class Answer:
    """One annotator's labels for one advertisement.

    Attributes:
        annotator: the annotator's name.
        is_adjudication: whether this is a third opinion, given with the other answers in view.
        advertisement: False if the item is not an advertisement, in which case no label applies.
        metaphor: whether it is a metaphor, or None if unanswered or not applicable.
        target: the metaphor's target domain.
        source: the metaphor's source domain.
        sentiment: one of `SENTIMENTS`, or None if unanswered or not applicable.
        cultural_bias: whether an annotator from another culture might answer differently.
        note: a free-text comment. Required if `cultural_bias` is set.
        text: the advertisement's text, with the annotator's corrections.
        is_corrected: whether `text` differs from the text that the annotator was given.
    """

    annotator: str = ""
    is_adjudication: bool = False
    advertisement: bool = True
    metaphor: bool | None = None
    target: str = ""
    source: str = ""
    sentiment: str | None = None
    cultural_bias: bool = False
    note: str = ""
    text: str = ""
    is_corrected: bool = False

    @property
    def normalized_labels(self) -> dict[str, str]:
        """The labels in the form in which answers are compared. An inapplicable one is empty."""
        return {
            "advertisement": str(int(self.advertisement)),
            "metaphor": "" if self.metaphor is None else str(int(self.metaphor)),
            "target": normalize_text(self.target),
            "source": normalize_text(self.source),
            "sentiment": self.sentiment or "",
        }

    def format_labels(self) -> str:
        """Return the labels as one line, such as "literal · positive"."""
        if not self.advertisement:
            return "not an advertisement"
        if not self.metaphor:
            return f"literal · {self.sentiment}"
        return f"metaphor · target: {self.target} · source: {self.source} · {self.sentiment}"


def validate_answer(answer: Answer) -> Answer:
    """Check that an answer is complete.

    Returns:
        The answer with its inapplicable labels cleared, such as the source of a literal item.

    Raises:
        TropeError: a required label is missing, or a text field is too long.
    """
    validate_text(answer.text)
    for field_name in ("target", "source", "note"):
        validate_text(getattr(answer, field_name), MAX_SENTENCE_CHARACTERS, field_name)
    if answer.cultural_bias and not answer.note.strip():
        raise TropeError("Cultural bias is flagged without a note. Describe it in the note.")
    if not answer.advertisement:
        return replace(answer, metaphor=None, target="", source="", sentiment=None)
    if answer.metaphor is None or answer.sentiment not in SENTIMENTS:
        raise TropeError("The answer is incomplete. Choose metaphor or literal, and a sentiment.")
    if not answer.metaphor:
        return replace(answer, target="", source="")
    if not (normalize_text(answer.target) and normalize_text(answer.source)):
        raise TropeError("A metaphor needs a target and a source. Fill in both.")
    return replace(answer, target=answer.target.strip(), source=answer.source.strip())
