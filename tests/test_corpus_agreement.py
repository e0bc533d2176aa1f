"""`corpus agreement` and `benchmark study`."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy.stats import binomtest
from statsmodels.stats.inter_rater import aggregate_raters, fleiss_kappa

import trope
from tests.support.tables import write_table
from trope.research.benchmarks.proportions import estimate_proportion

# Krippendorff's worked example of nominal data with missing values, whose alpha is 0.743.
KRIPPENDORFF_RATINGS = ["123321412...", "1233224125.3", ".3332342251.", "12332441251."]


def measure_agreement(label_matrix):
    items, annotators = np.indices(np.shape(label_matrix))
    columns = {
        "item": items.ravel(),
        "annotator": annotators.ravel(),
        "grade": np.ravel(label_matrix),
    }
    return trope.agreement(pd.DataFrame(columns))[0]


def write_label_pairs(path, column, label_pairs):
    """Write one item for each pair of labels, rated by the annotators a and b."""
    rows = []
    for item, (first_label, second_label) in enumerate(label_pairs):
        rows += [(item, "a", first_label), (item, "b", second_label)]
    return write_table(path, f"item,annotator,{column}", rows)


def test_alpha_with_missing_ratings_equals_the_published_value(command, tmp_path):
    rows = []
    for annotator, labels in enumerate(KRIPPENDORFF_RATINGS):
        rows += [(item, annotator, label.strip(".")) for item, label in enumerate(labels)]
    table = write_table(tmp_path / "a.csv", "item,annotator,grade", rows)
    (result,) = command("corpus", "agreement", table, "--json").records
    assert result["alpha"] == pytest.approx(0.743, abs=5e-4)
    assert (result["items"], result["kappa_items"], result["disputed"]) == (11, 8, ["1", "5", "7"])


@given(st.lists(st.tuples(*[st.integers(0, 3)] * 3), min_size=2, max_size=20))
def test_kappa_equals_the_reference_implementation(label_matrix):
    assume(np.ptp(label_matrix))
    expected = fleiss_kappa(aggregate_raters(label_matrix)[0])
    assert measure_agreement(label_matrix).kappa == pytest.approx(expected)


def test_kappa_interval_has_95_percent_coverage():
    rng, covered_count = np.random.default_rng(0), 0
    for _ in range(300):
        # Each annotator copies the true label with probability 0.8, so kappa is 0.8 squared.
        true_labels, noise = rng.random((150, 1)) < 0.3, rng.random((150, 2)) < 0.3
        label_matrix = np.where(rng.random((150, 2)) < 0.8, true_labels, noise)
        low, high = measure_agreement(label_matrix).interval
        if low <= 0.64 <= high:
            covered_count += 1
    assert 274 <= covered_count <= 295


def test_spellings_agree_and_conflicting_ratings_are_an_error(tmp_path):
    rows = [(1, "a", "yes", "Sea"), (1, "b", "1.0", " sea"), (2, "a", "No", ""), (2, "b", 0, "")]
    header = "Item,Annotator,Metaphor,source"
    metaphor, source = trope.agreement(write_table(tmp_path / "a.csv", header, rows))
    assert (metaphor.kappa, source.kappa, source.disputed) == (1, None, ())
    with pytest.raises(trope.TropeError, match="line 6: b gave item 2 another metaphor"):
        trope.agreement(write_table(tmp_path / "b.csv", header, [*rows, (2, "b", 1, "")]))


def test_ratings_agree_across_unicode_forms_and_case(tmp_path):
    rows = [
        ("1", "Zoë", "café", "x"),
        ("１", "Bo", "Cafe\u0301.", "y"),
        ("2.0", "ZOE\u0308", "ｌｉｏｎ", "x"),
        ("2", "Bo", "lion", "y"),
        ("2", "Al", "NA", ""),
    ]
    table = write_table(tmp_path / "a.csv", "item,annotator,source,Remarks", rows)
    (result,) = trope.agreement(table)
    assert (result.items, result.annotators, result.kappa, result.disputed) == (2, 2, 1, ())


@pytest.mark.parametrize(
    ("label_pairs", "expected_disputed"),
    [
        ([(1, "TRUE"), (0, "FALSE"), (1, "FALSE")], ("2",)),
        ([("Y", "1.0"), ("n", "No"), ("是", "true")], ()),
        ([("lion's den", "Lion’s den"), ("ice-cream", "ice–cream")], ()),
        ([("Y", "T"), ("N", "F")], ()),
        ([("metaphor", 1), ("literal", "no")], ()),
        ([(1, "TRUE"), (0, "no"), ("unsure", "unsure"), ("unsure", 0)], ("3",)),
        ([(-1, "Negative"), (1, "pos"), (0, "neutral"), (1, "negative")], ("3",)),
        ([("N", "F"), ("T", "T")], ("0",)),
        ([("N", "F"), ("V", "V")], ("0",)),
        ([("+", "-"), ("-", "-")], ("0",)),
        ([("None", "Mild"), ("None", "None")], ("0",)),
    ],
)
def test_synonyms_agree_under_any_column_name_and_distinct_classes_do_not(
    label_pairs, expected_disputed, tmp_path
):
    (result,) = trope.agreement(write_label_pairs(tmp_path / "a.csv", "my_tag", label_pairs))
    assert (result.items, result.disputed) == (len(label_pairs), expected_disputed)


@pytest.mark.parametrize("column", ["metaphor", "my_tag"])
def test_missing_value_markers_are_not_ratings(column, tmp_path):
    markers = [
        "nan",
        "NaN",
        "NULL",
        "null",
        "-",
        "—",
        "NA",
        "n/a",
        "#N/A",
        "<NA>",
        "None",
        ".",
        "\\N",
    ]
    label_pairs = [(1, 1), (0, 0), (1, 0), (0, 1), *zip(markers, markers, strict=True)]
    (result,) = trope.agreement(write_label_pairs(tmp_path / "a.csv", column, label_pairs))
    assert (result.items, result.kappa) == (4, 0)


def test_rows_without_an_item_are_not_one_item(tmp_path):
    rows = [(1, "a", 1), (1, "b", 1), ("NaN", "a", 0), ("NaN", "b", 0)]
    with pytest.raises(trope.TropeError, match="line 4: the item is"):
        trope.agreement(write_table(tmp_path / "a.csv", "item,annotator,funny", rows))


def test_agreement_accepts_dataframes_with_missing_cells():
    first = pd.DataFrame({"item": [1, 2, 3], "annotator": "a", "funny": [True, False, True]})
    second = pd.DataFrame({"item": [1.0, 2.0, 3.0], "annotator": "b", "funny": [1, 0, None]})
    (result,) = trope.agreement([first, second], columns=["funny"])
    assert (result.items, result.kappa) == (2, 1)


@pytest.mark.parametrize("negative_one", ["(1)", "1-"])
def test_accounting_notation_for_minus_one_is_not_read_as_one(negative_one):
    with pytest.raises(trope.TropeError, match="sentiment"):
        trope.describe_corpus([{"text": "Hello", "metaphor": 1, "sentiment": negative_one}])


def test_study_reports_shares_with_wider_intervals_for_correlated_votes(command, tmp_path):
    rows = []
    for item in range(40):
        for annotator in range(4):
            literal_vote = "b" if item % 2 else "a"
            underlying_vote = "b" if (item + annotator) % 4 else "a"
            rows.append((item, annotator, literal_vote, underlying_vote, "a; b; c"))
    table = write_table(tmp_path / "b.csv", "item,annotator,literal,underlying,shown", rows)
    literal, underlying = command("benchmark", "study", table, "--json").records
    shares = {system: share["value"] for system, share in underlying["shares"].items()}
    assert list(shares.items()) == [("b", 0.75), ("a", 0.25), ("c", 0)]
    assert (literal["ballots"], literal["agreement"]["kappa"]) == (160, 1)
    # Four annotators who always agree count as one: the Wilson interval for 20 of 40.
    assert literal["shares"]["a"]["interval"] == pytest.approx([0.352, 0.648], abs=0.001)


def test_study_keeps_system_names_and_skips_missing_votes():
    votes = ["literal", "metaphor", None, "NULL"]
    ballots = pd.DataFrame({"item": 1, "annotator": list("abcd"), "underlying": votes})
    (result,) = trope.study(ballots)
    assert (result.ballots, set(result.shares)) == (2, {"literal", "metaphor"})


def test_study_names_a_system_by_its_most_frequent_spelling():
    votes = {"literal": ["gome", "GOME", "GOME"], "underlying": ["Gome", None, None]}
    ballots = pd.DataFrame({"item": 1, "annotator": list("abc"), "shown": "GOME; DALL-E", **votes})
    for result in trope.study(ballots):
        assert list(result.shares) == ["GOME", "DALL-E"]


def test_repeated_rating_counts_once_and_an_empty_column_has_no_items():
    rows = [{"item": 1, "annotator": name, "grade": "x", "empty": ""} for name in "aab"]
    grade, empty = trope.agreement([*rows, {"item": 2, "annotator": "a", "Grade": "y"}])
    assert (grade.items, grade.annotators, grade.disputed) == (1, 2, ())
    assert (empty.items, empty.annotators, empty.kappa, empty.alpha) == (0, 0, None, None)


@given(st.lists(st.booleans(), min_size=1, max_size=60))
def test_wilson_interval_equals_scipys(outcomes):
    expected = binomtest(sum(outcomes), len(outcomes)).proportion_ci(method="wilson")
    proportion = estimate_proportion(outcomes)
    assert proportion.interval == pytest.approx(tuple(expected))
    assert proportion.interval[0] <= proportion.value <= proportion.interval[1]
