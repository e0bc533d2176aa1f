"""Reading and writing the store's rows of advertisements, answers and assignments."""

import sqlite3
import time
from dataclasses import asdict

from trope.errors import TropeError
from trope.research.annotation.answer import Answer
from trope.research.annotation.protocol import (
    REQUIRED_INDEPENDENT_ANSWERS,
    AdState,
    Assignment,
    Worker,
)

LEASE_SECONDS = 600
# These two only spare loading finished advertisements. `AdState` decides about the rest.
INCOMPLETE_IDS_QUERY = f"""
SELECT id FROM ads EXCEPT
SELECT ad FROM answers WHERE NOT settles GROUP BY ad
HAVING count(DISTINCT annotator) >= {REQUIRED_INDEPENDENT_ANSWERS} OR max(annotator = :annotator)
"""
POSSIBLY_DISPUTED_IDS_QUERY = """
SELECT ad FROM answers GROUP BY ad HAVING NOT max(settles)
AND (max(corrected) OR count(DISTINCT json_array(metaphor, target, source, sentiment)) > 1)
"""


def load_ads(connection: sqlite3.Connection) -> list[AdState]:
    """Load every advertisement with its answers and assignments, in the order of their ids."""
    return _load_selected_ads(connection, "SELECT id FROM ads", {})


def load_pending_ads(connection: sqlite3.Connection, worker: Worker) -> list[AdState]:
    """Load the advertisements that lack an answer which `worker` can give."""
    id_query = POSSIBLY_DISPUTED_IDS_QUERY if worker.is_adjudication else INCOMPLETE_IDS_QUERY
    ads = _load_selected_ads(connection, id_query, {"annotator": worker.annotator})
    return [ad for ad in ads if ad.count_missing_answers(worker)]


def load_ad(connection: sqlite3.Connection, key: str) -> AdState:
    """Load the advertisement with this key.

    Raises:
        TropeError: the store has no such advertisement.
    """
    ads = _load_selected_ads(connection, "SELECT id FROM ads WHERE identity = :key", {"key": key})
    if not ads:
        raise TropeError("This advertisement is not in the server's store. Press Start.")
    return ads[0]


def list_answered_ids(connection: sqlite3.Connection, worker: Worker) -> list[int]:
    """Return the ids of the advertisements that `worker` answered, the last one saved first."""
    rows = connection.execute(
        "SELECT ad FROM answers WHERE annotator = ? AND settles = ?"
        " GROUP BY ad ORDER BY max(id) DESC",
        (worker.annotator, worker.is_adjudication),
    )
    return [row["ad"] for row in rows]


def insert_answer(connection: sqlite3.Connection, ad: AdState, answer: Answer) -> None:
    """Append an answer. No row is ever replaced: a worker's latest one counts."""
    connection.execute(
        "INSERT INTO answers (ad, annotator, settles, advertisement, metaphor, target, source,"
        " sentiment, cultural_bias, note, text, corrected)"
        " VALUES (:ad_id, :annotator, :is_adjudication, :advertisement, :metaphor, :target,"
        " :source, :sentiment, :cultural_bias, :note, :text, :is_corrected)",
        {"ad_id": ad.id, **asdict(answer)},
    )


def save_assignment(
    connection: sqlite3.Connection, ad: AdState, worker: Worker, assignment: Assignment
) -> None:
    """Record that `ad` was shown to `worker`. A lease runs for `LEASE_SECONDS` from now."""
    expiry_time = time.time() + LEASE_SECONDS if assignment.is_leased else 0
    connection.execute(
        "INSERT OR REPLACE INTO assignments VALUES (?, ?, ?, ?, ?)",
        (ad.id, worker.annotator, worker.is_adjudication, expiry_time, assignment.is_skipped),
    )


def end_leases(connection: sqlite3.Connection, annotator: str) -> None:
    """End the leases of `annotator`, in either role."""
    query = "UPDATE assignments SET expires = 0 WHERE annotator = ? AND expires > 0"
    connection.execute(query, [annotator])


def _load_selected_ads(
    connection: sqlite3.Connection, id_query: str, parameters: dict[str, str]
) -> list[AdState]:
    def select_rows(table: str, id_column: str) -> sqlite3.Cursor:
        query = f"SELECT * FROM {table} WHERE {id_column} IN ({id_query}) ORDER BY rowid"
        return connection.execute(query, parameters)

    ads = {row["id"]: _parse_ad(row) for row in select_rows("ads", "id")}
    for row in select_rows("answers", "ad"):
        ads[row["ad"]].answers[_parse_worker(row)] = _parse_answer(row)
    now = time.time()
    for row in select_rows("assignments", "ad"):
        assignment = Assignment(is_leased=row["expires"] > now, is_skipped=bool(row["skipped"]))
        ads[row["ad"]].assignments[_parse_worker(row)] = assignment
    return list(ads.values())


def _parse_ad(row: sqlite3.Row) -> AdState:
    return AdState(
        id=row["id"],
        key=row["identity"],
        file_name=row["name"],
        image_digest=row["picture"],
        text=row["text"],
        is_withdrawn=bool(row["withdrawn"]),
    )


def _parse_worker(row: sqlite3.Row) -> Worker:
    return Worker(row["annotator"], bool(row["settles"]))


def _parse_answer(row: sqlite3.Row) -> Answer:
    return Answer(
        annotator=row["annotator"],
        is_adjudication=bool(row["settles"]),
        advertisement=bool(row["advertisement"]),
        metaphor=None if row["metaphor"] is None else bool(row["metaphor"]),
        target=row["target"],
        source=row["source"],
        sentiment=row["sentiment"],
        cultural_bias=bool(row["cultural_bias"]),
        note=row["note"],
        text=row["text"],
        is_corrected=bool(row["corrected"]),
    )
