"""Conversions between the Illustrate tab's values and requests or records."""

from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from trope.config import Drawing, format_pairs, parse_pairs, parse_size
from trope.errors import TropeError
from trope.illustration.record import Illustration, restore_settings
from trope.web.events import ComponentValues
from trope.web.schemas import IllustrateRequest
from trope.web.tabs.illustrate_form import IllustrateForm
from trope.web.tabs.illustrate_state import WRITTEN_FIELDS, ReadingState

RequestT = TypeVar("RequestT", bound=BaseModel)
VALIDATION_MESSAGES = {
    "float_parsing": "must be a number",
    "greater_than_equal": "must be at least {ge}",
    "int_from_float": "must be a whole number",
    "int_parsing": "must be a whole number",
    "less_than_equal": "must be at most {le}",
    "string_pattern_mismatch": "has no words",
    "string_too_long": "must have at most {max_length:,} characters",
    "too_long": "must have at most {max_length} items",
}
"""By the type of pydantic's error, whose own message is written for programmers."""


class FormValues:
    """The form's values at the time of an event.

    Attributes:
        fields: the request's fields by name, with each text on one line.
        state: the reading behind the fields.
        edits: those of `WRITTEN_FIELDS` that the visitor wrote.
    """

    def __init__(self, form: IllustrateForm, values: ComponentValues) -> None:
        self.fields: dict[str, Any] = {}
        for name, component in form.request_fields.items():
            value = "" if values[component] is None else values[component]
            self.fields[name] = " ".join(value.split()) if isinstance(value, str) else value
        self.state = ReadingState.from_json(values[form.reading_state])
        self.edits = self.state.select_edits({name: self.fields[name] for name in WRITTEN_FIELDS})

    def parse_request(self) -> IllustrateRequest:
        """Convert the values to the API's request, so that both have the same limits.

        The grounding and the scene that the reader wrote for another metaphor are left out, and so
        are the parser's pairs, which are found again in the scene that is drawn.

        Raises:
            TropeError: a value is invalid.
        """
        is_current = self.state.find_reading(self.fields["text"], self.fields["composition"])
        written_fields = self.fields if is_current else self.edits
        pairs_text = self.edits.get("pairs")
        return self.parse_settings(
            IllustrateRequest,
            {
                "grounding": written_fields.get("grounding") or None,
                "scene": written_fields.get("scene") or None,
                "pairs": parse_pairs(pairs_text) if pairs_text else None,
            },
        )

    def parse_settings(
        self, schema: type[RequestT], written_fields: dict[str, Any] | None = None
    ) -> RequestT:
        """Return a request with the form's values, and `written_fields` for `WRITTEN_FIELDS`.

        Raises:
            TropeError: a value is invalid.
        """
        fields: dict[str, Any] = {"text": ""}
        for name, value in self.fields.items():
            if value != "" and name not in WRITTEN_FIELDS:
                fields[name] = parse_size(value) if name == "size" else value
        try:
            return schema.model_validate(fields | (written_fields or {}))
        except ValidationError as error:
            raise TropeError(" ".join(map(_describe_issue, error.errors()))) from None


def get_settings_fields(illustration: Illustration, defaults: Drawing) -> dict[str, Any]:
    """Return the request's fields, as the form holds them, that generate `illustration` again."""
    drawing = restore_settings(illustration, defaults)
    return {
        "text": illustration.text,
        "composition": illustration.composition,
        "grounding": illustration.grounding,
        "scene": illustration.scene,
        "pairs": format_pairs(illustration.pairs),
        "style": drawing.style or "",
        "preset": drawing.preset,
        "candidates": 1,
        "retries": 0,
        "seed": str(illustration.seed or 0),
        "steps": str(drawing.steps or ""),
        "guidance": "" if drawing.guidance is None else str(drawing.guidance),
        "size": "x".join(map(str, drawing.size or ())),
        "binding": drawing.binding,
        "keep_vehicle": drawing.keep_vehicle,
    }


def _describe_issue(issue: Any) -> str:
    template = VALIDATION_MESSAGES.get(issue["type"], "is not valid")
    return f"`{issue['loc'][0]}` {template.format_map(issue.get('ctx', {}))}."
