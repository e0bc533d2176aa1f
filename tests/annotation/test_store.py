"""The store's file, and the migration of one that 0.2.0 wrote."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import trope
from tests.support.annotation import METAPHOR, answer_next_task, export_tables
from tests.support.tables import read_rows
from trope.data.sources import Entry
from trope.research.annotation import schema
from trope.research.annotation.ad_sources import add_ads
from trope.research.annotation.ads import AdQueue
from trope.research.annotation.ballots import BallotQueue
from trope.research.annotation.preparation import prepare_store

V0_2_0_FIXTURES = Path(__file__).parents[1] / "fixtures" / "v0_2_0"
V0_2_0_STORE = V0_2_0_FIXTURES / "annotation" / "answers.sqlite"
V0_2_0_EXPORT = V0_2_0_FIXTURES / "annotation" / "export"


@pytest.fixture
def v0_2_0_store(store):
    """Seven advertisements with four annotators' answers, and three ballots, written by 0.2.0."""
    shutil.copy(V0_2_0_STORE, store.path)
    return store


def read_database(path):
    """Return each table's rows as dicts."""
    with closing(sqlite3.connect(f"file:{path}?mode=ro", uri=True)) as connection:
        connection.row_factory = sqlite3.Row
        tables = connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
        return {
            name: list(map(dict, connection.execute(f"SELECT * FROM {name}")))
            for (name,) in tables.fetchall()
        }


def assert_rows_contain(rows, expected_rows):
    for row, expected_row in zip(rows, expected_rows, strict=True):
        assert row.items() >= expected_row.items()


@pytest.mark.parametrize(
    ("pragma", "expected_message"),
    [("user_version = 3", "later trope"), ("application_id = 0", "another program")],
)
def test_incompatible_database_is_not_modified(store, pragma, expected_message):
    add_ads(store, [Entry(text="Sale")])
    with closing(sqlite3.connect(store.path)) as connection:
        connection.execute(f"PRAGMA {pragma}")
    original_bytes = store.path.read_bytes()
    with pytest.raises(trope.TropeError, match=expected_message):
        add_ads(store, [Entry(text="More")])
    assert store.path.read_bytes() == original_bytes


def test_store_is_not_created_until_items_are_added(store):
    prepare_store(store.path, (), ())
    assert AdQueue(store, "Ann").open_next_task() is None
    assert BallotQueue(store, "Ann").get_progress().is_store_empty
    assert not store.path.exists()


def test_v0_2_0_store_exports_what_v0_2_0_exported_and_is_not_modified(v0_2_0_store, tmp_path):
    directory = tmp_path / "out"
    summary = trope.export(v0_2_0_store.path, directory)
    assert (summary.labels, summary.ratings, summary.ballots) == (3, 11, 3)
    assert (summary.items, summary.disputed, summary.incomplete) == (7, 1, 2)
    for name in ("labels.csv", "ballots.csv", "images/1-red.png", "images/2-blue.png"):
        assert (directory / name).read_bytes() == (V0_2_0_EXPORT / name).read_bytes()
    expected_ratings = read_rows(V0_2_0_EXPORT / "ratings.csv")
    assert_rows_contain(read_rows(directory / "ratings.csv"), expected_ratings)
    assert v0_2_0_store.path.read_bytes() == V0_2_0_STORE.read_bytes()


def test_migration_keeps_every_cell(v0_2_0_store):
    prepare_store(v0_2_0_store.path, (), ())
    migrated_tables = read_database(v0_2_0_store.path)
    assert "assignments" in migrated_tables
    for name, expected_rows in read_database(V0_2_0_STORE).items():
        assert_rows_contain(migrated_tables[name], expected_rows)


def test_failed_migration_changes_nothing(v0_2_0_store, monkeypatch):
    failing_script = f"{schema.VERSION_2}; DROP TABLE missing"
    monkeypatch.setattr(schema, "MIGRATIONS", (schema.VERSION_1, failing_script))
    with pytest.raises(trope.TropeError, match="cannot be used"):
        prepare_store(v0_2_0_store.path, (), ())
    assert read_database(v0_2_0_store.path) == read_database(V0_2_0_STORE)


def test_v0_2_0_store_resumes_annotation_and_voting(v0_2_0_store):
    store = v0_2_0_store
    assert AdQueue(store, "Ann").open_next_task().ad_id == 7
    assert AdQueue(store, "Bo").open_next_task().ad_id == 6
    assert add_ads(store, [Entry(text="Half price")]) == 0

    cy = AdQueue(store, "Cy", is_adjudication=True)
    (history_item,) = cy.list_history()
    adjudicated = cy.open_task(history_item.key)
    assert adjudicated.draft.is_adjudication and adjudicated.draft.source == "电池"
    assert [answer.annotator for answer in adjudicated.independent_answers] == ["ann", "李明"]
    assert adjudicated.image.getpixel((0, 0)) == (0, 0, 255)
    assert AdQueue(store, "Ann").open_task(history_item.key).is_locked
    assert answer_next_task(store, "Cy", METAPHOR, is_adjudication=True).ad_id == 5
    assert cy.open_next_task() is None

    assert BallotQueue(store, "Ann").open_next_task() is None
    ballot = BallotQueue(store, "Bo").open_next_task()
    colors = [candidate.image.getpixel((9, 9)) for candidate in ballot.candidates]
    assert (ballot.metaphor, colors) == ("时间是河", [(0, 255, 0), (255, 0, 0), (0, 0, 255)])


def test_v0_2_0_store_recovers_from_the_faults_of_v0_2_0(store, tmp_path):
    shutil.copy(V0_2_0_FIXTURES / "annotation" / "faults.sqlite", store.path)
    items = export_tables(store, tmp_path)["items"]
    assert [(row["status"], row["text"], row["metaphor"]) for row in items] == [
        ("adjudicated", "Drive a tiger", "1"),  # the third person kept the uncorrected text
        ("agreed", "Time is money", "0"),  # each corrected another word
        ("adjudicated", "Taste the sun", "1"),  # an answer changed after the third opinion
        ("disputed", "Half price", ""),  # all three people answered independently
    ]
    assert answer_next_task(store, "Cy", METAPHOR, is_adjudication=True).ad_id == 4
    assert len(export_tables(store, tmp_path)["ratings"]) == 9
