"""The JSON Schema of a request's fields, and validation of a server's text against it."""

import json
from collections.abc import Iterator
from typing import Any

import pydantic

from trope.models.chat.base import GenerationRequest, StructuredOutput


class InvalidOutputError(ValueError):
    """A text holds no single valid object. The message says why, for the model and the user."""


class OutputSchema:
    """The fields of a request that are not prefilled, which a server has to generate.

    Attributes:
        json_schema: the schema in the strict form that OpenAI requires.
    """

    def __init__(self, request: GenerationRequest) -> None:
        self._prefilled_fields = dict(request.prefilled_fields)
        definitions: dict[str, Any] = {}
        properties = {}
        for field in request.fields:
            if field.name not in request.prefilled_fields:
                definitions[field.name] = (field.type, field.default)
                properties[field.name] = pydantic.TypeAdapter(field.type).json_schema()
        self._model = pydantic.create_model("Output", **definitions)
        self.json_schema = {
            "type": "object",
            "properties": properties,
            "required": list(properties),
            "additionalProperties": False,
        }

    @property
    def instruction(self) -> str:
        """The schema as a sentence, for a server that does not enforce it."""
        return f"Reply only with JSON for {json.dumps(self.json_schema)}"

    def parse_output(self, text: str) -> StructuredOutput:
        """Return the valid object in `text`, which may be surrounded by prose or a code fence.

        Raises:
            InvalidOutputError: if there is no valid object, or several that differ.
        """
        outputs = []
        cause = "there is no JSON object"
        for json_text in _iter_json_objects(text):
            try:
                outputs.append(self._model.model_validate_json(json_text).model_dump())
            except pydantic.ValidationError as error:
                cause = _describe_validation_error(error)
        if not outputs:
            raise InvalidOutputError(cause)
        if any(output != outputs[0] for output in outputs):
            raise InvalidOutputError("there are several different JSON objects")
        return outputs[0] | self._prefilled_fields


def _iter_json_objects(text: str) -> Iterator[str]:
    """Yield each outermost substring that is a JSON object."""
    decoder = json.JSONDecoder()
    start = text.find("{")
    while start >= 0:
        try:
            _, end = decoder.raw_decode(text, start)
        except (ValueError, RecursionError):
            end = start + 1
        else:
            yield text[start:end]
        start = text.find("{", end)


def _describe_validation_error(error: pydantic.ValidationError) -> str:
    descriptions = []
    for detail in error.errors():
        descriptions.append(" ".join(map(str, (*detail["loc"], detail["msg"]))))
    return "; ".join(descriptions)
