"""`trope find`, and the series of `trope illustrate --find`."""

from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from trope.cli import arguments as shared
from trope.cli.output import (
    RowFormatter,
    RowPrinter,
    omit_row,
    print_message,
    print_records,
    show_progress,
)
from trope.data.paths import PathInput
from trope.data.table_file import TableFile
from trope.errors import TropeError
from trope.records import as_dict

if TYPE_CHECKING:
    from trope.illustration.options import IllustrationOptions


def run_find(
    document: Annotated[
        str, Argument(metavar="FILE", help="A text, Markdown, Word or PDF file, or -.")
    ],
    top: Annotated[
        int | None, Option(metavar="N", help="List the N most probable sentences.")
    ] = None,
    min_probability: Annotated[
        float | None, Option(help="Leave out sentences under this: 0.5, or 0 with --top.")
    ] = None,
    output: Annotated[
        str | None, Option("--output", "-o", help="A .csv, .xlsx, .jsonl or .parquet file.")
    ] = None,
    encoding: shared.Encoding = None,
    device: shared.Device = "auto",
    precision: shared.Precision = "auto",
    overwrite: shared.Overwrite = False,
    as_json: shared.Json = False,
) -> None:
    """List the metaphors of an article, a chapter or a poem, the most vivid first."""
    from trope.data import writers
    from trope.detection.finding import FoundMetaphor, find_metaphors

    source = TableFile(document, encoding)
    if output is not None:
        writers.require_writable(Path(output), [source], overwrite, report=False)
    with show_progress():
        metaphors = find_metaphors(
            source, top, min_probability=min_probability, device=device, precision=precision
        )
    if output is not None:
        columns = [field.name for field in fields(FoundMetaphor) if field.name != "page"]
        writers.save_table(Path(output), list(map(as_dict, metaphors)), overwrite, columns)
        print_message(f"{output} has {len(metaphors):,} rows.")
    print_records(metaphors, as_json, _format_metaphor if output is None else omit_row)
    if not metaphors:
        print_message("No metaphor was found. Lower `min_probability` to list doubtful sentences.")


def run_series(
    sources: Sequence[PathInput],
    count: int | None,
    characters: Sequence[str] | None,
    options: "IllustrationOptions",
    seeds: Sequence[int],
    output: str,
    overwrite: bool,
    as_json: bool,
    format_row: RowFormatter,
    uses_ray: bool,
) -> None:
    """Run `trope illustrate --find`, with that command's arguments."""
    from trope.series.drawing import SeriesRunner

    if count is None:
        raise TropeError("`character` describes the characters of a series. Add `find`.")
    if uses_ray:
        raise TropeError("A series is drawn in one process. Remove `ray` and `workers`.")
    if len(sources) != 1:
        raise TropeError(f"`find` takes one document, not {len(sources)}. Draw them one by one.")
    descriptions = dict(map(_parse_character, characters)) if characters else None
    runner = SeriesRunner(options, seeds, output, overwrite)
    results = []
    with show_progress() as suspend_progress:
        print_row = RowPrinter(as_json, format_row, suspend_progress)
        readings = runner.read_metaphors(sources[0], count, descriptions)
        for result in runner.iter_illustrations(readings):
            results.append(result)
            print_row(as_dict(result))
    series = runner.finish_series(results)
    if series.contact_sheet:
        print_message(f"The contact sheet is {series.contact_sheet}.")
    if print_row.printed_errors:
        raise Exit(1)


def _parse_character(argument: str) -> tuple[str, str]:
    name, separator, description = argument.partition("=")
    if not separator:
        raise TropeError(f"`character` is {argument!r}. Write it as 'Mara=a tall woman'.")
    return name, description


def _format_metaphor(row: dict[str, Any]) -> str:
    page = f" (page {row['page']})" if "page" in row else ""
    return f"{row['metaphor_probability']:.2f}  {' '.join(row['text'].split())}{page}"
