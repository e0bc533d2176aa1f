"""Prints results on stdout, and progress and errors on stderr."""

import logging
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

import typer
from tqdm import tqdm

from trope import progress
from trope.cli.flags import translate_parameters
from trope.cli.progress_display import ProgressDisplay
from trope.records import as_dict

RowFormatter = Callable[[dict[str, Any]], str]
"""Formats a record's dictionary for a terminal. An empty string prints nothing."""
CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
MAX_PRINTED_ERRORS = 10
MIN_LABEL_WIDTH = 12


class RowPrinter:
    """Prints each row on stdout, and the first few distinct row errors on stderr."""

    def __init__(self, as_json: bool, format_row: RowFormatter, display: ProgressDisplay) -> None:
        self.as_json = as_json
        self.format_row = format_row
        self.display = display
        self.printed_errors: set[str] = set()
        self._warnings: set[str] = set()

    def __call__(self, row: dict[str, Any]) -> None:
        text = self._format_output(row)
        if text:
            self.display.print_result(text)
        if "error" in row:
            self._print_error(row["error"])

    def record_warning(self, record: logging.LogRecord) -> bool:
        """A logging filter that passes every record, so that a row's error does not repeat one."""
        self._warnings.add(record.getMessage())
        return True

    def _format_output(self, row: dict[str, Any]) -> str:
        from trope.data.formatting import encode_json

        if self.as_json:
            # JSON itself escapes only the characters below U+0020.
            return CONTROL_CHARACTER.sub(lambda match: f"\\u{ord(match[0]):04x}", encode_json(row))
        if isinstance(row.get("notes"), list):
            row = row | {"notes": [translate_parameters(note) for note in row["notes"]]}
        return replace_control_characters(self.format_row(row))

    def _print_error(self, error: str) -> None:
        if error in self.printed_errors or len(self.printed_errors) >= MAX_PRINTED_ERRORS:
            return
        self.printed_errors.add(error)
        if not any(warning.startswith(error) for warning in tuple(self._warnings)):
            print_message(error)


@contextmanager
def open_row_printer(as_json: bool, format_row: RowFormatter) -> Iterator[RowPrinter]:
    """Show progress in this block, and yield a printer for the rows that it produces."""
    logger = logging.getLogger("trope")
    with show_progress() as display:
        printer = RowPrinter(as_json, format_row, display)
        logger.addFilter(printer.record_warning)
        try:
            yield printer
        finally:
            logger.removeFilter(printer.record_warning)


def print_records(records: Iterable[Any], as_json: bool, format_row: RowFormatter) -> None:
    """Print each record as soon as it is produced.

    Args:
        records: Result records.
        as_json: Print JSON Lines instead of calling `format_row`.
        format_row: Formats one record. The `notes` that it receives name flags.

    Raises:
        typer.Exit: With status 1, if any record has an error.
    """
    with open_row_printer(as_json, format_row) as print_row:
        for record in records:
            print_row(as_dict(record))
    if print_row.printed_errors:
        raise typer.Exit(1)


def run_batch(
    command: Literal["detect", "explain", "illustrate"],
    inputs: list[Any],
    output: str | None,
    as_json: bool,
    format_row: RowFormatter,
    **batch_options: Any,
) -> None:
    """Run `trope.batch`, and print its rows and a summary.

    Args:
        command: The job to run.
        inputs: The command's arguments.
        output: The output path. If it is a table, rows are printed only as JSON.
        as_json: Print JSON Lines instead of calling `format_row`.
        format_row: Formats one row.
        **batch_options: Passed to `trope.batch`.

    Raises:
        typer.Exit: With status 1, if any row failed.
    """
    from trope.data.writers import WRITERS
    from trope.jobs.api import batch

    writes_table = Path(output or "").suffix.lower() in WRITERS
    with open_row_printer(as_json, omit_row if writes_table else format_row) as print_row:
        summary = batch(command, inputs, output, on_row=print_row, **batch_options)
    if writes_table:
        reused_count = summary.rows - summary.computed
        print_message(
            f"{output} has {summary.rows:,} rows,"
            f" of which {reused_count:,} were known or duplicates."
        )
    if summary.failed and summary.rows > 1:
        print_message(f"{summary.failed:,} of {summary.rows:,} rows failed:")
        for cause, count in summary.causes.most_common():
            print(f"{count:>9,}  {format_message(cause)}", file=sys.stderr)
    if summary.failed:
        raise typer.Exit(1)


def omit_row(row: dict[str, Any]) -> str:
    """A `RowFormatter` that prints nothing."""
    return ""


def print_message(message: str) -> None:
    """Print an error or a status line on stderr, with flags in place of parameter names."""
    with tqdm.external_write_mode(sys.stderr):
        print(f"trope: {format_message(message)}", file=sys.stderr)


def format_message(message: str) -> str:
    """Return a library message as the terminal shows it."""
    return replace_control_characters(translate_parameters(message))


def format_block(title: str, fields: Mapping[str, object]) -> str:
    """Format a title above one aligned line for each field. Fields with no value are omitted."""
    present_fields = {label: value for label, value in fields.items() if value}
    label_width = max([MIN_LABEL_WIDTH, *map(len, present_fields)])
    lines = [title]
    for label, value in present_fields.items():
        single_line_value = " ".join(str(value).split())
        lines.append(f"  {label:<{label_width}} {single_line_value}")
    return "\n".join(lines) + "\n"


@contextmanager
def show_progress() -> Iterator[ProgressDisplay]:
    """Show the library's progress reports in this block, and yield the display."""
    display = ProgressDisplay()
    try:
        with progress.use_listener(display.update_task):
            yield display
    finally:
        display.close()


def replace_control_characters(text: str) -> str:
    """Replace control characters, which a terminal would execute, except tabs and newlines."""
    return CONTROL_CHARACTER.sub("\ufffd", text)
