"""Who is offered which advertisement, and whose answer counts."""

import random
import sqlite3
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from threading import Barrier

import pytest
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
from tests.support.tables import write_table
from trope.data.sources import Entry
from trope.research.annotation import ad_rows, ads
from trope.research.annotation.ad_sources import add_ads
from trope.research.annotation.ads import AdQueue
from trope.research.annotation.preparation import prepare_store


def test_ocr_runs_once_and_holds_no_lock_on_the_store(store, monkeypatch):
    add_ads(store, [Entry(Image.new("RGB", (8, 8)))])
    ocr_images = []

    class LockCheckingEngine:
        def read_text(self, image):
            ocr_images.append(image)
            # With timeout=0, any lock that the queue still holds raises "database is locked".
            with closing(sqlite3.connect(store.path, timeout=0)) as connection:
                connection.execute("BEGIN EXCLUSIVE")
            return "Office chairs"

    monkeypatch.setattr(ads, "get_ocr_engine", LockCheckingEngine)
    texts = [AdQueue(store, name).open_next_task().draft.text for name in ("Ann", "Bo")]
    assert (texts, len(ocr_images)) == (["Office chairs"] * 2, 1)


def test_annotators_who_start_together_are_spread_over_the_advertisements(store):
    load_ad_texts(store.path, "One", "Two", "Three")
    barrier = Barrier(7)

    def start(index):
        barrier.wait()
        task = AdQueue(store, f"annotator {index}").open_next_task()
        return task and task.ad_id

    with ThreadPoolExecutor(7) as pool:
        assert Counter(pool.map(start, range(7))) == {1: 2, 2: 2, 3: 2, None: 1}


def test_lease_is_kept_until_it_is_released(store):
    load_ad_texts(store.path, "One", "Two")
    ann, bo, cy, dee = (AdQueue(store, name) for name in ("Ann", "Bo", "Cy", "Dee"))
    assert [queue.open_next_task().ad_id for queue in (ann, bo, cy, ann)] == [1, 1, 2, 1]
    ann.release_task()
    assert [queue.open_next_task().ad_id for queue in (cy, dee, ann)] == [2, 1, 2]


def test_answer_after_an_expired_lease_is_exported_and_decides_nothing(
    store, monkeypatch, tmp_path
):
    load_ad_texts(store.path, "One")
    monkeypatch.setattr(ad_rows, "LEASE_SECONDS", -1)
    slow_queue = AdQueue(store, "Cy")
    key = slow_queue.open_next_task().key
    for annotator in ("Ann", "Bo"):
        answer_next_task(store, annotator, LITERAL)
    slow_queue.record_answer(key, replace(METAPHOR, text="One"))
    with pytest.raises(trope.TropeError, match="needs no answer"):
        AdQueue(store, "Dee").record_answer(key, METAPHOR)
    tables = export_tables(store, tmp_path)
    assert [row["annotator"] for row in tables["ratings"]] == ["ann", "bo", "cy"]
    assert [(row["status"], row["metaphor"]) for row in tables["items"]] == [("agreed", "0")]


def test_only_one_third_person_adjudicates(store):
    load_ad_texts(store.path, "Drive a tiger")
    key = answer_next_task(store, "Ann", LITERAL).key
    cy = AdQueue(store, "Cy", is_adjudication=True)
    assert cy.open_next_task() is None
    with pytest.raises(trope.TropeError, match="needs no answer"):
        cy.record_answer(key, LITERAL)
    answer_next_task(store, "Bo", METAPHOR)
    ann = AdQueue(store, " ANN ", is_adjudication=True)
    assert ann.open_next_task() is None
    with pytest.raises(trope.TropeError, match="third person"):
        ann.record_answer(key, LITERAL)
    with pytest.raises(trope.TropeError, match="Others have taken"):
        ann.open_task(key)
    assert len(cy.open_next_task().independent_answers) == 2
    assert AdQueue(store, "Dee", is_adjudication=True).open_next_task() is None
    with pytest.raises(trope.TropeError, match="seen the other answers"):
        AdQueue(store, "Cy").record_answer(key, LITERAL)


def test_answer_can_be_changed_until_a_third_person_sees_it(store, tmp_path):
    load_ad_texts(store.path, "Drive a tiger")
    ann, cy = AdQueue(store, "Ann"), AdQueue(store, "Cy", is_adjudication=True)
    key = answer_next_task(store, "Ann", NOT_AN_AD).key
    answer_next_task(store, "Bo", METAPHOR)
    revision = replace(LITERAL, text="Drive a tiger")
    ann.record_answer(key, revision)
    cy.open_next_task()
    assert ann.open_task(key).is_locked
    ann.record_answer(key, revision)  # the retry of a request whose reply was lost
    for adjudication in (replace(revision, sentiment="negative"), revision):
        with pytest.raises(trope.TropeError, match="final"):
            ann.record_answer(key, METAPHOR)
        cy.record_answer(key, adjudication)
        (label,) = export_tables(store, tmp_path)["labels"]
        assert (label["metaphor"], label["sentiment"]) == ("0", adjudication.sentiment)


def test_skipped_advertisement_goes_to_others_and_can_be_reopened(store):
    load_ad_texts(store.path, "One", "Two")
    ann = AdQueue(store, "Ann")
    key = ann.open_next_task().key
    ann.skip_task(key)
    assert answer_next_task(store, "Ann", METAPHOR).ad_id == 2
    assert ann.open_next_task() is None
    assert [item.summary for item in ann.list_history()] == [
        None,
        "metaphor · target: car · source: tiger · neutral",
    ]
    assert answer_next_task(store, "Bo", LITERAL).ad_id == 1
    assert ann.get_progress().skipped_count == 1
    ann.record_answer(ann.open_task(key).key, LITERAL)
    progress = ann.get_progress()
    assert (progress.answered_count, progress.skipped_count, progress.remaining_count) == (2, 0, 0)


