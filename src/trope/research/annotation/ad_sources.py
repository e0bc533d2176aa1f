"""Adding advertisements to the store, and following corrections to the tables that list them."""

import logging
import os
import sqlite3
from collections.abc import Iterable
from pathlib import Path

from trope import files
from trope.data.images import get_image_name
from trope.data.paths import is_table_name
from trope.data.sources import Entry, iter_ads
from trope.data.tables import TableSources, list_sources
from trope.data.text import validate_text
from trope.research.annotation.store import AnnotationStore, insert_image


def add_ads(store: AnnotationStore, entries: Iterable[Entry]) -> int:
    """Add advertisements in one transaction, skipping duplicates and empty entries.

    Args:
        store: the annotation store.
        entries: the advertisements.

    Returns:
        The number of advertisements that the store was not offering before.

    Raises:
        TropeError: an image cannot be decoded or a text is too long. Nothing is added.
    """
    with store.open_transaction(write=True, create=True) as connection:
        previous_ids = _list_offered_ids(connection)
        _upsert_ads(connection, entries, table_path=None)
        return len(_list_offered_ids(connection) - previous_ids)


def load_ad_sources(store: AnnotationStore, sources: TableSources) -> None:
    """Add the advertisements of `sources` in one transaction.

    A table file that was loaded before replaces its earlier rows: an image takes its corrected
    text, and a row that is gone is withdrawn. A withdrawn advertisement keeps its answers.

    Args:
        store: the annotation store.
        sources: images, directories, or tables, which may be files or in memory.

    Raises:
        TropeError: a source cannot be read. Nothing is changed.
    """
    with store.open_transaction(write=True, create=True) as connection:
        previous_ids = _list_offered_ids(connection)
        for source in list_sources(sources):
            table_path = _get_table_path(source)
            connection.execute("UPDATE ads SET withdrawn = 1 WHERE source_table = ?", [table_path])
        for source in list_sources(sources):
            _upsert_ads(connection, iter_ads([source]), _get_table_path(source))
        withdrawn_count = len(previous_ids - _list_offered_ids(connection))
    if withdrawn_count:
        logging.getLogger("trope").warning(
            "Advertisements withdrawn because their table no longer lists them:"
            f" {withdrawn_count:,}. Their answers are kept."
        )


def _get_table_path(source: object) -> str | None:
    """Return the absolute path of a table file as a URI, which is valid UTF-8 for any name."""
    if isinstance(source, str | os.PathLike) and is_table_name(source):
        return Path(source).resolve().as_uri()
    return None


def _list_offered_ids(connection: sqlite3.Connection) -> set[int]:
    return {row["id"] for row in connection.execute("SELECT id FROM ads WHERE NOT withdrawn")}


def _upsert_ads(
    connection: sqlite3.Connection, entries: Iterable[Entry], table_path: str | None
) -> None:
    seen_keys = set()
    for entry in entries:
        validate_text(entry.text or "")
        digest = insert_image(connection, entry.image, entry.page) if entry.image else None
        key = digest or files.compute_fingerprint(entry.text)
        if key in seen_keys or not (digest or entry.text):
            continue
        seen_keys.add(key)
        image_path = get_image_name(entry.image)
        file_name = Path(image_path).name if image_path else None
        connection.execute(
            "INSERT INTO ads (identity, name, picture, text, source_table) VALUES (?, ?, ?, ?, ?)"
            " ON CONFLICT (identity) DO UPDATE SET withdrawn = 0,"
            " text = coalesce(excluded.text, text), source_table = excluded.source_table",
            (key, file_name, digest, entry.text, table_path),
        )
