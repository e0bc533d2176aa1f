"""The files that a batch reads and writes, from end to end."""

import csv
import io
import json
import shutil
from datetime import datetime

import openpyxl
import pandas
import pyarrow
import pytest
from PIL import Image
from pyarrow import parquet

import trope
from tests.support.tables import read_rows
from trope import TropeError

PREFILLED_FIELDS = {"grounding": "It is quick.", "scene": "A clock."}
"""With these, `explain` needs no model, and echoes its input."""
ROWS = [
    {"ID": "007", "Text": "Time is a thief", "note": "=1+1", "tenor": "<script>alert(1)</script>"},
    {"ID": "-8", "Text": "时间是小偷", "note": " two\nlines ", "tenor": "时间"},
]


def run_explain(inputs, output=None, **options):
    rows = []
    trope.batch("explain", inputs, output, on_row=rows.append, **PREFILLED_FIELDS, **options)
    return rows


def write_input(path, rows=ROWS):
    grid = [list(rows[0]), *(list(row.values()) for row in rows)]
    if path.suffix == ".parquet":
        parquet.write_table(pyarrow.Table.from_pylist(rows), path)
    elif path.suffix == ".jsonl":
        path.write_text("\n\n".join(map(json.dumps, rows)))
    elif path.suffix == ".xlsx":
        workbook = openpyxl.Workbook()
        workbook.active.append(["Notes on another sheet"])
        sheet = workbook.create_sheet()
        for cells in (["A title"], [], *grid):
            sheet.append(cells)
        for cell in sheet["C"]:
            if cell.data_type == "f":
                cell.data_type = "s"
        workbook.save(path)
    else:
        with path.open("w", encoding="utf-16", newline="") as file:
            csv.writer(file, delimiter=";").writerows(grid)
    return path


def read_output(path):
    if path.suffix == ".parquet":
        return parquet.read_table(path).to_pylist()
    if path.suffix == ".jsonl":
        return list(map(json.loads, path.read_text("utf-8").splitlines()))
    if path.suffix == ".xlsx":  # A formula would come back as its stored result.
        header, *rows = openpyxl.load_workbook(path, data_only=True).active.values
        return [dict(zip(header, row, strict=True)) for row in rows]
    return read_rows(path)


@pytest.mark.parametrize("output_format", ["csv", "xlsx", "jsonl", "parquet"])
@pytest.mark.parametrize("input_format", ["csv", "txt", "xlsx", "jsonl", "parquet"])
def test_other_columns_are_unchanged_and_text_stays_text(tmp_path, input_format, output_format):
    output = tmp_path / f"out.{output_format}"
    run_explain(write_input(tmp_path / f"in.{input_format}"), output)
    actual = [
        [row[name] for name in ("ID", "text", "note", "input_tenor")] for row in read_output(output)
    ]
    expected = [list(row.values()) for row in ROWS]
    if output_format == "csv":
        expected[0][2] = "'=1+1"
    assert actual == expected


@pytest.mark.parametrize("file_format", ["xlsx", "parquet"])
def test_numbers_and_dates_keep_their_types(tmp_path, file_format):
    cells = {"clicks": 12, "cost": 0.5, "seen": datetime(2024, 3, 1, 9, 30), "live": True}
    table = write_input(tmp_path / f"in.{file_format}", [{"text": "Time flies", **cells}])
    run_explain(table, tmp_path / f"out.{file_format}")
    assert read_output(tmp_path / f"out.{file_format}")[0].items() >= cells.items()


def test_nan_text_fails_its_row_and_mixed_identifiers_survive(tmp_path):
    rows = [{"text": "Time flies", "id": 1.5}, {"text": float("nan"), "id": 2**53 + 1}]
    run_explain(write_input(tmp_path / "in.jsonl", rows), tmp_path / "out.parquet")
    actual = [(row["id"], bool(row["error"])) for row in read_output(tmp_path / "out.parquet")]
    assert actual == [("1.5", False), (str(2**53 + 1), True)]


