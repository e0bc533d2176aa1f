"""Reading a table by column gives what reading it by row gives."""

import csv

import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from trope import TropeError
from trope.data.columnar import read_column_tables
from trope.data.tables import read_tables

NAMES = ("item", "label")
CELLS = st.sampled_from(["1", "01", " a ", "é", "NA", "'=1", "a,b", 'a"b', "", "item", "a\nb"])


def assert_readers_agree(source):
    (expected,) = read_tables(source, NAMES)
    (table,) = read_column_tables(source, NAMES)
    assert list(table.lines) == list(expected.lines)
    for name in NAMES:
        values, indices = table.get_column((name,))
        assert [values[index] for index in indices] == expected.get_column(name)


@given(
    st.lists(st.tuples(CELLS, CELLS), max_size=3),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.sampled_from(",;"),
)
@example([NAMES, ("", ""), ()], "utf-8", ",")
def test_csv_cells_and_lines_are_equal(tmp_path_factory, rows, encoding, delimiter):
    path = tmp_path_factory.mktemp("table") / "a.csv"
    with path.open("w", encoding=encoding, newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows([NAMES, *rows, ("9", "z")])
    assert_readers_agree(path)


@pytest.mark.parametrize("labels", [[True, False], [1.5, None], [" a", None], [1, "a"], [2**70, 1]])
def test_dataframe_cells_are_equal(labels):
    assert_readers_agree(pd.DataFrame({"Item": [1, 2], "label": labels}))


def test_parquet_cells_are_equal(tmp_path):
    pd.DataFrame({"item": [1, 2], "label": ["a", None]}).to_parquet(tmp_path / "a.parquet")
    assert_readers_agree(tmp_path / "a.parquet")


@pytest.mark.parametrize(
    "content", ['item,label\n1,"a\n2,b\n', "item,label\n1,a,b\n", "item,label\n"]
)
def test_malformed_csv_is_refused(tmp_path, content):
    (tmp_path / "a.csv").write_text(content)
    with pytest.raises(TropeError, match=r"a\.csv"):
        read_column_tables(tmp_path / "a.csv", NAMES)
