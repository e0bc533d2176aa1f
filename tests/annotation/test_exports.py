"""What `trope export` writes, including the corrections of the text."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import trope
from tests.support.annotation import (
    LITERAL,
    METAPHOR,
    NOT_AN_AD,
    answer_next_task,
    export_tables,
    load_ad_texts,
)
from tests.support.tables import read_rows
from trope.data.sources import Entry, iter_ads
from trope.research.annotation.ad_sources import add_ads
from trope.research.annotation.ads import AdQueue
from trope.research.annotation.corrections import merge_corrections


def test_concurrent_annotators_produce_a_trainable_export(store, labeled_table, encoders, tmp_path):
    assert add_ads(store, iter_ads([labeled_table])) == 90
    assert add_ads(store, iter_ads([labeled_table])) == 0

    def annotate_all(annotator):
        queue = AdQueue(store, annotator)
        while task := queue.open_next_task():
            text = task.draft.text
            is_metaphor = "wild" in text or (annotator, task.ad_id) == ("Ann", 3)
            answer = METAPHOR if is_metaphor else LITERAL
            queue.record_answer(task.key, replace(answer, text=text, advertisement=task.ad_id != 1))

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(annotate_all, ["Ann", "Bo"]))
    directory = tmp_path / "out"
    summary = trope.export(store.path, directory)
    assert (summary.labels, summary.ratings, summary.disputed) == (88, 180, 1)
    agreements = {record.column: record for record in trope.agreement(directory / "ratings.csv")}
    assert agreements["metaphor"].disputed == ("3",)
    assert not {"image", "text", "note"} & set(agreements)
    evaluation = trope.train(directory / "labels.csv", tmp_path / "detector", **encoders)
    assert evaluation.metaphor.accuracy == 1


@pytest.mark.parametrize("second_answer", [LITERAL, METAPHOR])
@pytest.mark.parametrize(
    ("original", "first_text", "second_text", "expected_text"),
    [
        ("Drlve a t1ger", "Drive a tiger", "", "Drive a tiger"),
        ("Drlve a t1ger", "", "Drive a tiger", "Drive a tiger"),
        ("Drlve t1gers", "Drive t1gers", "Drlve tigers", "Drive tigers"),
        ("Drlve a t1ger", "Drlve a tiger", "Drive a tiger", "Drive a tiger"),
        ("a tiger ~", "Drive a tiger ~", "a tiger", "Drive a tiger"),
        ("Drlve\r\na tiger", "Drlve\na tiger now", "Drive\na tiger", "Drive\na tiger now"),
        ("加啡是你的电也", "咖啡是你的电也", "加啡是你的电池", "咖啡是你的电池"),
    ],
)
def test_every_correction_reaches_the_label(
    store, tmp_path, second_answer, original, first_text, second_text, expected_text
):
    add_ads(store, [Entry(text=original)])
    answer_next_task(store, "Ann", replace(LITERAL, text=first_text))
    assert answer_next_task(store, "Bo", replace(second_answer, text=second_text)).draft.text == (
        original
    )
    if second_answer != LITERAL:
        assert answer_next_task(store, "Cy", LITERAL, True).draft.text == expected_text
    assert export_tables(store, tmp_path)["labels"][0]["text"] == expected_text


@pytest.mark.parametrize("third_text", ["Pay $5", "Pay £5", "Pay S5"])
def test_third_person_decides_between_conflicting_corrections(store, tmp_path, third_text):
    load_ad_texts(store.path, "Pay S5")
    answer_next_task(store, "Ann", replace(LITERAL, text="Pay $5"))
    answer_next_task(store, "Bo", replace(LITERAL, text="Pay £5"))
    tables = export_tables(store, tmp_path)
    assert [row["text"] for row in tables["ratings"]] == ["Pay $5", "Pay £5"]
    assert tables["items"][0]["status"] == "disputed"
    answer_next_task(store, "Cy", replace(LITERAL, text=third_text), is_adjudication=True)
    assert export_tables(store, tmp_path)["labels"][0]["text"] == third_text


@given(st.lists(st.sampled_from(["neither", "first", "second", "both"]), min_size=1, max_size=30))
def test_merge_applies_each_annotators_word_corrections(correctors):
    def create_text(*included_correctors):
        return " ".join(
            f"{'right' if corrector in included_correctors else 'wrong'}{index}"
            for index, corrector in enumerate(correctors)
        )

    versions = [create_text("first", "both"), create_text("second", "both")]
    expected_text = create_text("first", "second", "both")
    assert merge_corrections(create_text(), versions) == (expected_text, False)


def test_flags_notes_and_verdicts_of_non_advertisements_are_exported(store, tmp_path):
    for color in ("red", "blue", "lime"):
        Image.new("RGB", (8, 8), color).save(tmp_path / f"{color}.png")
        add_ads(store, [Entry(tmp_path / f"{color}.png", color)])
    flagged = replace(NOT_AN_AD, cultural_bias=True, note="=A lucky colour")
    for answer in (flagged, METAPHOR, LITERAL):
        answer_next_task(store, "Ann", answer)
    for _ in range(2):
        answer_next_task(store, "Bo", NOT_AN_AD)
    answer_next_task(store, "Cy", replace(NOT_AN_AD, note="A cover"), is_adjudication=True)
    directory = tmp_path / "out"
    summary = trope.export(store.path, directory)
    assert (summary.labels, summary.third_opinions, summary.incomplete) == (0, 1, 1)

    columns = ("file_name", "status", "advertisement", "cultural_bias", "note")
    assert [tuple(map(row.get, columns)) for row in read_rows(directory / "items.csv")] == [
        ("red.png", "agreed", "0", "1", "'=A lucky colour"),
        ("blue.png", "adjudicated", "0", "0", "A cover"),
        ("lime.png", "incomplete", "", "0", ""),
    ]
    ratings = read_rows(directory / "ratings.csv")
    assert [row["cultural_bias"] for row in ratings] == ["1", "0", "0", "0", "0"]
    for row in ratings + read_rows(directory / "third_opinions.csv"):
        expected_bytes = (tmp_path / f"{row['text']}.png").read_bytes()
        assert (directory / row["image"]).read_bytes() == expected_bytes


def test_export_takes_the_store_as_an_option_or_an_argument(store, command, tmp_path):
    load_ad_texts(store.path, "Sale")
    assert "no answers" in command("export", "--store", store.path, "-o", tmp_path / "a").err
    answer_next_task(store, "Ann", LITERAL)
    result = command("export", "--store", store.path, "-o", tmp_path / "a")
    assert "1 ratings" in result.out and "independent answer: 1" in result.out
    assert command("export", store.path, "-o", tmp_path / "b").out == result.out
    result = command("export", store.path, "--store", "other.sqlite", "-o", tmp_path / "c")
    assert "both name the store" in result.err
