"""Text files as people save them: headers, delimiters, encodings, and paths against sentences."""

import csv
import io
import os
import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.tables import encode_image
from trope import TableFile, TropeError
from trope.data.sources import iter_ads, iter_sentences
from trope.data.table_file import apply_table_options
from trope.data.tables import list_input_files, read_table
from trope.data.text import normalize_text

TEXTS = ["Time is money, friend", "咖啡是早晨的电池，一杯充满一整天", "two\nlines"]


def format_table(delimiter=",", header=("text", "metaphor")):
    buffer = io.StringIO()
    csv.writer(buffer, delimiter=delimiter).writerows([header, *zip(TEXTS, "101", strict=True)])
    return buffer.getvalue()


def read_texts(source):
    return [entry.text for entry in iter_sentences(source)]


@pytest.fixture
def write_file(tmp_path):
    def write_content(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write_content


@pytest.mark.parametrize(
    "content",
    [
        *(format_table(delimiter) for delimiter in ",;\t|"),
        *(format_table().encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-le", "gbk")),
        format_table(header=(" Text ", "METAPHOR")),
        format_table().replace("two\n", "two\r\n"),
        f"Text\r\nOur ads, March\r\n\r\n{format_table()},\r\n\r\n",
        f"Text\r\n{format_table(';')}",
        f"```csv\r\n{format_table()}```\r\n",
        f"Details,Values\r\n{format_table()}",
        f"sep=;\r\n{format_table(';')}\ufefftext;metaphor\r\n",
    ],
)
def test_table_reads_the_same_however_it_was_saved(write_file, content):
    table = read_table(write_file("ads.csv", content), ["text"])
    assert (table.get_column("text"), table.get_column("metaphor")) == (TEXTS, ["1", "0", "1"])


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("a.csv", "id,text\n1,a\n2,Talk | Text | Data\n3,b\n", ["a", "Talk | Text | Data", "b"]),
        ("a.csv", "text\nTalk|Text|Data\nb\n", ["Talk|Text|Data", "b"]),
        ("a.csv", ",text,label\n0,a,metaphor\n1,b,literal\n2,c,metaphor\n", ["a", "b", "c"]),
        ("a.csv", ",text\n0,a\n1,b\n", ["a", "b"]),
        (
            "a.csv",
            "text\nMetaphor, my friend\nHope, a bird\n",
            ["Metaphor, my friend", "Hope, a bird"],
        ),
        ("a.csv", 'id, text\n1, "a, b"\n', ["a, b"]),
        ("a.tsv", 'id\ttext\n1\t"Time" is a thief\n2\tb\n', ['"Time" is a thief', "b"]),
        ("a.tsv", 'id\ttext\n1\t"Open\n2\tsize 5"\n', ['"Open', 'size 5"']),
        ("a.tsv", 'id\ttext\n1\t"a ""b""\nc"\n', ['a "b"\nc']),
        ("a.tsv", "text\nTime,money\n", ["Time,money"]),
        (
            "a.txt",
            "Metaphor, my old friend\nHope, a bird\n",
            ["Metaphor, my old friend", "Hope, a bird"],
        ),
        (
            "a.txt",
            "Text, call, repeat\nEat, sleep, run\n",
            ["Text, call, repeat", "Eat, sleep, run"],
        ),
        ("a.txt", "Metaphor\nHope is a bird\n", ["Metaphor", "Hope is a bird"]),
        ("a.txt", 'text\n"Time" is,a thief\n', ['"Time" is,a thief']),
        ("a.txt", "id,text\n1,a\n", ["a"]),
        ("a.txt", "Time is a thief\0\nHope is a bird\n", ["Time is a thief\0", "Hope is a bird"]),
        ("a.txt", "a\rb\r", ["a", "b"]),
        ("a.jsonl", '{"text": NaN}\n{"text": "a"}\n{"id": 1}\n', [None, "a", None]),
        ("a.csv", "id,text\n1,NA\n2,#N/A\n3,None\n", [None, None, "None"]),
    ],
)
def test_sentences_are_neither_lost_nor_split(write_file, name, content, expected):
    assert read_texts(write_file(name, content)) == expected


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("a,b\n1,2\n", "no column named text or sentence, only 'a', 'b'"),
        ("slogan,label\na,literal\nb,metaphor\nc,literal\n", "no column named text"),
        ("id,slogan\n1,a\n2,Talk|Text|Data\n3,b\n", "no column named text"),
        ("id,slogan\n1,Text\n2,b\n", "no column named text"),
        ("slogan\na\nMetaphor\nb\n", "no column named text"),
        ("slogan,metaphor\nTime is a thief,1\nOpen late,0\n", "no column named text"),
        ("text,metaphor\n", "no rows"),
        ("text,metaphor\nok,1\nan, unquoted comma,1\n", "line 3"),
        ("text\nok,1\n", "line 2"),
        ('text,metaphor\n"never closed,1\nnext,0\n', "line 2"),
        ('text\n"never closed\nnext\n', "line 2"),
        ("text,Text\na,b\n", "2 'text' columns"),
        (encode_image(0), "not a text file"),
    ],
)
def test_ambiguous_table_is_refused_with_the_cause(write_file, content, cause):
    with pytest.raises(TropeError, match=cause):
        read_texts(write_file("ads.csv", content))


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("−1", "utf-8"),
        ("It’s gold", "cp1252"),
        ("Crème brûlée", "cp1252"),
        ("“Time” – a thief", "cp1252"),
        ("时间就是金钱", "gbk"),
    ],
)
def test_few_non_ascii_characters_are_decoded(write_file, text, encoding):
    assert read_texts(write_file("ads.csv", f"text\n{text}\n".encode(encoding))) == [text]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("時間就是金錢", "big5"),
        ("It’s gold", "mac-roman"),
        ("“Time” is a thief", "mac-roman"),
        ("Crème brûlée", "mac-roman"),
        ("時は金なり", "shift-jis"),
        ("시간은 금이다", "euc-kr"),
        ("Время - деньги", "cp1251"),
        ("Czas to pieniądz", "cp1250"),
    ],
)
def test_other_encodings_are_refused_until_named(write_file, text, encoding):
    path = write_file("ads.csv", f"text\n{text}\n".encode(encoding))
    with pytest.raises(TropeError, match="`encoding`"):
        read_texts(path)
    assert read_texts(TableFile(path, encoding)) == [text]


