"""Writing rows as a stream, in the format of the file's extension."""

import csv
import json
from collections.abc import Callable, Iterable, Sequence
from datetime import date, datetime, time
from itertools import islice
from pathlib import Path
from typing import Any

from trope import files
from trope.data.formatting import encode_json, escape_formula, format_cell
from trope.data.report.options import ReportOptions
from trope.data.rows import Row
from trope.data.schema import HEAT_MAP_COLUMN, Matrix, infer_schema
from trope.data.schema import RESULT_TYPES as RESULT_TYPES
from trope.data.schema import Schema as Schema
from trope.data.schema import get_storable_type as get_storable_type
from trope.data.schema import resolve_column_type as resolve_column_type
from trope.data.tables import list_input_files
from trope.errors import TropeError

REPORT_SUFFIX = ".html"
MAX_ROWS = {".xlsx": 1_048_575, REPORT_SUFFIX: 20_000}
MAX_XLSX_CHARACTERS = 32_767
MAX_XLSX_NUMBER = 1e15
"""Excel keeps 15 digits of a number, which would corrupt a long identifier."""
XLSX_DATE_FORMATS = {date: "yyyy-mm-dd", datetime: "yyyy-mm-dd hh:mm:ss", time: "hh:mm:ss"}
PARQUET_GROUP_ROW_COUNT = 10_000
HEAT_MAP_DECIMALS = 2


def is_report_path(path: Path) -> bool:
    """Return whether the extension of `path` selects the HTML report."""
    return path.suffix.lower() == REPORT_SUFFIX


def require_format(path: Path, row_count: int = 0) -> None:
    """Raise `TropeError` unless the extension of `path` is a format that holds `row_count` rows."""
    suffix = path.suffix.lower()
    if suffix not in WRITERS:
        raise TropeError(f"{path} names no format. End it in {', '.join(WRITERS)}.")
    if suffix in MAX_ROWS and row_count > MAX_ROWS[suffix]:
        raise TropeError(
            f"There are {row_count:,} rows, and {suffix} takes {MAX_ROWS[suffix]:,}."
            " Write .csv or .parquet."
        )


def require_writable(path: Path, inputs: Any, overwrite: bool, report: bool = True) -> None:
    """Check an output table before any slow work.

    Args:
        path: The output.
        inputs: The sources that are read, which may be directories or tables in memory.
        overwrite: Whether an existing file may be replaced.
        report: Whether .html is allowed. Only detections and readings make a report.

    Raises:
        TropeError: The format is unknown, or `path` is an input or cannot be written.
    """
    require_format(path)
    if not report and is_report_path(path):
        raise TropeError(f"{path} must be a table. End it in .csv, .xlsx, .jsonl or .parquet.")
    files.require_distinct_from_inputs(path, list_input_files(inputs))
    files.require_output_available(path, overwrite)


def save_table(
    path: Path,
    rows: Sequence[Row],
    overwrite: bool = False,
    columns: Iterable[str] = (),
    report: ReportOptions | None = None,
) -> None:
    """Write rows that are all in memory, atomically.

    Args:
        path: The output, whose extension is one of `WRITERS`.
        rows: The column types are inferred from these.
        overwrite: Whether an existing file may be replaced.
        columns: The first columns, which are written even if there are no rows.
        report: The settings of an HTML report. Other formats ignore them.

    Raises:
        TropeError: The file cannot be written.
    """
    require_format(path, len(rows))
    schema = infer_schema(rows, columns)
    with files.atomic_write(path, overwrite) as temporary_path:
        write_rows(temporary_path, schema, rows, report)


def write_rows(
    path: Path, schema: Schema, rows: Iterable[Row], report: ReportOptions | None = None
) -> None:
    """Write rows directly to a file, holding few of them in memory.

    Args:
        path: The output, whose extension is one of `WRITERS`.
        schema: The columns.
        rows: The rows.
        report: The settings of an HTML report. Other formats ignore them.
    """
    if is_report_path(path):
        _write_report(path, schema, rows, report)
    else:
        WRITERS[path.suffix.lower()](path, schema, rows)


def _write_json_lines(path: Path, schema: Schema, rows: Iterable[Row]) -> None:
    with path.open("w", encoding="utf-8") as file:
        file.writelines(encode_json(row) + "\n" for row in rows)


