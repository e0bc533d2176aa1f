"""Writing the tables that tests read, and reading the ones that trope writes."""

import csv
import io
import json

from PIL import Image


def write_table(path, header, rows):
    """Write a UTF-8 CSV file whose `header` is a comma-separated string."""
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header.split(","), *rows])
    return path


def write_lines(path, rows):
    """Write `rows` as JSON Lines."""
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), "utf-8")
    return path


def read_rows(path):
    """Read a CSV file as a list of dicts, independently of trope's readers."""
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def write_workbook(path, sheets, hidden=()):
    """Write an .xlsx file from a dict of each sheet's rows."""
    import xlsxwriter

    with xlsxwriter.Workbook(path, {"strings_to_formulas": False}) as workbook:
        for name, rows in sheets.items():
            sheet = workbook.add_worksheet(name)
            for row_index, cells in enumerate(rows):
                sheet.write_row(row_index, 0, cells)
            if name in hidden:
                sheet.hide()
    return path


def encode_image(shade, image_format="PNG"):
    """Return the file content of a small image with one shade of gray."""
    buffer = io.BytesIO()
    Image.new("L", (32, 32), shade).save(buffer, image_format)
    return buffer.getvalue()
