"""Turning the arguments of `trope.batch` into a command's task and entries."""

import operator
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Any, NamedTuple

from trope.config import MAX_SEED, Drawing
from trope.data.paths import is_directory
from trope.data.sources import AD_COLUMNS, SENTENCE_COLUMNS, Entry, iter_sentences
from trope.data.writers import WRITERS
from trope.errors import TropeError, require_choice, require_range
from trope.illustration.options import IllustrationOptions
from trope.jobs.tasks import DetectTask, ExplainTask, IllustrateTask, Task
from trope.reading.options import ReadingOptions

Arguments = Mapping[str, Any]
"""The command-specific arguments that the caller gave, by parameter name."""


class JobPlan(NamedTuple):
    """What `run_job` needs. `output` is the table or report, which "illustrate" may not have."""

    task: Task
    entries: Iterable[Entry]
    output: Path | None


def _list_field_names(*dataclass_types: type) -> set[str]:
    return {field.name for dataclass_type in dataclass_types for field in fields(dataclass_type)}


PARAMETERS_BY_COMMAND = {
    "detect": _list_field_names(DetectTask) | {"text", "image_column", "text_column"},
    "explain": _list_field_names(ExplainTask, ReadingOptions) | {"text_column"},
    "illustrate": _list_field_names(IllustrationOptions, Drawing) | {"seeds", "text_column"},
}


def plan_job(
    command: str, sources: Sequence[Any], output: Path | None, arguments: Arguments
) -> JobPlan:
    """Validate a command's arguments. No input is read and no model is loaded.

    Args:
        command: "detect", "explain" or "illustrate".
        sources: the inputs, as `list_sources` returns them.
        output: the `output` of `trope.batch`.
        arguments: the command-specific arguments that are not None.

    Raises:
        TropeError: an argument is invalid, or does not apply to `command`.
    """
    require_choice("command", command, PARAMETERS_BY_COMMAND)
    for name in arguments:
        if name not in PARAMETERS_BY_COMMAND[command]:
            raise TropeError(f"`{name}` does not apply to {command}. Remove it.")
    if command == "detect":
        return _plan_detection(sources, output, arguments)
    columns = SENTENCE_COLUMNS.with_overrides(None, arguments.get("text_column"))
    entries = iter_sentences(sources, columns)
    if command == "illustrate":
        return _plan_illustration(entries, output or Path(), arguments)
    options = ReadingOptions(**_select_arguments(arguments, ReadingOptions))
    task = ExplainTask(options, **_select_arguments(arguments, ExplainTask))
    return JobPlan(task, entries, output)


def _select_arguments(arguments: Arguments, dataclass_type: type) -> dict[str, Any]:
    names = _list_field_names(dataclass_type)
    return {name: value for name, value in arguments.items() if name in names}


def _plan_detection(sources: Sequence[Any], output: Path | None, arguments: Arguments) -> JobPlan:
    from trope.detection.inputs import create_entries

    columns = AD_COLUMNS.with_overrides(arguments.get("image_column"), arguments.get("text_column"))
    entries = create_entries(sources or None, arguments.get("text"), columns)
    return JobPlan(DetectTask(**_select_arguments(arguments, DetectTask)), entries, output)


def _plan_illustration(sentences: Iterable[Entry], output: Path, arguments: Arguments) -> JobPlan:
    seeds = [operator.index(seed) for seed in arguments.get("seeds", [0])]
    if not seeds:
        raise TropeError("`seeds` is empty. Give at least one seed.")
    for seed in seeds:
        require_range("seeds", seed, 0, MAX_SEED)
    drawing = Drawing(**_select_arguments(arguments, Drawing))
    options = IllustrationOptions(
        drawing=drawing, **_select_arguments(arguments, IllustrationOptions)
    )
    output_directory, table = _split_illustration_output(output)
    task = IllustrateTask(options, output_directory, seed_count=len(seeds))
    return JobPlan(task, _iter_seeded_entries(sentences, seeds), table)


def _iter_seeded_entries(sentences: Iterable[Entry], seeds: Sequence[int]) -> Iterator[Entry]:
    for entry in sentences:
        for seed in seeds:
            yield replace(entry, seed=seed)


def _split_illustration_output(output: Path) -> tuple[Path, Path | None]:
    """Return the directory for the images, and the table that lists them, if there is one."""
    if output.suffix.lower() in WRITERS:
        return output.with_name(f"{output.stem}-pictures"), output
    if output.suffix and not is_directory(output):
        raise TropeError(f"{output} must be a directory, or end in .png, {', '.join(WRITERS)}.")
    return output, None