def _get_spreadsheet_values(schema: Schema, row: Row) -> Iterable[Any]:
    """Return the cells in column order, with the heat map as short JSON."""
    heat_map = row.get(HEAT_MAP_COLUMN)
    if heat_map and schema.get(HEAT_MAP_COLUMN) is Matrix:
        rounded = [[round(value, HEAT_MAP_DECIMALS) for value in values] for values in heat_map]
        row = row | {HEAT_MAP_COLUMN: json.dumps(rounded, separators=(",", ":"))}
    return map(row.get, schema)


def _write_delimited(path: Path, schema: Schema, rows: Iterable[Row]) -> None:
    dialect = "excel-tab" if path.suffix.lower() == ".tsv" else "excel"
    # Excel needs the byte order mark to recognize UTF-8.
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file, dialect)
        writer.writerow(map(escape_formula, map(format_cell, schema)))
        for row in rows:
            texts = map(format_cell, _get_spreadsheet_values(schema, row))
            writer.writerow(map(escape_formula, texts))


class _ExactFloat(float):
    """XlsxWriter formats numbers with 16 digits, and a float can need 17 to read back equal."""

    def __format__(self, _: str) -> str:
        return float.__repr__(self)


def _write_workbook(path: Path, schema: Schema, rows: Iterable[Row]) -> None:
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    options = {
        "constant_memory": True,
        "tmpdir": path.parent,
        "remove_timezone": True,
        "use_zip64": True,
    }
    workbook = Workbook(path, options)
    sheet = workbook.add_worksheet()
    sheet.freeze_panes(1, 0)
    date_formats = {
        date_type: workbook.add_format({"num_format": pattern})
        for date_type, pattern in XLSX_DATE_FORMATS.items()
    }
    _write_sheet_row(sheet, 0, schema, date_formats)
    for row_index, row in enumerate(rows, 1):
        _write_sheet_row(sheet, row_index, _get_spreadsheet_values(schema, row), date_formats)
    try:
        workbook.close()
    except FileCreateError as error:
        raise error.args[0] from None


def _write_sheet_row(
    sheet: Any, row_index: int, values: Iterable[Any], date_formats: dict[Any, Any]
) -> None:
    for column_index, value in enumerate(values):
        if isinstance(value, int | float) and abs(value) < MAX_XLSX_NUMBER:
            number = _ExactFloat(value) if isinstance(value, float) else value
            sheet.write(row_index, column_index, number)
            continue
        if type(value) in date_formats:
            sheet.write_datetime(row_index, column_index, value, date_formats[type(value)])
            continue
        text = format_cell(value)
        if len(text) > MAX_XLSX_CHARACTERS:
            raise TropeError(
                f"Row {row_index:,} has a cell too long for Excel. Write .csv or .parquet."
            )
        if text:
            sheet.write_string(row_index, column_index, text)


def _write_parquet(path: Path, schema: Schema, rows: Iterable[Row]) -> None:
    import pyarrow
    from pyarrow import parquet

    arrow_types = {
        bool: pyarrow.bool_(),
        int: pyarrow.int64(),
        float: pyarrow.float64(),
        date: pyarrow.date32(),
        datetime: pyarrow.timestamp("us"),
        Matrix: pyarrow.list_(pyarrow.list_(pyarrow.float64())),
    }
    arrow_schema = pyarrow.schema(
        (name, arrow_types.get(column_type, pyarrow.string()))
        for name, column_type in schema.items()
    )
    remaining_rows = iter(rows)
    with parquet.ParquetWriter(path, arrow_schema) as writer:
        while group := list(islice(remaining_rows, PARQUET_GROUP_ROW_COUNT)):
            columns = {}
            for name, column_type in schema.items():
                cells = [row.get(name) for row in group]
                if column_type not in arrow_types:
                    cells = [None if cell is None else format_cell(cell) for cell in cells]
                elif column_type is datetime:
                    cells = list(map(_convert_to_datetime, cells))
                columns[name] = cells
            writer.write_table(pyarrow.table(columns, arrow_schema))


def _convert_to_datetime(cell: Any) -> Any:
    return datetime.combine(cell, time()) if type(cell) is date else cell


def _write_report(
    path: Path, schema: Schema, rows: Iterable[Row], options: ReportOptions | None = None
) -> None:
    from trope.data.report.writer import write_report  # Only this format needs Jinja.

    write_report(path, rows, options or ReportOptions())


WRITERS: dict[str, Callable[[Path, Schema, Iterable[Row]], None]] = {
    ".csv": _write_delimited,
    ".tsv": _write_delimited,
    ".xlsx": _write_workbook,
    ".jsonl": _write_json_lines,
    ".parquet": _write_parquet,
    REPORT_SUFFIX: _write_report,
}
