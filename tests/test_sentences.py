"""Splitting text, Markdown, Word and PDF documents into sentences with exact offsets."""

import textwrap
from itertools import pairwise

import docx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import trope
from tests.support.documents import lay_out_lines, write_pdf
from trope.data.document_text import Document, read_document
from trope.data.text import MAX_SENTENCE_CHARACTERS

PROSE = [
    "Dr. Lee met Mrs. Jones at 5 p.m. on Jan. 3, and they walked along the harbour to King Street.",
    "The ticket cost $3.50, e.g. less than J. K. Rowling paid in the U.S. in 1999.",
    '"Is the sea a mirror?" she asked.',
    "Nobody from London or Paris answered, so Anna Maria Smith and Peter Jones went to New York.",
]


def list_texts(source):
    return [" ".join(sentence.text.split()) for sentence in read_document(source).sentences]


@pytest.mark.parametrize("width", [*range(52, 100, 3), 1000])
def test_wrapping_does_not_change_the_sentences(width):
    assert list_texts(Document(textwrap.fill(" ".join(PROSE), width))) == PROSE


@pytest.mark.parametrize(
    "marked_text",
    [
        "“Go away. |I am a rock.” |He left. |(It was late.) |The boys' toys broke.",
        'It was 5" long. |It broke. |Then 6" came.',
        "O Rose! thou art sick! |The worm flies.",
        "Time is a thief.12 |It steals.",
        "时间就是金钱。|他说：“生活是一场梦。|我们都醒了。”|价格是3.5元！|“真的吗？”",
        "The Fog\n|The fog comes\non little cat feet.\n\n|It sits looking\nover harbor and city",
        "Hope is the thing with feathers\nPerched in the soul.",
        "The river is a road,\nThe night a coat\n\nthat nobody wears. |We sleep.",
        "The river is a road,\nWinter wears the night\n\nLoose on its back,\nSlow as a bell.",
        "the river is a road\nthat we forgot\n\n|the night is a coat\nleft on a chair",
        "时间是一条河\n带走了我的童年\n\n|月亮是一枚硬币，\n落在夜的口袋里。",
        "Time is a thief\n|Love is a battlefield\n|The shop opens at nine",
        "Time is a thief\n|We left.\n|It rained.\n|Grief is a sea\n|Ann came.\n|We ate.\n|I slept.",
        "《送别》\n|下马饮君酒，\n问君何所之。",
        "The mayor stayed in the city because he believed\n- rightly or wrongly - in its luck.",
        "A hard winter\n\n|To many people in the northern valleys, the first snow is a white wall.",
        "Rents rise again\n|" + textwrap.fill(PROSE[0], 60),
    ],
)
def test_sentences_end_at_the_marks(marked_text):
    sentences = Document(marked_text.replace("|", "")).sentences
    assert [sentence.text for sentence in sentences] == list(map(str.strip, marked_text.split("|")))


def test_list_markers_and_lines_without_letters_are_left_out():
    text = "- time is a thief\n- buy milk\n\n* * *\n\n12\n\n1. Go home"
    assert list_texts(text) == ["time is a thief", "buy milk", "Go home"]


PARTS = ["word", "Dr.", "Tom", "时间", "😀", "e\u0301", "3", "\n", "\r\n", " ", *".。?!\"“”'(),-#"]


@given(st.lists(st.sampled_from(PARTS), max_size=60).map("".join), st.sampled_from([1, 40]))
def test_sentences_are_ordered_slices_that_lose_no_letter(part, repeat_count):
    text = part * repeat_count
    sentences = Document(text).sentences
    assert all(text[s.start : s.end] == s.text == s.text.strip() for s in sentences)
    assert all(first.end <= second.start for first, second in pairwise(sentences))
    assert all(len(sentence.text) <= MAX_SENTENCE_CHARACTERS for sentence in sentences)
    joined = "".join(sentence.text for sentence in sentences)
    assert list(filter(str.isalpha, joined)) == list(filter(str.isalpha, text))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_offsets_index_a_text_file_as_python_reads_it(tmp_path, encoding):
    path = tmp_path / "a.txt"
    path.write_text("😀 Café.\r\n\r\nTime is\r\na thief.\r\n", encoding, newline="")
    last = read_document(path).sentences[-1]
    assert trope.extract_text(path) == path.read_text(encoding)
    assert path.read_text(encoding)[last.start : last.end] == last.text == "Time is\na thief."


