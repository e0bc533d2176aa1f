"""The report's comparison of groups, and its note on the detector."""

import re
import shutil
from dataclasses import replace
from html import unescape
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.stats import binomtest

import trope
from tests.support.batches import PREFILLED_READING
from tests.test_report import DETECTION, EXPLANATION
from trope import TropeError
from trope.data.report.grouping import MAX_COMPARED_GROUPS, group_cells, list_directory_names
from trope.data.report.options import ReportOptions
from trope.data.writers import save_table
from trope.detection.method_note import describe_detector

V0_2_0 = Path(__file__).parent / "fixtures" / "v0_2_0"
LITERAL = DETECTION | {"metaphor": False, "metaphor_probability": 0.1, "sentiment": "positive"}
FAILURE = {"text": None, "error": "The file is empty."}


@pytest.fixture
def render_report(tmp_path):
    def render_rows(rows, **options):
        save_table(tmp_path / "report.html", rows, True, report=ReportOptions(**options))
        return (tmp_path / "report.html").read_text("utf-8")

    return render_rows


def parse_table(html, table_id):
    """Return the text of each body row's other cells, by that of its first."""
    body = html.split(f'<table id="{table_id}">')[1].split("</table>")[0].split("</thead>")[1]
    table = {}
    for row in body.split("<tr")[1:]:
        cells = [re.sub("<[^>]+>", "", cell) for cell in re.split("<t[hd][^>]*>", row)[1:]]
        heading, *values = (unescape(" ".join(cell.split())) for cell in cells)
        table[heading] = values
    return table


def format_rate(count, total):
    low, high = binomtest(count, total).proportion_ci(method="wilson")
    return f"{count / total:.0%} {100 * low:.0f}–{high:.0%}"


def test_rates_count_uncertain_verdicts_as_they_lean_and_exclude_failures(render_report):
    uncertain = {"uncertain": True}
    first = [DETECTION] * 3 + [DETECTION | uncertain, LITERAL | uncertain, LITERAL, FAILURE]
    rows = [*first, LITERAL | uncertain, FAILURE, DETECTION]
    brands = ["Acme"] * len(first) + ["Bolt", "Crash", None]
    html = render_report(rows, by=group_cells("brand", brands))
    assert parse_table(html, "metaphor-rates") == {
        "Acme": ["6 +1 failed", format_rate(4, 6), "2", format_rate(3, 4)],
        "Bolt": ["1", format_rate(0, 1), "1", "–"],
        "Crash": ["0 +1 failed", "–", "0", "–"],
        "(no brand)": ["1", format_rate(1, 1), "0", format_rate(1, 1)],
        "All": ["8 +2 failed", format_rate(5, 8), "3", format_rate(4, 5)],
    }
    expected_sentiments = [format_rate(2, 6), format_rate(4, 6), format_rate(0, 6)]
    assert parse_table(html, "sentiment-rates")["Acme"] == expected_sentiments


def test_sources_are_the_detectors_and_never_an_input_columns(render_report):
    money, gold = DETECTION | EXPLANATION, DETECTION | EXPLANATION | {"source": "gold"}
    grouping = group_cells("brand", ["Acme"] * 4)
    html = render_report([gold, money, money, LITERAL], by=grouping)
    assert parse_table(html, "source-rates")["Acme"] == [
        f"money 2 of 3 {format_rate(2, 3)}",
        f"gold 1 of 3 {format_rate(1, 3)}",
        "–",
    ]
    html = render_report([DETECTION | {"source": "TV"}] * 4, by=grouping)
    assert "Commonest sources" not in html


def test_smallest_of_many_groups_are_pooled(render_report):
    brands = [f"brand {number}" for number in range(MAX_COMPARED_GROUPS + 5)] + ["zeta"] * 2
    html = render_report([DETECTION] * len(brands), by=group_cells("brand", brands))
    table = parse_table(html, "metaphor-rates")
    assert list(table)[:3] == ["brand 0", "brand 1", "brand 2"]
    assert list(table)[-3:] == ["zeta", "(6 more, pooled)", "All"]
    assert sum(int(cells[0]) for cells in table.values()) == 2 * len(brands)


@pytest.mark.parametrize(
    ("cells", "expected_labels"),
    [
        (["coca cola", "Coca-Cola", " Coca-Cola ", "ＣＯＣＡＣＯＬＡ"], ["Coca-Cola"] * 4),
        (["Nestlé", "Nestle\u0301", "nestle", "U.S.", "US"], ["Nestlé"] * 3 + ["U.S."] * 2),
        ([2024, 2024.0, "2024", 0, False], ["2024"] * 3 + ["0", "False"]),
        ([None, "", " ", "N/A", "nan", "-", "NA"], [None] * 6 + ["NA"]),
        (["Disney", "Disney+", "A-", "A", "1.5", "15", "-1", "1", "パン", "バン"], None),
    ],
)
def test_spellings_of_one_value_share_a_group(cells, expected_labels):
    assert group_cells("brand", cells).row_labels == (expected_labels or cells)


@given(st.lists(st.text("aAéß .-1电", max_size=4)))
def test_grouping_labels_again_changes_nothing(cells):
    labels = group_cells("brand", cells).row_labels
    assert group_cells("brand", labels).row_labels == labels


