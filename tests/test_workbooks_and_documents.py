"""Reading workbooks, Word documents and Markdown."""

import io
import zipfile
from datetime import date, datetime

import docx
import openpyxl
import pandas
import pytest
import xlsxwriter
import xlwt
from docx.oxml import OxmlElement

from tests.support.tables import encode_image, write_workbook
from trope import TableFile, TropeError
from trope.data.documents import iter_paragraphs
from trope.data.readers import workbook as workbook_reader
from trope.data.sources import iter_ads, iter_sentences

ROWS = [("text", "id"), ("Time is a thief", 1), ("时间是小偷", 2)]
EXPECTED = [("Time is a thief", {"id": 1}), ("时间是小偷", {"id": 2})]


def read_entries(source):
    return [(entry.text, entry.cells) for entry in iter_sentences(source)]


@pytest.fixture(params=["loaded", "streamed"])
def select_xlsx_reader(request, monkeypatch):
    if request.param == "streamed":
        monkeypatch.setattr(workbook_reader, "MAX_LOADED_SHEET_BYTES", 0)


def test_xls_is_read(tmp_path):
    workbook = xlwt.Workbook()
    sheet = workbook.add_sheet("Ads")
    for row_index, cells in enumerate(ROWS):
        for column_index, cell in enumerate(cells):
            sheet.write(row_index, column_index, cell)
    workbook.save(tmp_path / "a.xls")
    assert read_entries(tmp_path / "a.xls") == EXPECTED


def test_ods_is_read(tmp_path):
    path = tmp_path / "a.ods"
    pandas.DataFrame(ROWS[1:], columns=ROWS[0]).to_excel(path, index=False, engine="odf")
    assert read_entries(path) == EXPECTED


def test_workbook_with_the_wrong_extension_is_read(tmp_path):
    assert read_entries(write_workbook(tmp_path / "a.xls", {"Ads": ROWS})) == EXPECTED


