"""Making the store's study match its tables, while every vote stays with its images."""

import difflib
import logging
import sqlite3
from collections import defaultdict
from collections.abc import Sequence
from string import ascii_uppercase

from trope.data.gallery import POSITIVE_KIND, GalleryImage
from trope.errors import TropeError
from trope.research.annotation.store import AnnotationStore, insert_image

MIN_SYSTEM_COUNT = 2
MAX_SYSTEM_COUNT = len(ascii_uppercase)
MIN_WORDING_SIMILARITY = 0.6
SYSTEM_SEPARATOR = "; "
DigestsBySystem = dict[str, str]
Study = dict[str, DigestsBySystem]
"""The digest of each image, by metaphor and then by system."""


def replace_study(store: AnnotationStore, gallery_images: Sequence[GalleryImage]) -> None:
    """Make `gallery_images` the store's study, in one transaction.

    Votes follow a reworded metaphor or a renamed system, which are recognized by their images.
    Anything else that is no longer listed is withdrawn, and keeps its votes.

    Args:
        store: the annotation store.
        gallery_images: the rows of all the study's tables. Negative examples are skipped.

    Raises:
        TropeError: a system has two images of one metaphor, a metaphor has too few or too many
            systems, or an image that people have voted on is replaced. Nothing is changed.
    """
    with store.open_transaction(write=True, create=True) as connection:
        study = _insert_images(connection, gallery_images)
        _follow_rewordings(connection, study)
        previous_metaphors = list_metaphors(connection)
        stored_study = _load_study(connection)
        connection.execute("UPDATE entries SET withdrawn = 1")
        for metaphor, digests in study.items():
            _follow_renamed_systems(connection, metaphor, stored_study.get(metaphor, {}), digests)
            for system, digest in digests.items():
                _upsert_entry(connection, metaphor, system, digest)
    withdrawn_metaphors = [metaphor for metaphor in previous_metaphors if metaphor not in study]
    if withdrawn_metaphors:
        logging.getLogger("trope").warning(
            f"Metaphors withdrawn because no table of the study lists them:"
            f" {len(withdrawn_metaphors):,}, such as {withdrawn_metaphors[0]!r}."
            " Their votes are kept. Give their table as well to restore them."
        )


def list_metaphors(connection: sqlite3.Connection) -> list[str]:
    """Return the metaphors that are not withdrawn, in the order in which they were added."""
    query = "SELECT metaphor FROM entries WHERE NOT withdrawn GROUP BY metaphor ORDER BY min(rowid)"
    return [row["metaphor"] for row in connection.execute(query)]


def _insert_images(connection: sqlite3.Connection, gallery_images: Sequence[GalleryImage]) -> Study:
    study: Study = defaultdict(dict)
    for image in gallery_images:
        if image.kind != POSITIVE_KIND:
            continue
        digest = insert_image(connection, image.image)
        if study[image.metaphor].setdefault(image.system, digest) != digest:
            raise TropeError(
                f"The system {image.system!r} has two images of {image.metaphor!r}. Keep one."
            )
    for metaphor, digests in study.items():
        if not MIN_SYSTEM_COUNT <= len(digests) <= MAX_SYSTEM_COUNT:
            raise TropeError(
                f"The number of systems with an image of {metaphor!r} is {len(digests)}."
                f" Give {MIN_SYSTEM_COUNT} to {MAX_SYSTEM_COUNT}."
            )
    return dict(study)


def _load_study(connection: sqlite3.Connection) -> Study:
    study: Study = defaultdict(dict)
    for row in connection.execute("SELECT * FROM entries"):
        study[row["metaphor"]][row["system"]] = row["picture"]
    return dict(study)


def _follow_rewordings(connection: sqlite3.Connection, study: Study) -> None:
    """Rename each unlisted metaphor to a new one that has similar words and the same images."""
    stored_study = _load_study(connection)
    new_metaphors = [metaphor for metaphor in study if metaphor not in stored_study]
    for old_metaphor, old_digests in stored_study.items():
        if old_metaphor in study:
            continue
        old_images = set(old_digests.values())
        candidates = {
            metaphor.casefold(): metaphor
            for metaphor in new_metaphors
            if not old_images.isdisjoint(study[metaphor].values())
        }
        matches = difflib.get_close_matches(
            old_metaphor.casefold(), candidates, n=1, cutoff=MIN_WORDING_SIMILARITY
        )
        if matches:
            new_metaphors.remove(candidates[matches[0]])
            _rename_metaphor(connection, old_metaphor, candidates[matches[0]])


def _rename_metaphor(connection: sqlite3.Connection, old_metaphor: str, new_metaphor: str) -> None:
    for table in ("entries", "ballots", "skipped_ballots"):
        query = f"UPDATE {table} SET metaphor = ? WHERE metaphor = ?"
        connection.execute(query, (new_metaphor, old_metaphor))
    logging.getLogger("trope").warning(
        f"The study's {old_metaphor!r} is now {new_metaphor!r}, and keeps its votes."
    )


def _follow_renamed_systems(
    connection: sqlite3.Connection,
    metaphor: str,
    old_digests: DigestsBySystem,
    new_digests: DigestsBySystem,
) -> None:
    """Rename each unlisted system of `metaphor` to a new one that has the same image."""
    added_systems = {
        digest: system for system, digest in new_digests.items() if system not in old_digests
    }
    for old_system, digest in old_digests.items():
        if old_system not in new_digests and digest in added_systems:
            _rename_system(connection, metaphor, old_system, added_systems.pop(digest))


def _rename_system(
    connection: sqlite3.Connection, metaphor: str, old_system: str, new_system: str
) -> None:
    columns = (("entries", "system"), ("ballots", "literal"), ("ballots", "underlying"))
    for table, column in columns:
        query = f"UPDATE {table} SET {column} = ? WHERE metaphor = ? AND {column} = ?"
        connection.execute(query, (new_system, metaphor, old_system))
    for ballot_id, systems in _load_shown_systems(connection, metaphor).items():
        renamed_systems = [new_system if system == old_system else system for system in systems]
        shown = SYSTEM_SEPARATOR.join(sorted(renamed_systems))
        connection.execute("UPDATE ballots SET shown = ? WHERE id = ?", (shown, ballot_id))


def _load_shown_systems(connection: sqlite3.Connection, metaphor: str) -> dict[int, list[str]]:
    rows = connection.execute("SELECT id, shown FROM ballots WHERE metaphor = ?", [metaphor])
    return {row["id"]: row["shown"].split(SYSTEM_SEPARATOR) for row in rows}


def _upsert_entry(connection: sqlite3.Connection, metaphor: str, system: str, digest: str) -> None:
    query = "SELECT 1 FROM entries WHERE metaphor = ? AND system = ? AND picture != ?"
    is_replaced = connection.execute(query, (metaphor, system, digest)).fetchone()
    if is_replaced:
        shown_systems = _load_shown_systems(connection, metaphor).values()
        if any(system in systems for systems in shown_systems):
            raise TropeError(
                f"People have voted on another image of {metaphor!r} by the system {system!r}."
                " Restore that image, give the new one another system name, or choose another"
                " `store`."
            )
    connection.execute(
        "INSERT INTO entries (metaphor, system, picture) VALUES (?, ?, ?)"
        " ON CONFLICT (metaphor, system) DO UPDATE SET picture = excluded.picture, withdrawn = 0",
        (metaphor, system, digest),
    )
