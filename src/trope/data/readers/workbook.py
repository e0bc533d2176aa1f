"""Rows from Excel and OpenDocument workbooks."""

import logging
import re
import warnings
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from datetime import datetime, time
from functools import partial
from typing import Any

from trope.data.input_file import InputFile
from trope.data.readers import workbook_images
from trope.data.readers.header import (
    NumberedCells,
    find_header,
    follows_full_row,
    iter_named_rows,
    log_title_rows,
    read_leading_rows,
)
from trope.data.rows import NumberedRows, create_missing_column_error
from trope.errors import TropeError

MAX_LOADED_SHEET_BYTES = 20_000_000
"""Larger sheets of an .xlsx file are streamed, in constant memory but several times slower."""
MAX_EXACT_NUMBER = 1e15

logger = logging.getLogger("trope")


def iter_workbook_rows(file: InputFile, expected_columns: Sequence[str]) -> NumberedRows:
    """Yield the rows of `file.sheet_name`, or else of the visible sheet that has the columns.

    Formulas give their stored values, and an image pasted on a row becomes one of its cells.

    Raises:
        TropeError: The file is not a workbook, or no single sheet has the table.
    """
    from python_calamine import CalamineError, PasswordError

    try:
        with ExitStack() as stack:
            archive = None
            if zipfile.is_zipfile(file.path):
                archive = stack.enter_context(zipfile.ZipFile(file.path))
                file.require_safe_archive_size(archive)
            workbook = stack.enter_context(_open_workbook(file))
            read_sheet = _open_streaming_reader(file, archive, stack)
            read_sheet = read_sheet or partial(_iter_loaded_cells, workbook)
            sheet_name = _select_sheet(file, workbook, read_sheet, expected_columns)
            yield from _iter_sheet_rows(file, archive, sheet_name, read_sheet, expected_columns)
    except PasswordError:
        raise TropeError(f"{file.name} has a password. Save a copy without one.") from None
    except (
        CalamineError,
        KeyError,
        SyntaxError,
        ValueError,
        zipfile.BadZipFile,
        zlib.error,
    ) as error:
        raise TropeError(
            f"{file.name} is not an Excel or OpenDocument workbook that can be read ({error})."
            " Save it again as .xlsx."
        ) from None


def _open_workbook(file: InputFile) -> Any:
    from python_calamine import CalamineError, CalamineWorkbook, PasswordError

    try:
        return CalamineWorkbook.from_path(file.path)
    except PasswordError:
        raise
    except (CalamineError, OSError):
        # Exports are often misnamed, such as .xlsx as .xls. This call goes by the content.
        with file.path.open("rb") as content:
            return CalamineWorkbook.from_filelike(content)


