"""Rewrites the parameter names in the library's messages for callers of the API and the page.

A caller can change a request's fields. Every other parameter was fixed when the server started, so
it is shown as the option of `trope serve` that sets it.
"""

from collections.abc import Callable

from trope.errors import replace_parameter_references

UNEXPECTED_ERROR_MESSAGE = "The server failed. Its log has the cause."
FIELD_LABELS = {
    "binding": "Steer each attribute to its object",
    "candidates": "Candidates",
    "characters": "Characters",
    "composition": "Composition",
    "grounding": "Grounding",
    "guidance": "Guidance",
    "keep_vehicle": "Draw the vehicle too",
    "ocr": "Read the words in each image",
    "pairs": "Pairs",
    "preset": "Preset",
    "readings": "Compare concepts",
    "retries": "Retries",
    "scene": "Scene",
    "seed": "Seed",
    "size": "Size",
    "steps": "Steps",
    "style": "Style",
    "text": "Metaphor",
}
"""The label of the page's control for each request field."""
SERVER_OPTIONS = {
    "Chat.model": "--reader",
    "Chat.url": "--reader-url",
    "Drawing.model": "--model",
    "Drawing.url": "--image-url",
    "detector": "--detector",
    "device": "--device",
    "judge": "--vision-model",
    "judge.url": "--vision-url",
    "loras": "--lora",
    "model": "--model",
    "offload": "--offload",
    "parser": "--parser",
    "precision": "--precision",
    "reader": "--reader",
    "store": "--store",
    "timeout": "--timeout",
    "vision": "--vision-model",
    "vision.url": "--vision-url",
}
"""The option of `trope serve` for each parameter that no request can set."""
_CHECKBOX_STATES = {"True": "turned on", "False": "turned off"}
_JSON_LITERALS = {"True": "true", "False": "false", "None": "null"}


def translate_for_api(message: str) -> str:
    """Keep request fields in backticks with JSON values, and show other parameters as options."""
    return _translate_message(message, _format_api_field)


def translate_for_page(message: str) -> str:
    """Show request fields as their controls' labels, and other parameters as options."""
    return _translate_message(message, _format_page_field)


def _translate_message(message: str, format_field: Callable[[str, str | None], str | None]) -> str:
    options: list[str] = []

    def translate_parameter(parameter: str, value: str | None) -> str | None:
        option = SERVER_OPTIONS.get(parameter)
        if option is None:
            return format_field(parameter, value)
        if option not in options:
            options.append(option)
        if value is None or value == "True":
            return option
        unquoted_value = value.strip('"')
        return f"{option} {unquoted_value}"

    translated = replace_parameter_references(message, translate_parameter)
    if not options:
        return translated
    verb = "is an option" if len(options) == 1 else "are options"
    return f"{translated} ({' and '.join(options)} {verb} of trope serve.)"


def _format_api_field(field_name: str, value: str | None) -> str | None:
    if value not in _JSON_LITERALS:
        return None
    return f"`{field_name}={_JSON_LITERALS[value]}`"


def _format_page_field(field_name: str, value: str | None) -> str | None:
    label = FIELD_LABELS.get(field_name)
    if label is None:
        return None
    if value is None:
        return f"“{label}”"
    state = _CHECKBOX_STATES.get(value) or "set to " + value.strip('"')
    return f"“{label}” {state}"
