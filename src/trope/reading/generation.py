"""Generating readings with a chat model, and retrying those that fail validation."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile

from trope.errors import TropeError
from trope.models.chat.base import ChatModel, GenerationRequest, GenerationResult, StructuredOutput
from trope.reading import domains, grammar, validation
from trope.reading.languages import guess_language, parse_language_code
from trope.reading.prompt import create_prompt
from trope.reading.record import Reading
from trope.reading.request import ReadingRequest
from trope.reading.scene_grammar import prefix_missing_tenor, trim_scene
from trope.reading.student_record import is_student
from trope.reading.validation import ValidationIssue

MAX_RETRIES = 2
FIELDS_OF_ONE_CONCEPT = ("traits", "grounding", "draw_vehicle", "source", "scene")


def generate_readings(
    model: ChatModel, requests: Sequence[ReadingRequest], reading_count: int = 1
) -> list[Reading | TropeError]:
    """Generate a validated reading for each request.

    Args:
        model: the chat model.
        requests: sentences that share one composition.
        reading_count: the maximum number of readings of each metaphor. All but the first are in
            `Reading.alternatives`.

    Returns:
        A reading or an error for each request.
    """
    results: list[Reading | TropeError] = []
    metaphors: dict[int, Reading] = {}
    alternative_requests: dict[int, ReadingRequest] = {}
    for index, output in enumerate(_generate_valid_outputs(model, requests)):
        if isinstance(output, TropeError):
            results.append(output)
            continue
        reading = create_reading(requests[index], output, model.name)
        results.append(reading)
        if not reading.literal:
            metaphors[index] = reading
            alternative_requests[index] = _create_alternative_request(requests[index], output)

    for _ in range(reading_count - 1):
        outputs = _generate_valid_outputs(model, list(alternative_requests.values()))
        for index, output in zip(metaphors, outputs, strict=True):
            if isinstance(output, TropeError):
                continue  # the model may have no further concept
            alternative = create_reading(requests[index], output, model.name)
            alternatives = (*metaphors[index].alternatives, alternative)
            metaphors[index] = replace(metaphors[index], alternatives=alternatives)
            alternative_requests[index] = _create_alternative_request(
                alternative_requests[index], output
            )
    return [metaphors.get(index, result) for index, result in enumerate(results)]


def generate_scene(model: ChatModel, request: ReadingRequest) -> str:
    """Generate a validated scene for a request whose other fields are fixed.

    Raises:
        TropeError: if `model` fails, or gives no valid scene.
    """
    (output,) = _generate_valid_outputs(model, [request])
    if isinstance(output, TropeError):
        raise output
    return output["scene"]


def create_reading(
    request: ReadingRequest, output: StructuredOutput, model_name: str | None
) -> Reading:
    """Convert a model's output to a record. `model_name` is None if the user wrote the output."""
    output = {"tenor": "", "vehicle": [], "language": ""} | output
    language = parse_language_code(output["language"]) or guess_language(request.text)
    return Reading(
        text=request.text,
        tenor=output["tenor"],
        vehicle=tuple(dict.fromkeys(output["vehicle"])),
        grounding=output["grounding"],
        scene=output["scene"],
        excluded=tuple(dict.fromkeys(domains.get_excluded_vehicles(output))),
        literal=model_name is not None and not output["vehicle"],
        culture=request.options.culture or language,
        composition=request.options.composition,
        reader=model_name,
    )


def create_generation_request(request: ReadingRequest) -> GenerationRequest:
    """Return the message, fields and prefilled values that a chat model receives for `request`."""
    prefilled_fields = request.retained_fields | request.user_fields
    language = guess_language(request.text)
    if language and request.needs_translation:  # a small model takes Japanese for Chinese
        prefilled_fields["language"] = language
    fields = grammar.create_fields(request)
    return GenerationRequest(request.format_message(), fields, prefilled_fields)


def _create_alternative_request(
    request: ReadingRequest, output: StructuredOutput
) -> ReadingRequest:
    """Request the tenor and vehicle of `output` with a concept that has not occurred yet."""
    retained = {name: output[name] for name in output if name not in FIELDS_OF_ONE_CONCEPT}
    previous_outputs = (*request.previous_outputs, output)
    return replace(request, retained_fields=retained, previous_outputs=previous_outputs)


def _generate_valid_outputs(
    model: ChatModel, requests: Sequence[ReadingRequest]
) -> list[GenerationResult]:
    """Generate an output for each request, with up to `MAX_RETRIES` retries of invalid ones."""
    if not requests:
        return []
    prompt = create_prompt(requests[0].options.composition)
    usable_outputs: dict[int, StructuredOutput] = {}
    errors: dict[int, TropeError] = {}
    requests = [replace(request, is_for_student=is_student(model)) for request in requests]
    pending = dict(enumerate(requests))
    for _ in range(1 + MAX_RETRIES):
        generation_requests = [create_generation_request(request) for request in pending.values()]
        outputs = model.generate(prompt, generation_requests)
        retries = {}
        for (index, request), output in zip(pending.items(), outputs, strict=True):
            if isinstance(output, TropeError):
                errors[index] = output
                continue
            if "scene" not in request.user_fields:
                scene = trim_scene(output["scene"], request.options.max_scene_words)
                output = output | {"scene": scene}
                if model.is_local:  # a served model mends the scene itself, when it is retried
                    output["scene"] = prefix_missing_tenor(request, output)
            issues = validation.list_issues(request, output)
            fatal_issues = [issue for issue in issues if issue.is_fatal]
            if fatal_issues:
                errors[index] = _create_error(model.name, request, fatal_issues[0])
                retries[index] = _create_retry_request(request, output, fatal_issues[0])
            elif not issues:
                usable_outputs[index] = output
            elif index not in usable_outputs:  # it is kept unless its one retry has no issue
                usable_outputs[index] = output
                retries[index] = _create_retry_request(request, output, issues[0])
        pending = retries
        if not pending:
            break
    return [usable_outputs.get(index) or errors[index] for index in range(len(requests))]


def _create_error(model_name: str, request: ReadingRequest, issue: ValidationIssue) -> TropeError:
    return TropeError(
        f"{model_name} gave no usable reading of {request.text!r}: {issue.message}."
        " Choose another `reader`, or give `grounding` and `scene`."
    )


def _create_retry_request(
    request: ReadingRequest, output: StructuredOutput, issue: ValidationIssue
) -> ReadingRequest:
    """Repeat a request, and retain the fields that precede the one with `issue`."""
    field_names = [field.name for field in grammar.create_fields(request)]
    valid_names = takewhile(lambda name: name != issue.field_name, field_names)
    retained = {name: output[name] for name in valid_names if name in output}
    return replace(request, retained_fields=retained, retry_feedback=issue.message)