def _select_sheet(
    file: InputFile,
    workbook: Any,
    read_sheet: Callable[[str], NumberedCells],
    expected_columns: Sequence[str],
) -> str:
    from python_calamine import SheetTypeEnum, SheetVisibleEnum

    sheets = [sheet for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if file.sheet_name is not None:
        return _match_sheet_name(file, [sheet.name for sheet in sheets])
    names = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    if len(names) == 1:
        return names[0]
    matches = _find_table_sheets(names, read_sheet, expected_columns)
    if not matches:
        raise create_missing_column_error(file.name, expected_columns)
    if len(matches) > 1:
        raise TropeError(
            f"{file.name} has tables on the sheets {', '.join(map(repr, matches))}."
            " Set `sheet_name` to one of them."
        )
    others = [repr(name) for name in names if name != matches[0]]
    logger.warning(
        "%s: reading the sheet %r, not %s. Set `sheet_name` to read another.",
        file.name,
        matches[0],
        ", ".join(others),
    )
    return matches[0]


def _find_table_sheets(
    names: Sequence[str],
    read_sheet: Callable[[str], NumberedCells],
    expected_columns: Sequence[str],
) -> list[str]:
    """Return the sheets that have the columns. A codebook, which lists them, is a last resort."""
    certain_names = []
    uncertain_names = []
    for name in names:
        rows = read_leading_rows(read_sheet(name))
        header = find_header(rows, expected_columns)
        if not header:
            continue
        if header == rows[-1] or follows_full_row(header, rows):
            uncertain_names.append(name)
        else:
            certain_names.append(name)
    return certain_names or uncertain_names


def _match_sheet_name(file: InputFile, names: Sequence[str]) -> str:
    for name in names:
        if name.strip().casefold() == str(file.sheet_name).strip().casefold():
            return name
    raise TropeError(
        f"{file.name} has no sheet {file.sheet_name!r}."
        f" Set `sheet_name` to one of {', '.join(map(repr, names))}."
    )


def _iter_sheet_rows(
    file: InputFile,
    archive: zipfile.ZipFile | None,
    sheet_name: str,
    read_sheet: Callable[[str], NumberedCells],
    expected_columns: Sequence[str],
) -> NumberedRows:
    leading_rows = read_leading_rows(read_sheet(sheet_name))
    header = find_header(leading_rows, expected_columns)
    if not header:
        titles = leading_rows[0].cells if leading_rows else ()
        raise create_missing_column_error(file.name, expected_columns, titles)
    log_title_rows(file.name, leading_rows, header)
    grid = (row for row in read_sheet(sheet_name) if row[0] > header.line_number)
    cells = workbook_images.insert_images(file, archive, sheet_name, grid, header)
    return iter_named_rows(header.cells, cells)


def _iter_loaded_cells(workbook: Any, sheet_name: str) -> NumberedCells:
    """Read a sheet with calamine, which supports every format but holds the sheet in memory."""
    sheet = workbook.get_sheet_by_name(sheet_name, load_merged_cells=False)
    if not sheet.start:
        return
    padding = [None] * sheet.start[1]  # Rows start at the first column that has a value.
    for line_number, cells in enumerate(sheet.iter_rows(empty_as_none=True), 1):
        yield line_number, [*padding, *map(_convert_value, cells)]


def _convert_value(value: Any) -> Any:
    """Workbooks store integers as floats, and dates as midnight. An error such as #N/A is ""."""
    if value == "":
        return None
    if type(value) is float and value.is_integer() and abs(value) < MAX_EXACT_NUMBER:
        return int(value)
    if type(value) is datetime and value.time() == time():
        return value.date()
    return value


def _open_streaming_reader(
    file: InputFile, archive: zipfile.ZipFile | None, stack: ExitStack
) -> Callable[[str], NumberedCells] | None:
    """Open an .xlsx file with openpyxl if it is large, or has number formats such as 000.

    calamine neither streams nor reports number formats.
    """
    if not archive or "xl/styles.xml" not in archive.namelist():
        return None
    sheet_sizes = [info.file_size for info in archive.infolist() if "sheets/" in info.filename]
    has_zero_padding = re.search(rb'formatCode="00+"', archive.read("xl/styles.xml"))
    if max(sheet_sizes, default=0) <= MAX_LOADED_SHEET_BYTES and not has_zero_padding:
        return None
    import openpyxl

    content = stack.enter_context(file.path.open("rb"))
    try:
        with warnings.catch_warnings(action="ignore"):
            workbook = openpyxl.load_workbook(content, read_only=True, data_only=True)
    except (IndexError, TypeError, ValueError):  # It rejects styles that Excel and calamine accept.
        return None
    return partial(_iter_streamed_cells, stack.enter_context(closing(workbook)))


def _iter_streamed_cells(workbook: Any, sheet_name: str) -> Iterator[tuple[int, list[Any]]]:
    from openpyxl.utils.escape import unescape

    sheet = workbook[sheet_name]
    sheet.reset_dimensions()  # Programs other than Excel record them incorrectly.
    for line_number, cells in enumerate(sheet.iter_rows(), 1):
        values = []
        for cell in cells:
            value = None if cell.data_type == "e" else cell.value
            if type(value) is str:
                value = unescape(value) if "_x" in value else value
            elif type(value) is int and re.fullmatch("00+", cell.number_format or ""):
                value = str(value).zfill(len(cell.number_format))  # 7 is displayed as 007.
            else:
                value = _convert_value(value)
            values.append(value)
        yield line_number, values