@pytest.mark.usefixtures("select_xlsx_reader")
def test_cells_have_the_values_that_excel_displays(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        date_format = workbook.add_format({"num_format": "yyyy-mm-dd hh:mm"})
        sheet.write_row("B3", ["text", "day", "time", "sum", "error"])
        sheet.write_row("B4", ["Time is\r\na thief", date(2024, 3, 1)], date_format)
        sheet.write("D4", datetime(2024, 3, 1, 9, 30), date_format)
        sheet.write_formula("E4", "=1+1", None, 2)
        sheet.write_formula("F4", "=NA()", None, "#N/A")
        sheet.write("G4", "note")
    cells = {"day": date(2024, 3, 1), "time": datetime(2024, 3, 1, 9, 30), "sum": 2, "error": None}
    assert read_entries(tmp_path / "a.xlsx") == [
        ("Time is\na thief", cells | {"Unnamed: 6": "note"})
    ]


def test_leading_zeros_of_a_number_format_are_kept(tmp_path):
    workbook = openpyxl.Workbook()
    for cells in ROWS[:2]:
        workbook.active.append(cells)
    workbook.active["B2"].number_format = "000"
    workbook.save(tmp_path / "a.xlsx")
    assert read_entries(tmp_path / "a.xlsx") == [("Time is a thief", {"id": "001"})]


@pytest.mark.usefixtures("select_xlsx_reader")
def test_style_that_openpyxl_rejects_is_ignored(tmp_path):
    original = write_workbook(io.BytesIO(), {"Ads": ROWS})
    with zipfile.ZipFile(original) as source, zipfile.ZipFile(tmp_path / "a.xlsx", "w") as target:
        for name in source.namelist():
            target.writestr(name, source.read(name).replace(b"</fills>", b"<fill/></fills>"))
    assert read_entries(tmp_path / "a.xlsx") == EXPECTED


@pytest.mark.usefixtures("select_xlsx_reader")
def test_codebook_and_hidden_sheets_are_skipped_unless_named(tmp_path, caplog):
    codebook = [("column", "meaning"), ("id", "a number"), ("text", "the slogan"), ("x", "y")]
    sheets = {"Codebook": codebook, "Ads": ROWS, "Old": ROWS[:2]}
    path = write_workbook(tmp_path / "a.xlsx", sheets, hidden=["Old"])
    assert read_entries(path) == EXPECTED
    assert "reading the sheet 'Ads', not 'Codebook'" in caplog.text
    assert read_entries(TableFile(path, sheet_name="old")) == EXPECTED[:1]
    with pytest.raises(TropeError, match=r"no sheet 'New'.* 'Codebook', 'Ads', 'Old'"):
        read_entries(TableFile(path, sheet_name="New"))


def test_two_sheets_with_tables_need_a_choice(tmp_path):
    path = write_workbook(tmp_path / "a.xlsx", {"March": ROWS, "April": ROWS})
    with pytest.raises(TropeError, match=r"'March', 'April'. Set `sheet_name`"):
        read_entries(path)


@pytest.mark.parametrize("header", [("text", "Image"), ("text", "Creative"), ("text",)])
def test_pasted_images_belong_to_their_rows(tmp_path, caplog, header):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_row("A1", header)
        sheet.write_column("A2", ["first", "second"])
        for cell, shade in {"D1": 0, "B3": 100, "B4": 200}.items():
            sheet.insert_image(cell, "x.png", {"image_data": io.BytesIO(encode_image(shade))})
    entries = [(ad.text, ad.image and ad.image.data) for ad in iter_ads(tmp_path / "a.xlsx")]
    assert entries == [("first", None), ("second", encode_image(100)), (None, encode_image(200))]
    assert "not read: one on row 1" in caplog.text


def test_image_placed_inside_a_cell_is_named(tmp_path, caplog):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_column("A1", ["text", "first"])
        sheet.embed_image("B2", "x.png", {"image_data": io.BytesIO(encode_image(0))})
    assert [ad.text for ad in iter_ads(tmp_path / "a.xlsx")] == ["first"]
    assert "images that are not read: image1.png" in caplog.text


def test_word_document_gives_its_visible_text_in_order(tmp_path):
    document = docx.Document()
    document.add_heading("Poems")
    document.add_paragraph("")
    paragraph = document.add_paragraph("Time is ")
    for change, text in {"w:ins": "a thief", "w:del": "money"}.items():
        element = OxmlElement(change)
        element.append(paragraph.add_run(text)._element)
        paragraph._element.append(element)
    document.add_table(1, 1).cell(0, 0).text = "时间是小偷"
    document.add_paragraph("Hope is a bird,\nsmall\tand brown")
    document.save(tmp_path / "a.docx")
    texts = [paragraph.text for paragraph in iter_paragraphs(tmp_path / "a.docx")]
    assert texts == ["Poems", "Time is a thief", "时间是小偷", "Hope is a bird,\nsmall and brown"]
    assert [text for text, _ in read_entries(tmp_path)] == "\n".join(texts).split("\n")


def test_markdown_gives_its_prose_without_markup(tmp_path):
    (tmp_path / "a.md").write_text(
        "---\ntitle: Poems\n---\n# Poems\n\nTime is **a\nthief** &amp; [a liar](a.html).\n"
        "Hope is a bird. ![alt](a.png)\n\n```\ncode\n```\n\n- 时间是小偷\n> Life is a road\n",
        "utf-8",
    )
    assert [(p.line_number, p.text) for p in iter_paragraphs(tmp_path / "a.md")] == [
        (4, "Poems"),
        (6, "Time is a thief & a liar.\nHope is a bird."),
        (14, "时间是小偷"),
        (15, "Life is a road"),
    ]


def test_blank_lines_separate_the_paragraphs_of_plain_text(tmp_path):
    (tmp_path / "a.txt").write_bytes(b"\r\na\r\nb\r\n \r\nc")
    paragraphs = iter_paragraphs(tmp_path / "a.txt")
    assert [(p.line_number, p.text) for p in paragraphs] == [(2, "a\nb"), (5, "c")]


@pytest.mark.parametrize("suffix", [".xls", ".ods", ".xlsx", ".docx"])
def test_damaged_file_is_refused(tmp_path, suffix):
    path = tmp_path / f"a{suffix}"
    path.write_bytes(write_workbook(io.BytesIO(), {"Ads": ROWS}).getvalue()[:2000])
    with pytest.raises(TropeError, match="Save it again"):
        read_entries(path)
