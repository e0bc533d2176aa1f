"""What trope writes, it reads back equal, and a spreadsheet does not evaluate."""

import csv
import json
import re
import tempfile
from datetime import date, datetime
from pathlib import Path

import openpyxl
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from trope.data.sources import iter_ads, iter_sentences
from trope.data.tables import read_table
from trope.data.writers import save_table

SUFFIXES = [".csv", ".tsv", ".xlsx", ".jsonl", ".parquet"]
DELIMITED_SUFFIXES = SUFFIXES[:2]
FIXTURE_DIRECTORY = Path(__file__).parent / "fixtures" / "v0_2_0" / "results"
FRAGMENTS = [*"=+-@'\",;|\t\r\n 1.ea\\时😀\x0b\u2028", "text", "_x000D_", "<r>", "</r>", "007"]
TEXTS = st.lists(st.sampled_from(FRAGMENTS), min_size=1, max_size=6).map("".join)
ROWS = st.fixed_dictionaries(
    {
        "image": st.sampled_from(["a.pdf", "-b.pdf", "@c/=d.pdf", "'+e, f.pdf"]),
        "page": st.integers(1, 999),
        "text": TEXTS.map(lambda text: f"{text}x".strip().replace("\r", "")),
        "-note, 2": st.none() | TEXTS,
        "count": st.none() | st.integers(-(10**14), 10**14),
        "score": st.none() | st.floats(-1e14, 1e14),
        "flag": st.none() | st.booleans(),
    }
)


def require_inert_cells(path):
    if path.suffix == ".xlsx":
        rows = openpyxl.load_workbook(path).active.iter_rows()
        assert all(cell.data_type != "f" for row in rows for cell in row)
    if path.suffix in DELIMITED_SUFFIXES:
        with path.open(encoding="utf-8-sig", newline="") as file:
            rows = csv.reader(file, "excel" if path.suffix == ".csv" else "excel-tab")
            signed_cells = [cell for row in rows for cell in row if re.match(r"\s*[=+@-]", cell)]
        assert all(re.fullmatch(r"[+-]([\d.,]+(e[+-]?\d+)?)?", cell) for cell in signed_cells)


@pytest.mark.parametrize("suffix", SUFFIXES)
@given(rows=st.lists(ROWS, min_size=1, max_size=4))
@example(rows=[{"image": "a.pdf", "page": 3, "text": "-50% off", "-note, 2": "'@brand"}])
def test_written_table_reads_back_equal(suffix, rows):
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, f"results{suffix}")
        save_table(path, rows)
        ads = list(iter_ads(path))
        require_inert_cells(path)
    for ad, row in zip(ads, rows, strict=True):
        cells = dict(row)
        expected = (path.parent / cells.pop("image"), cells.pop("page"), cells.pop("text"))
        assert (ad.image, ad.page, ad.text) == expected
        if suffix in DELIMITED_SUFFIXES:  # These formats have only text.
            cells = {name: "" if cell is None else str(cell) for name, cell in cells.items()}
        assert ad.cells == cells


def save_and_read_column(path, name, cells):
    save_table(path, [{"text": "a", name: cell} for cell in cells])
    return [row[name] for row in read_table(path, ["text"]).rows]


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("cells", [[1.5, 2**53 + 1], [1, 2**53 + 1], [1, 10**400]])
def test_large_identifiers_keep_every_digit(tmp_path, suffix, cells):
    actual = save_and_read_column(tmp_path / f"a{suffix}", "id", cells)
    assert list(map(str, actual)) == list(map(str, cells))


def test_dates_and_times_share_a_parquet_column(tmp_path):
    cells = [date(2024, 3, 1), datetime(2024, 3, 1, 9, 30)]
    actual = save_and_read_column(tmp_path / "a.parquet", "seen", cells)
    assert actual == [datetime(2024, 3, 1), cells[1]]


def test_json_lines_have_no_nan(tmp_path):
    save_table(tmp_path / "a.jsonl", [{"a": float("nan"), "b": [float("inf"), 1.5]}])
    assert (tmp_path / "a.jsonl").read_text() == '{"a": null, "b": [null, 1.5]}\n'


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_heat_map_is_exact_in_data_formats_and_short_in_spreadsheets(tmp_path, suffix):
    heat_map = [[1 / 3, 0.0], [1.0, 2 / 3]]
    actual, missing = save_and_read_column(tmp_path / f"a{suffix}", "heat_map", [heat_map, None])
    assert not missing
    if suffix in (".jsonl", ".parquet"):
        assert actual == heat_map
    else:
        assert json.loads(actual) == [[0.33, 0], [1, 0.67]]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_results_of_version_0_2_0_are_read(suffix):
    entries = iter_sentences(FIXTURE_DIRECTORY / f"readings{suffix}")
    actual = [(e.text, e.cells["scene"], e.cells["input_image"], e.cells["note"]) for e in entries]
    assert actual == [
        ("-50% off is a gift", "A clock.", "@ads/a.pdf", "=1+1"),
        ("时间是小偷", "A clock.", "b.png", "-8"),
    ]