@pytest.mark.parametrize("encodings", [("utf-8", "cp1252"), ("cp1252", "utf-8")])
def test_mixed_encodings_are_refused(write_file, encodings):
    content = b"".join("Crème brûlée\n".encode(encoding) for encoding in encodings)
    with pytest.raises(TropeError, match="`encoding`"):
        read_texts(write_file("a.txt", content))


def test_accent_after_megabytes_of_ascii_is_decoded(write_file):
    content = ("a" * 900 + "\n") * 2000 + "Crème brûlée\n"
    assert read_texts(write_file("a.txt", content.encode("cp1252")))[-1] == "Crème brûlée"


def test_unknown_encoding_is_refused():
    with pytest.raises(TropeError, match="'base64' is not a text encoding"):
        TableFile("a.csv", "base64")


def test_options_apply_to_tables_directories_and_standard_input_only(write_file, monkeypatch):
    content = "時間就是金錢\n".encode("big5")
    path = write_file("poems/a.txt", content)
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(content)))
    sources = apply_table_options([str(path), str(path.parent), "-", "Hope"], "big5", None)
    assert read_texts(sources) == ["時間就是金錢"] * 3 + ["Hope"]
    assert apply_table_options(["a.png"], "big5", None) == ["a.png"]


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_named_pipe_is_read_whole(tmp_path):
    os.mkfifo(tmp_path / "63")
    writer = threading.Thread(target=(tmp_path / "63").write_text, args=["id,text\n1,a\n2,b\n"])
    writer.start()
    assert read_texts(tmp_path / "63") == ["a", "b"]
    writer.join()


@pytest.mark.parametrize(
    "argument",
    ["poems.csv", "my poems.cvs", "poems.doc", "data/poems", "./my poems", "C:\\poems", "诗.pdf"],
)
def test_mistyped_path_is_not_a_sentence(argument):
    with pytest.raises(TropeError, match="looks like a path"):
        read_texts(argument)


@pytest.mark.parametrize(
    "argument",
    [
        "Hope",
        "...",
        "Life is a 24/7 diner",
        "Visit shop.com",
        "春风/细雨",
        "And/or.",
        "时间是小偷" * 40,
    ],
)
def test_sentence_is_not_a_path(argument):
    assert read_texts(argument) == [argument]


def test_file_of_unsupported_format_is_refused(write_file):
    with pytest.raises(TropeError, match="not a table or a document"):
        read_texts(str(write_file("poems.pages", "Hope is a bird")))


def test_skipped_files_of_a_directory_are_named(write_file, tmp_path, caplog):
    for name in ("a.png", "deep/b.svg", "c.txt", ".DS_Store", "Thumbs.db"):
        write_file(name, "x")
    assert [entry.image.name for entry in iter_ads(tmp_path)] == ["a.png"]
    (message,) = caplog.messages
    assert message.endswith(f"Skipped: c.txt, {os.path.join('deep', 'b.svg')}.")  # noqa: PTH118


def test_input_files_include_those_reached_through_a_directory(write_file, tmp_path):
    paths = {write_file(name, "x") for name in ("data/ads.csv", "data/deep/b.txt", "c.csv")}
    sources = [TableFile(tmp_path / "data"), tmp_path / "c.csv", "很长" * 200, [{"text": "a"}]]
    assert set(list_input_files(sources)) == paths


@given(st.lists(st.text("abcßéıİǅ咖啡1'!-", min_size=1), max_size=8))
def test_normalized_text_ignores_case_punctuation_and_layout(words):
    expected = normalize_text(" ".join(words))
    assert normalize_text("\n".join(words).upper()) == expected == normalize_text(". ".join(words))