def test_markdown_offsets_index_the_source(tmp_path):
    markdown = (
        "---\ntitle: Winter\n---\n# The long, cold winter of\n\n"
        'Time is a [thief](http://a.com/x.y "A. B"). ![It is.](a.png) It is *fish* &amp; chips\\!\n'
        "\n```\nskip. this.\n```\n\n> The fog comes\n> on cat feet.\n\n"
        "- grief is a sea,\n- buy milk\n\n| a sea | a sea |\n|---|---|\n\n<p>Ice &amp; fire.</p>\n"
    )
    (tmp_path / "a.md").write_text(markdown, "utf-8")
    sentences = read_document(tmp_path / "a.md").sentences
    assert [(s.text, markdown[s.start : s.end]) for s in sentences] == [
        ("The long, cold winter of", "The long, cold winter of"),
        ("Time is a thief.", 'Time is a [thief](http://a.com/x.y "A. B").'),
        ("It is fish & chips!", "It is *fish* &amp; chips\\!"),
        ("The fog comes\non cat feet.", "The fog comes\n> on cat feet."),
        ("grief is a sea,", "grief is a sea,"),
        ("buy milk", "buy milk"),
        ("a sea", "a sea"),
        ("a sea", "a sea"),
        ("Ice & fire.", "Ice &amp; fire."),
    ]
    assert sentences[-3].end < sentences[-2].start


def test_word_verse_joins_its_paragraphs_but_not_its_heading(tmp_path):
    document = docx.Document()
    document.add_heading("A poem about fog")
    for line in ("The fog comes", "On little cat feet.", "", "It sits looking", "over the city"):
        document.add_paragraph(line)
    document.add_paragraph("buy milk", style="List Bullet")
    path = tmp_path / "a.docx"
    document.save(path)
    assert list_texts(path) == [
        "A poem about fog",
        "The fog comes On little cat feet.",
        "It sits looking over the city",
        "buy milk",
    ]
    text = "\n".join(paragraph.text for paragraph in document.paragraphs)
    assert trope.extract_text(path) == text
    assert all(text[s.start : s.end] == s.text for s in read_document(path).sentences)


@pytest.mark.parametrize("page_count", [2, 3])
def test_pdf_sentence_survives_hyphens_footnotes_and_running_heads(tmp_path, page_count):
    first_page = [
        ("A hard winter", 730, 18),
        *lay_out_lines(
            [
                "The harbour is well-known, and its cranes are a herd of mech-",
                "anical giraffes. Even the most patient of the port's few well-",
                "known pilots says that the long winter is a thief who takes",
            ]
        ),
        ("1 The port opened in 1902.", 90, 8),
        ("Page 1", 40, 9),
    ]
    lines = ["the daylight from every window in the town and sells it to", "Spain. It is cold."]
    pages = [first_page, [("Harbour Review", 760, 9), *lay_out_lines(lines), ("Page 2", 40, 9)]]
    pages.append([("Harbour Review", 760, 9), *lay_out_lines(["We wait."]), ("Page 3", 40, 9)])
    path = write_pdf(tmp_path / "a.pdf", pages[:page_count])
    sentences = read_document(path).sentences
    assert [(sentence.page, sentence.text) for sentence in sentences] == [
        (1, "A hard winter"),
        (1, "The harbour is well-known, and its cranes are a herd of mechanical giraffes."),
        (
            1,
            "Even the most patient of the port’s few well-known pilots says that the long winter"
            " is a thief who takes the daylight from every window in the town and sells it to"
            " Spain.",
        ),
        (2, "It is cold."),
        *[(3, "We wait.")][: page_count - 2],
        (1, "1 The port opened in 1902."),
    ]
    assert all(trope.extract_text(path)[s.start : s.end] == s.text for s in sentences)


def test_pdf_page_without_text_is_named(tmp_path, caplog):
    path = write_pdf(tmp_path / "a.pdf", [lay_out_lines(["Time is a thief."]), []])
    assert list_texts(path) == ["Time is a thief."]
    assert "scanned pages, which are not read: 2." in caplog.text


def test_scanned_pdf_is_refused_with_the_fix(tmp_path):
    Image.new("RGB", (50, 50)).save(tmp_path / "scan.pdf")
    with pytest.raises(trope.TropeError, match=r"no text layer.*OCR"):
        trope.extract_text(tmp_path / "scan.pdf")


@pytest.mark.parametrize(
    ("name", "cause"),
    [("a.csv", "is a table"), ("a.rtf", "Save it as"), ("a.pdf", "as a PDF"), ("a.docx", "Word")],
)
def test_other_formats_are_refused(tmp_path, name, cause):
    (tmp_path / name).write_text("Time is a thief.")
    with pytest.raises(trope.TropeError, match=cause):
        trope.extract_text(tmp_path / name)


def test_string_is_a_path_only_if_it_looks_like_one(tmp_path):
    path = tmp_path / "a.txt"
    path.write_text("Time is a thief.")
    assert list_texts(str(path)) == ["Time is a thief."]
    assert read_document(Document(str(path))).source == str(path)
    assert list_texts("Love is a rose.\nSee notes.txt") == ["Love is a rose.", "See notes.txt"]
    with pytest.raises(trope.TropeError, match="cannot be read"):
        read_document(str(tmp_path / "missing.txt"))