@pytest.mark.parametrize(
    ("changes", "expected_message"),
    [
        ({"source": " "}, "target and a source"),
        ({"cultural_bias": True}, "note"),
        ({"sentiment": None}, "incomplete"),
        ({}, "not in the server's store"),
    ],
)
def test_invalid_answer_is_rejected(store, changes, expected_message):
    with pytest.raises(trope.TropeError, match=expected_message):
        AdQueue(store, "Ann").record_answer("unknown key", replace(METAPHOR, **changes))


def test_corrected_table_replaces_its_earlier_rows(store, tmp_path, caplog):
    Image.new("RGB", (8, 8)).save(tmp_path / "ad.png")

    def load_table(*rows):
        prepare_store(store.path, write_table(tmp_path / "ads.csv", "image,text", rows), ())

    load_table(("ad.png", "Drive a t1ger"), ("", "Half prise"))
    add_ads(store, [Entry(text="Added on the page")])
    for _ in range(2):
        answer_next_task(store, "Ann", LITERAL)
    load_table(("ad.png", "Drive a tiger"), ("", "Half price"))
    texts = [answer_next_task(store, "Bo", LITERAL).draft.text for _ in range(3)]
    assert texts == ["Drive a tiger", "Added on the page", "Half price"]
    assert "no longer lists them: 1" in caplog.text
    tables = export_tables(store, tmp_path)
    assert [row["text"] for row in tables["labels"]] == ["Drive a tiger"]
    assert (tables["items"][1]["status"], len(tables["ratings"])) == ("withdrawn", 5)


class Simulation:
    """Annotators who act at random, and a separate record of what the store accepted."""

    def __init__(self, store, rng):
        self.store, self.rng = store, rng
        self.open_tasks = {}
        self.answers = {False: {}, True: {}}  # by role, advertisement id, and annotator
        self.reviewed_ids = set()

    def open_task(self, annotator, is_adjudication, key=None):
        queue = AdQueue(self.store, annotator, is_adjudication)
        task = queue.open_task(key) if key else queue.open_next_task()
        self.open_tasks[annotator] = (task, is_adjudication)
        if task and is_adjudication:
            assert annotator not in self.answers[False][task.ad_id]
            self.reviewed_ids.add(task.ad_id)
        elif task:
            assert not task.independent_answers
        return task

    def save_answer(self, annotator):
        task, is_adjudication = self.open_tasks.pop(annotator)
        answer = self.rng.choice([LITERAL, METAPHOR, NOT_AN_AD])
        answer = replace(answer, text=task.draft.text, note=f"note {self.rng.random()}")
        queue = AdQueue(self.store, annotator, is_adjudication)
        if task.ad_id in self.reviewed_ids and not is_adjudication:
            with pytest.raises(trope.TropeError, match="final"):
                queue.record_answer(task.key, answer)
            return
        queue.record_answer(task.key, answer)
        self.answers[is_adjudication].setdefault(task.ad_id, {})[annotator] = answer

    def act(self, annotator):
        task, is_adjudication = self.open_tasks.get(annotator, (None, False))
        queue = AdQueue(self.store, annotator, is_adjudication)
        action = self.rng.choice(["save"] * 4 + ["start", "skip", "leave", "revise"])
        if not task or action == "start":
            self.open_task(annotator, is_adjudication=self.rng.random() < 0.3)
        elif action == "save":
            self.save_answer(annotator)
        elif action == "revise":
            if keys := [item.key for item in queue.list_history() if item.summary]:
                self.open_task(annotator, is_adjudication, self.rng.choice(keys))
        elif action == "skip":
            queue.skip_task(self.open_tasks.pop(annotator)[0].key)
        else:
            queue.release_task()
            del self.open_tasks[annotator]


@pytest.mark.parametrize("seed", range(6))
def test_any_order_of_actions_ends_with_two_answers_and_one_verdict(store, tmp_path, seed):
    rng = random.Random(seed)
    load_ad_texts(store.path, *(f"Offer {number}" for number in range(10)))
    simulation = Simulation(store, rng)
    annotators = [f"annotator {index}" for index in range(3 + seed)]
    for _ in range(120):
        simulation.act(rng.choice(annotators))
    for annotator in annotators:
        AdQueue(store, annotator).release_task()
    for annotator, is_adjudication in (("ann", False), ("bo", False), ("cy", True)):
        while simulation.open_task(annotator, is_adjudication):
            simulation.save_answer(annotator)

    tables = export_tables(store, tmp_path)
    assert len(tables["items"]) == 10
    for item in tables["items"]:
        answers = simulation.answers[False][int(item["item"])]
        adjudications = list(simulation.answers[True].get(int(item["item"]), {}).values())
        ratings = [row for row in tables["ratings"] if row["item"] == item["item"]]
        expected_notes = {annotator: answer.note for annotator, answer in answers.items()}
        assert {row["annotator"]: row["note"] for row in ratings} == expected_notes
        first, second = answers.values()
        assert len(adjudications) == (first.metaphor != second.metaphor)
        expected_labels = (adjudications or [first])[0].normalized_labels
        assert {name: item[name] for name in expected_labels} == expected_labels