def test_dataframe_is_an_input_and_an_output():
    frame = trope.to_dataframe(run_explain(pandas.DataFrame(ROWS)))
    assert frame[["ID", "text"]].to_numpy().tolist() == [[row["ID"], row["Text"]] for row in ROWS]


def test_lines_come_from_a_file_a_directory_or_standard_input(tmp_path, monkeypatch):
    lines = "Time is a thief, they say\n\n时间就是金钱，效率就是生命\n"
    (tmp_path / "poems").mkdir()
    (tmp_path / "poems/a.txt").write_text(lines, "gbk")
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(lines.encode())))
    texts = [row["text"] for row in run_explain([tmp_path / "poems/a.txt", tmp_path, "-"])]
    assert texts == list(filter(None, lines.splitlines())) * 3


def test_text_column_can_be_chosen(tmp_path):
    table = write_input(tmp_path / "in.csv")
    row = run_explain(table, text_column="Id")[0]
    assert (row["text"], row["Text"]) == ("007", ROWS[0]["Text"])
    with pytest.raises(TropeError, match="no column named slogan"):
        run_explain(table, text_column="slogan")


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.xlsx", "text\nTime flies", "not an Excel"),
        ("a.parquet", "text\nTime flies", "not a Parquet"),
        ("a.jsonl", '{"text": "Time flies"}\n[1]', "line 2"),
        ("a.txt", "x" * 2_000_000, "1,000,000 characters"),
        ("a.txt", "", "no rows"),
    ],
    ids=lambda value: value[:12],
)
def test_invalid_table_is_refused_before_any_work(tmp_path, name, content, cause):
    (tmp_path / name).write_text(content)
    with pytest.raises(TropeError, match=cause):
        trope.batch(
            "explain", tmp_path / name, tmp_path / "out.csv", on_row=pytest.fail, **PREFILLED_FIELDS
        )
    assert [path.name for path in tmp_path.iterdir()] == [name]


@pytest.fixture
def archive_directory(ads, tmp_path):
    planet = Image.open(ads / "planet.png").convert("RGB")
    chairs = Image.open(ads / "chairs.png").convert("RGB")
    directory = tmp_path / "archive"
    for name in ("b/deep/x.HEIC", "b/y.tga", ".hidden/z.png", "__MACOSX/z.png", "._a.png"):
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        chairs.save(directory / name)
    planet.save(directory / "a.pdf", save_all=True, append_images=[chairs])
    for name in ("Thumbs.db", "c.png", "d.pdf"):
        (directory / name).write_text("not an image")
    shutil.copy(directory / "b/y.tga", directory / "e <b>.tga")
    (directory / "b/loop").symlink_to(directory)
    return directory


def test_directory_gives_a_row_for_each_image_and_page(archive_directory, command, tmp_path):
    result = command("detect", archive_directory, "--json", "-o", tmp_path / "out.html")
    actual = []
    for row in result.records:
        name = row["image"].removeprefix(f"{archive_directory}/")
        actual.append((name, row.get("page"), (row["text"] or "")[:6]))
    assert actual == [
        ("a.pdf", 1, "Our pl"),
        ("a.pdf", 2, "Office"),
        ("b/deep/x.HEIC", None, "Office"),
        ("b/y.tga", None, "Office"),
        ("c.png", None, ""),
        ("d.pdf", None, ""),
        ("e <b>.tga", None, "Office"),
    ]
    assert result.status == 1
    assert "2 of 7 rows failed" in result.err and "1 were known" in result.err
    html = (tmp_path / "out.html").read_text("utf-8")
    assert html.count("data:image/jpeg") == 5 and "e &lt;b&gt;.tga" in html
    assert str(tmp_path) not in html and "http:" not in html and "https:" not in html


def test_report_keeps_markup_as_text(tmp_path):
    run_explain(write_input(tmp_path / "in.csv"), tmp_path / "out.html")
    html = (tmp_path / "out.html").read_text("utf-8")
    assert html.count("<script") == 1  # the report's own
    assert "&lt;script&gt;" in html and "时间是小偷" in html
