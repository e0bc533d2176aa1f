"""`trope find` and `trope.find_metaphors`, with the default text classifier."""

import csv

import pytest
from hypothesis import given
from hypothesis import strategies as st

import trope
from trope.detection.sentence_scores import MAX_WINDOW_WORDS, WORD, split_windows

pytestmark = pytest.mark.usefixtures("real_encoders")

ARTICLE = (
    "The shop opens at 9 a.m. on Monday. Her heart was\na stone. Dr. Lee parked the car.\n\n"
    "会议将于下午三点开始。她的笑容是一束阳光。\n\nHer heart was\na stone.\n"
)
DAFFODILS = """I wandered lonely as a cloud
That floats on high o'er vales and hills,
When all at once I saw a crowd,
A host, of golden daffodils;
Beside the lake, beneath the trees,
Fluttering and dancing in the breeze."""


def test_metaphors_are_listed_by_probability_with_their_offsets():
    metaphors = trope.find_metaphors(ARTICLE)
    assert sorted(metaphor.text for metaphor in metaphors) == [
        *["Her heart was\na stone."] * 2,
        "她的笑容是一束阳光。",
    ]
    assert all(ARTICLE[m.start : m.end] == m.text for m in metaphors)
    assert len({metaphor.start for metaphor in metaphors}) == 3
    probabilities = [metaphor.metaphor_probability for metaphor in metaphors]
    assert probabilities == sorted(probabilities, reverse=True)
    first = min(metaphors, key=lambda metaphor: metaphor.start)
    assert "stone" in first.metaphorical_words[0]
    assert first.context == " ".join(ARTICLE.split("\n\n")[0].split())


def test_top_counts_sentences_unless_a_minimum_is_given():
    sentences = trope.find_metaphors(ARTICLE, min_probability=0)
    assert len(sentences) == 6
    assert trope.find_metaphors(ARTICLE, 4) == sentences[:4]
    assert trope.find_metaphors(ARTICLE, 4, min_probability=0.5) == sentences[:3]


def test_one_vivid_line_makes_a_long_sentence_a_metaphor():
    (metaphor,) = trope.find_metaphors(DAFFODILS)
    assert metaphor.text == DAFFODILS
    assert metaphor.metaphor_probability > 0.7


@given(st.lists(st.sampled_from(["sea ", "时", ", ", "，", "—", "3,000 ", "\n"]), max_size=90))
def test_windows_are_short_and_lose_nothing(parts):
    sentence = "The " + "".join(parts)
    windows = split_windows(sentence)
    assert all(1 <= len(WORD.findall(window)) <= MAX_WINDOW_WORDS for window in windows)
    assert "".join("".join(windows).split()) == "".join(sentence.split())


def test_command_prints_and_saves_the_same_records(command, tmp_path):
    path, output = tmp_path / "a.txt", tmp_path / "found.csv"
    path.write_text(ARTICLE, "gb18030")
    expected = trope.find_metaphors(ARTICLE, 2)
    result = command("find", path, "--top", 2, "--encoding", "gb18030", "--json", "-o", output)
    assert result.records == list(map(trope.as_dict, expected))
    with output.open(encoding="utf-8-sig", newline="") as file:
        rows = [(row["text"], int(row["start"])) for row in csv.DictReader(file)]
    assert rows == [(metaphor.text, metaphor.start) for metaphor in expected]
    assert "--overwrite" in command("find", path, "-o", output).err
    assert "  Her heart was a stone.\n" in command("find", path, "--encoding", "gb18030").out


def test_document_without_a_metaphor_says_so(command, tmp_path):
    (tmp_path / "a.txt").write_text("The shop opens at nine.")
    result = command("find", tmp_path / "a.txt")
    assert (result.status, result.out) == (0, "")
    assert "--min-probability" in result.err


@pytest.mark.parametrize(
    ("content", "arguments", "cause"),
    [(" \n12\n", [], "no words"), ("Hi.", ["--top", 0], "--top is 0")],
)
def test_invalid_input_is_one_line(command, tmp_path, content, arguments, cause):
    (tmp_path / "a.txt").write_text(content)
    result = command("find", tmp_path / "a.txt", *arguments)
    assert result.status == 1
    assert cause in result.err
