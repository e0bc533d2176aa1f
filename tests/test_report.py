"""The HTML report, whose cards the page's Detect tab also shows."""

import base64
import io
import json
import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from trope.data.highlighting import segment_text
from trope.data.ocr_noise import remove_ocr_noise
from trope.data.writers import save_table

REPOSITORY = Path(__file__).parents[1]
DETECTION = {
    "image": None,
    "text": "Time is money",
    "metaphor": True,
    "metaphor_probability": 0.93,
    "uncertain": False,
    "sentiment": "neutral",
}
EXPLANATION = {
    "source": "money",
    "target": "time",
    "picture_weight": 0.25,
    "words_weight": 0.75,
    "source_candidates": ["money", "gold", "coin"],
    "target_candidates": ["time", "watch", "life"],
    "metaphorical_words": ["money"],
    "heat_map": [[0.98765, 0.0], [0.0, 0.0]],
    "description": "A watch is shown as a <b>coin</b>.",
    "translation": None,
}


@pytest.fixture
def render_report(tmp_path):
    def render_rows(*rows):
        save_table(tmp_path / "report.html", rows)
        return (tmp_path / "report.html").read_text("utf-8")

    return render_rows


def parse_definitions(html):
    """Return the text of each <dd> by that of its <dt>."""
    pairs = re.findall(r"<dt>(.*?)</dt><dd[^>]*>(.*?)</dd>", html, re.DOTALL)
    return {term: re.sub("<[^>]+>", "", definition) for term, definition in pairs}


def parse_card_details(html):
    return parse_definitions(html.split("<article")[1])


def parse_chart(html, title):
    return parse_definitions(html.split(f"<figcaption>{title}<")[1].split("</figure>")[0])


def parse_headings(html):
    return re.findall("<h3>(.*?)</h3>", html)


def measure_redness(image, position):
    red, _, blue = image.getpixel(position)
    return red - blue


def test_uncertain_verdicts_are_labelled_and_counted_separately(render_report):
    html = render_report(
        DETECTION,
        DETECTION | {"uncertain": True, "metaphor_probability": 0.55},
        DETECTION | {"uncertain": True, "metaphor_probability": 0.45, "metaphor": False},
        DETECTION | {"metaphor_probability": 0.0, "metaphor": False},
        {"text": None, "error": "The file is empty."},
    )
    assert parse_headings(html) == ["Metaphor", "Uncertain", "Uncertain", "Literal", "Failed"]
    assert re.findall(r"(\d+)% metaphor", html) == ["93", "55", "45", "0"]
    assert parse_chart(html, "Verdict") == {
        "metaphor": "1 (20%)",
        "uncertain": "2 (40%)",
        "literal": "1 (20%)",
        "failed": "1 (20%)",
    }
    histogram = parse_chart(html, "Probability of a metaphor")
    assert [count.split()[0] for count in histogram.values()] == ["1", "0", "2", "0", "1"]


def test_explanation_shows_candidates_marked_words_and_heat_map(render_report, tmp_path):
    Image.new("RGB", (100, 100), "red").save(tmp_path / "ad.png")
    html = render_report(DETECTION | EXPLANATION | {"image": str(tmp_path / "ad.png")})
    assert parse_card_details(html) == {
        "sentiment": "neutral",
        "source": "money or gold, coin",
        "target": "time or watch, life",
        "image weight": "25%",
        "text weight": "75%",
        "description": "A watch is shown as a &lt;b&gt;coin&lt;/b&gt;.",
    }
    assert 'Time is <mark class="metaphorical">money</mark>' in html
    assert "98765" not in html
    encoded_images = re.findall('base64,([^"]+)', html)
    original, overlay = (Image.open(io.BytesIO(base64.b64decode(data))) for data in encoded_images)
    assert measure_redness(original, (95, 5)) > 240
    assert measure_redness(overlay, (5, 5)) > 100
    assert measure_redness(overlay, (95, 5)) < 10


def test_word_that_is_not_in_the_text_is_listed(render_report):
    html = render_report(DETECTION | EXPLANATION | {"metaphorical_words": ["money", "spend"]})
    assert parse_definitions(html)["metaphorical words"] == "spend"


def test_input_columns_named_like_detection_fields_stay_plain_text(render_report):
    reading = {"text": "Time is money", "literal": False}
    html = render_report(reading | {"uncertain": True, "metaphorical_words": "money"})
    assert parse_headings(html) == ["Metaphor"]
    assert parse_definitions(html)["metaphorical words"] == "money"


def test_image_and_text_columns_are_not_repeated(render_report):
    cells = {"File name": "/home/ann/ads/a.png", "Slogan": "Time is money", "score": 7}
    html = render_report(DETECTION | {"image": "/home/ann/ads/a.png"} | cells)
    assert parse_card_details(html) == {"sentiment": "neutral", "score": "7"}
    assert "/home/ann" not in html


def test_v0_2_0_rows_render(render_report, monkeypatch):
    monkeypatch.chdir(REPOSITORY)
    lines = Path("tests/fixtures/v0_2_0/explained_detections.jsonl").read_text("utf-8").splitlines()
    rows = [json.loads(line) for line in lines]
    html = render_report(*rows)
    assert parse_headings(html) == ["Literal", "Metaphor", "Metaphor", "Failed"]
    assert html.count("data:image/jpeg") == 3
    assert re.findall(r"(\d+)% metaphor", html) == ["21", "90", "96"]
    assert re.findall(r"<dt>image weight</dt><dd>(\d+)%", html) == ["4", "86", "95"]
    legend = html.split('class="legend"')[1].split("</p>")[0]
    assert "Weight" in legend and legend.count("<span>") == 1


@pytest.mark.parametrize(
    ("text", "phrase", "expected_matches"),
    [
        ("A cat, a CAT, a catalogue", "cat", ["cat", "CAT"]),
        ("Un café", "caf", []),
        ("our planet\nis  melting", "is melting", ["is  melting"]),
        ("咖啡是电池iPhone", "电池", ["电池"]),
        ("1+1 (sale)", "(sale)", ["(sale)"]),
        ("Sale", " ", []),
    ],
)
def test_phrases_match_whole_words(text, phrase, expected_matches):
    segments = segment_text(text, [(phrase, "label")])
    assert [segment.text for segment in segments if segment.label] == expected_matches


@given(st.text("ab 电池.*İ\n"), st.lists(st.text("ab 电池.*İ", max_size=3)))
def test_segments_concatenate_to_the_text(text, phrases):
    segments = segment_text(text, [(phrase, phrase) for phrase in phrases])
    assert "".join(segment.text for segment in segments) == text


def test_ocr_fragments_are_removed():
    lines = ["Go on", "®", "50%", "w", "Big sale", "Big sale", "0 0", "时间", "一", "$9", "..:"]
    assert remove_ocr_noise("\n".join(lines)) == "Go on\n50%\nBig sale\n时间\n$9"