@pytest.mark.parametrize(
    ("paths", "expected_names"),
    [
        (
            ["ads/nike/2024/a.jpg", "ads/puma/b.jpg", "ads/c.jpg", None],
            ["nike", "puma", None, None],
        ),
        (["us/ads/a.jpg", "./uk/ads/a.jpg"], ["us", "uk"]),
        (["ads/nike/a.jpg", "ads/nike/b.jpg"], ["nike", "nike"]),
        ([None], [None]),
    ],
)
def test_directory_is_the_first_in_which_paths_differ(paths, expected_names):
    assert list_directory_names(paths) == expected_names


def test_title_and_group_names_stay_text(render_report):
    markup = '"><script>alert(1)</script>'
    grouping = group_cells(markup, [markup, markup.upper()])
    html = render_report([DETECTION] * 2, title=markup, by=grouping)
    assert html.lower().count("<script") == 1  # the report's own
    assert unescape(re.search("<h1>(.*)</h1>", html)[1]) == markup


@pytest.mark.parametrize(("ocr", "card_label"), [(True, "EN"), (False, "EN, image alone")])
def test_default_detector_is_described_by_its_card(render_report, ocr, card_label):
    detector = trope.Detector.from_pretrained()
    card = detector.predictor.state.model_card
    html = render_report([DETECTION | EXPLANATION], method=describe_detector(detector, ocr))
    accuracies = parse_table(html, "accuracy")
    scores = re.search(rf"{card_label}: metaphor \| (\d+) \| (\S+) \((\S+) to (\S+)\)", card)
    expected_cells = [f"{scores[2]}% {scores[3]}–{scores[4]}%", f"{int(scores[1]):,}"]
    assert accuracies["Metaphor or literal, English"] == expected_cells
    assert {"Verdicts marked uncertain", "Exact word for the source, Chinese"} < accuracies.keys()
    assert "research" in re.search('id="licence">(.*)</p>', html)[1]
    assert "scored the 1 without an image" in html


def test_v0_2_0_detector_has_its_own_scores_and_licence(render_report):
    detector = trope.Detector.from_pretrained(V0_2_0 / "semd_detector")
    html = render_report([DETECTION], method=describe_detector(detector))
    assert parse_table(html, "accuracy") == {"Metaphor or literal": ["100.0% 100.0–100.0%", "8"]}
    assert "trained on 28 labelled" in html and "research" not in html


def test_detector_without_a_card_claims_no_accuracy(render_report):
    state = replace(trope.Detector.from_pretrained().predictor.state, model_card="")
    html = render_report([DETECTION], method=describe_detector(trope.Detector(state)))
    assert "No measured accuracy" in html and 'id="accuracy"' not in html


@pytest.mark.parametrize(
    ("inputs", "name", "by", "expected_message"),
    [
        (
            [{"text": "a", "Brand": "b"}],
            "out.html",
            "market",
            "no column 'market'.* one of 'Brand'",
        ),
        ([{"text": "a", "Brand": " "}], "out.html", "brand", "No row has a value"),
        (V0_2_0 / "retrieval", "out.html", "brand", 'subdirectories with `by="directory"`'),
        ([{"text": "a", "Brand": "b"}], "out.csv", "brand", "ends in .html"),
    ],
)
def test_invalid_by_fails_before_any_row_and_leaves_no_file(
    tmp_path, inputs, name, by, expected_message
):
    with pytest.raises(TropeError, match=expected_message):
        trope.batch("detect", inputs, tmp_path / name, by=by, on_row=pytest.fail)
    assert not list(tmp_path.iterdir())


def test_report_with_another_title_is_not_replaced_silently(tmp_path):
    def write_report(title):
        output = tmp_path / "out.html"
        trope.batch("explain", "Time is a thief", output, title=title, **PREFILLED_READING)
        return output.read_text("utf-8")

    assert "<h1>Poems</h1>" in write_report("Poems")
    write_report("Poems")
    with pytest.raises(TropeError, match="already exists"):
        write_report("Songs")


def test_command_compares_subdirectories_with_their_sources(command, ads, tmp_path):
    for brand, name in (("Acme", "planet.png"), ("Bolt", "chairs.png")):
        (tmp_path / "ads" / brand).mkdir(parents=True)
        shutil.copy(ads / name, tmp_path / "ads" / brand)
    output = tmp_path / "out.html"
    result = command("detect", tmp_path / "ads", "-o", output, "--by", "directory", "--title", "Q3")
    assert result.status == 0
    html = output.read_text("utf-8")
    assert "<h1>Q3</h1>" in html and str(tmp_path) not in html
    assert list(parse_table(html, "source-rates")) == ["Acme", "Bolt", "All"]
    assert html.count("<details>") == 2


def test_own_detector_is_described_by_its_own_evaluation(labeled_table, encoders, tmp_path):
    evaluation = trope.train(labeled_table, tmp_path / "detector", **encoders)
    image = Image.new("RGB", (48, 48), "darkred")
    table = [{"image": image, "text": "1+1", "Source": channel} for channel in ("TV", "print")]
    trope.batch("detect", table, tmp_path / "out.html", detector=tmp_path / "detector", by="source")
    html = (tmp_path / "out.html").read_text("utf-8")
    correct, row_count = parse_table(html, "accuracy")["Sentiment"]
    assert correct.startswith(f"{evaluation.sentiment.accuracy:.1%}")
    assert int(row_count) == evaluation.sentiment.rows
    assert list(parse_table(html, "metaphor-rates")) == ["print", "TV", "All"]
    assert html.count(">1+1<") == 2 and "<details>" not in html
    assert "research" not in html and encoders["image_encoder"] not in html
