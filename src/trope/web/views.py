"""The page's HTML fragments, in which all user text is escaped."""

from collections.abc import Mapping, Sequence
from typing import Any

from trope.data.highlighting import segment_text
from trope.data.templates import load_template
from trope.reading.record import Reading
from trope.web.messages import translate_for_page

TEMPLATES = ("web/views.html", "web/tabs/illustrate.html", "web/tabs/detect.html")


def render_view(name: str, *arguments: object) -> str:
    """Render the macro `render_<name>`, which is in one of `TEMPLATES`, with `arguments`."""
    macros: dict[str, Any] = {}
    for path in TEMPLATES:
        macros |= vars(load_template(path).module)
    return f'<div class="trope">{macros[f"render_{name}"](*arguments)}</div>'


def render_error(message: str) -> str:
    """Render one of the library's error messages, in the page's terms."""
    return render_view("error", translate_for_page(message))


def render_reading(
    reading: Reading, concepts: Sequence[Reading], scene: str, kept_fields: Mapping[str, str | None]
) -> str:
    """Render a reading's sentence with its tenor and vehicles marked.

    Args:
        reading: the reading.
        concepts: the readings to choose from.
        scene: the form's scene, which marks one of `concepts` as selected.
        kept_fields: the suggestion, if any, for each field that the visitor wrote.
    """
    vehicles = [(vehicle, "vehicle") for vehicle in reading.vehicle]
    segments = segment_text(reading.text, [(reading.tenor, "tenor"), *vehicles])
    return render_view("reading", reading, segments, concepts, scene, kept_fields)
