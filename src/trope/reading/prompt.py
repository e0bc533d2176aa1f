"""The reader's few-shot prompts, one for each composition."""

import json
import tomllib
from functools import cache
from importlib.resources import files
from typing import Any

from trope.models.chat.base import FewShotPrompt
from trope.reading import grammar
from trope.reading.options import ReadingOptions
from trope.reading.request import ReadingRequest


@cache
def create_prompt(composition: str = "meaning") -> FewShotPrompt:
    """Build a prompt from the package's instructions and examples.

    Args:
        composition: one of `COMPOSITIONS`. The prompt has the examples with a scene of that kind.
    """
    prompt_file = files("trope.reading") / "prompts" / "reader.toml"
    content = tomllib.loads(prompt_file.read_text("utf-8"))
    instructions = content["instructions"] + content["scene_instructions"][composition]
    examples = [example for example in content["examples"] if composition in example]
    turns = [_format_example(example, composition) for example in examples]
    return FewShotPrompt(instructions.strip(), tuple(turns))


def _format_example(example: dict[str, Any], composition: str) -> tuple[str, str]:
    """Return the user message and the JSON of an example, in the form of a real request's."""
    request = ReadingRequest(
        example["text"],
        ReadingOptions(composition=composition),
        context=example.get("context", ""),
        rejected_scene=example.get("rejected_scene", ""),
        scene_feedback=example.get("scene_feedback", ""),
    )
    values = example | {
        "kind": "metaphor" if example["vehicle"] else "literal",
        "draw_vehicle": request.options.draws_vehicle,
        "scene": example[composition],
    }
    output = {}
    for field in grammar.create_fields(request):
        output[field.name] = values.get(field.name, field.default)
    return request.format_message(), json.dumps(output, ensure_ascii=False)
