"""`trope.export`: a store's answers, as tables that the other commands read."""

import sqlite3
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from trope import files
from trope.data import writers
from trope.data.rows import Row
from trope.data.tables import PathInput
from trope.errors import TropeError
from trope.records import Record
from trope.research.annotation.ad_rows import load_ads
from trope.research.annotation.answer import Answer
from trope.research.annotation.protocol import AdState
from trope.research.annotation.store import AnnotationStore, load_image_file

IMAGE_DIRECTORY = "images"
LABEL_COLUMNS = (
    *("item", "image", "text", "metaphor", "target", "source", "sentiment"),
    *("cultural_bias", "note"),
)


@dataclass(frozen=True)
class ExportSummary(Record):
    """What was exported, and how much work is left.

    Attributes:
        labels: the rows of `labels.csv`, one for each advertisement that has a final answer.
        ratings: the rows of `ratings.csv`, one for each independent answer.
        ballots: the rows of `ballots.csv`, one for each participant and metaphor.
        third_opinions: the rows of `third_opinions.csv`.
        items: the rows of `items.csv`, one for each item to annotate.
        disputed: the items that need a third opinion.
        incomplete: the items that need an independent answer.
    """

    labels: int
    ratings: int
    ballots: int
    third_opinions: int
    items: int
    disputed: int
    incomplete: int


def export(store: PathInput, output: PathInput) -> ExportSummary:
    """Write the answers that `serve` collected as tables in a new directory.

    The directory holds `labels.csv` and `images/` for `train`, `ratings.csv` for `agreement`,
    `ballots.csv` for `study`, `third_opinions.csv`, and `items.csv`, which has each item's status
    and verdict. A table without rows is not written. The store is not modified.

    Args:
        store: the SQLite file that `serve` wrote.
        output: the directory to create.

    Returns:
        The row count of each table, and the number of items that need more answers.

    Raises:
        TropeError: `store` is missing or has no answers, or `output` already exists.
    """
    store_path, output_path = Path(store), Path(output)
    files.require_output_available(output_path)
    if not store_path.is_file():
        raise TropeError(f"{store_path} does not exist. Set `store` to the server's file.")
    with (
        AnnotationStore(store_path).open_transaction() as connection,
        files.atomic_write(output_path) as directory,
    ):
        (directory / IMAGE_DIRECTORY).mkdir(parents=True)
        tables = _export_ads(connection, directory) | {"ballots": _load_ballots(connection)}
        if not tables["ratings"] and not tables["ballots"]:
            raise TropeError(f"{store_path} has no answers to export yet.")
        for name, rows in tables.items():
            if rows:
                writers.save_table(directory / f"{name}.csv", rows)
    status_counts = Counter(row["status"] for row in tables["items"])
    return ExportSummary(
        **{name: len(rows) for name, rows in tables.items()},
        disputed=status_counts["disputed"],
        incomplete=status_counts["incomplete"],
    )


def _export_ads(connection: sqlite3.Connection, directory: Path) -> dict[str, list[Row]]:
    """Return the advertisements' tables by name, and write the answered ones' images."""
    tables: dict[str, list[Row]] = {"labels": [], "ratings": [], "third_opinions": [], "items": []}
    for ad in load_ads(connection):
        if ad.is_withdrawn and not ad.answers:
            continue
        image_path = _export_image(connection, ad, directory) if ad.answers else None
        item_row = _create_item_row(ad, image_path)
        tables["items"].append(item_row)
        if item_row["advertisement"]:
            tables["labels"].append({column: item_row[column] for column in LABEL_COLUMNS})
        for answer in ad.answers.values():
            table_name = "third_opinions" if answer.is_adjudication else "ratings"
            tables[table_name].append(_create_answer_row(ad, answer, image_path))
    return tables


def _export_image(connection: sqlite3.Connection, ad: AdState, directory: Path) -> str | None:
    """Write an advertisement's image if it has one, and return its path within `directory`."""
    if ad.image_digest is None:
        return None
    suffix, content = load_image_file(connection, ad.image_digest)
    stem = files.sanitize_file_stem(Path(ad.file_name or "image").stem)
    relative_path = f"{IMAGE_DIRECTORY}/{ad.id}-{stem}{suffix}"
    (directory / relative_path).write_bytes(content)
    return relative_path


def _create_item_row(ad: AdState, image_path: str | None) -> Row:
    final_answer = ad.resolve_final_answer()
    verdict = final_answer or Answer(text=ad.merge_texts().text)
    answers = ad.answers.values()
    return {
        "item": ad.id,
        "image": image_path,
        "file_name": ad.file_name,
        "status": _get_status(ad),
        "text": verdict.text,
        "advertisement": int(verdict.advertisement) if final_answer else None,
        "metaphor": None if verdict.metaphor is None else int(verdict.metaphor),
        "target": verdict.target,
        "source": verdict.source,
        "sentiment": verdict.sentiment,
        "cultural_bias": int(any(answer.cultural_bias for answer in answers)),
        "note": "; ".join(answer.note for answer in answers if answer.note),
    }


def _get_status(ad: AdState) -> str:
    if final_answer := ad.resolve_final_answer():
        return "adjudicated" if final_answer.is_adjudication else "agreed"
    if ad.is_disputed():
        return "disputed"
    return "withdrawn" if ad.is_withdrawn else "incomplete"


def _create_answer_row(ad: AdState, answer: Answer, image_path: str | None) -> Row:
    return {
        "item": ad.id,
        "annotator": answer.annotator,
        **answer.normalized_labels,
        "note": answer.note,
        "cultural_bias": int(answer.cultural_bias),
        "image": image_path,
        "text": answer.text,
    }


def _load_ballots(connection: sqlite3.Connection) -> list[Row]:
    rows = connection.execute(
        "SELECT metaphor AS item, annotator, literal, underlying, shown FROM ballots"
        " WHERE id IN (SELECT max(id) FROM ballots GROUP BY metaphor, annotator) ORDER BY id"
    )
    return [dict(row) for row in rows]
