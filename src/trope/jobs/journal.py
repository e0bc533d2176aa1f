"""The SQLite database of a job: the entries of this run, and the results that survive a crash."""

import hashlib
import json
import sqlite3
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from trope.data.images import require_file
from trope.data.rows import Row
from trope.data.sources import Entry
from trope.errors import TropeError
from trope.files import hash_file
from trope.jobs.serialization import SerializedEntry, deserialize_entry

FORMAT_VERSION = 1
FILE_NAME = "journal.sqlite"
LOCK_TIMEOUT_SECONDS = 0.5
MISSING_FILE_STATE = "missing"
# With an exclusive lock, the write-ahead log also works on network drives.
PRAGMAS = ("locking_mode=EXCLUSIVE", "journal_mode=WAL", "synchronous=NORMAL")
# A result that is not `lasting` is valid only in the run that stored it.
SCHEMA = """
CREATE TABLE IF NOT EXISTS results (key PRIMARY KEY, result, lasting) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS digests (state PRIMARY KEY, digest) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS outputs (job, digest);
CREATE TEMP TABLE entries (key, fields_json, image_data);
CREATE TEMP TABLE pending (key UNIQUE, entry_id, file_state);
DELETE FROM results WHERE NOT lasting;
"""


class Journal:
    """A job's database, locked until it is closed or the process ends.

    A key identifies an entry's content together with the models and settings, so entries with
    equal keys share one result.

    Args:
        directory: an existing directory, in which the database is opened or created.

    Raises:
        TropeError: the database has a later format version.
        sqlite3.Error: it is damaged, or another process holds its lock.
    """

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self._connection = sqlite3.connect(directory / FILE_NAME, timeout=LOCK_TIMEOUT_SECONDS)
        try:
            for pragma in PRAGMAS:
                self._connection.execute(f"PRAGMA {pragma}")
            if self._query_value("PRAGMA user_version") > FORMAT_VERSION:
                raise TropeError(
                    f"{directory} was written by a later version of trope. Upgrade, or delete it."
                )
            self._connection.executescript(f"PRAGMA user_version={FORMAT_VERSION}; {SCHEMA}")
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        """Release the lock. Uncommitted changes are lost."""
        self._connection.close()

    def commit(self) -> None:
        """Make the changes so far survive a crash."""
        self._connection.commit()

    def is_empty(self) -> bool:
        """Return whether deleting the journal would lose no result and no record of an output."""
        query = "SELECT 1 FROM results UNION ALL SELECT 1 FROM outputs LIMIT 1"
        return not self._query_value(query)

    def get_file_digest(self, path: str, file_state: str) -> bytes | None:
        """Return the digest of a file, which is read only if `file_state` is new.

        Args:
            path: an image file.
            file_state: what `read_file_state` returned for `path`, before this call.

        Returns:
            None if the file is missing, empty, too large or unreadable.
        """
        if file_state == MISSING_FILE_STATE:
            return None
        digest = self._query_value("SELECT digest FROM digests WHERE state = ?", file_state)
        if digest:
            return digest
        try:
            require_file(path)
            digest = hash_file(Path(path))
        except (OSError, TropeError):
            return None
        self._connection.execute("INSERT INTO digests VALUES (?, ?)", (file_state, digest))
        return digest

    def add_entry(self, key: bytes, entry: SerializedEntry, file_state: str | None) -> None:
        """Append an entry, which is pending unless `key` has a result or is already pending."""
        cursor = self._connection.execute("INSERT INTO entries VALUES (?, ?, ?)", (key, *entry))
        self._add_pending(key, cursor.lastrowid, file_state)

    def replace_key(self, entry_id: int, key: bytes, file_state: str | None) -> None:
        """Give an entry whose file has changed a new key, which becomes pending like any other."""
        self._connection.execute("UPDATE entries SET key = ? WHERE rowid = ?", (key, entry_id))
        self._add_pending(key, entry_id, file_state)

    def iter_entries(self, first_id: int = 1) -> Iterator[tuple[int, bytes, Entry]]:
        """Yield the id, key and content of each entry from `first_id` on, in input order."""
        query = "SELECT rowid, * FROM entries WHERE rowid >= ? ORDER BY rowid"
        for entry_id, key, fields_json, image_data in self._connection.execute(query, [first_id]):
            yield entry_id, key, deserialize_entry(fields_json, image_data)

    def iter_pending(self) -> Iterator[tuple[bytes, Entry]]:
        """Yield each pending key once, with its first entry, in input order."""
        query = """
            SELECT pending.key, fields_json, image_data
            FROM pending CROSS JOIN entries ON entries.rowid = entry_id ORDER BY pending.rowid
        """
        for key, fields_json, image_data in self._connection.execute(query):
            yield key, deserialize_entry(fields_json, image_data)

    def count_pending(self) -> int:
        """Return the number of keys that `iter_pending` yields."""
        return self._query_value("SELECT count(*) FROM pending")

    def clear_pending(self) -> None:
        """Empty the list of pending keys, before a new round."""
        self._connection.execute("DELETE FROM pending")

    def has_file_changed(self, key: bytes) -> bool:
        """Return whether the file that is read for a pending key has changed since its hashing."""
        query = """
            SELECT file_state, fields_json FROM pending JOIN entries ON entries.rowid = entry_id
            WHERE pending.key = ? AND file_state IS NOT NULL
        """
        row = self._connection.execute(query, [key]).fetchone()
        if row is None:
            return False
        file_state, fields_json = row
        return read_file_state(str(deserialize_entry(fields_json, None).image)) != file_state

    def get_result(self, key: bytes) -> Row | None:
        """Return the stored result for `key`, or None."""
        result_json = self._query_value("SELECT result FROM results WHERE key = ?", key)
        return None if result_json is None else json.loads(result_json)

    def store_results(self, results: Iterable[tuple[bytes, Row]], is_reusable: bool) -> None:
        """Store and commit results.

        Args:
            results: pairs of a key and its result.
            is_reusable: whether later runs may use them. A failure is always computed again.
        """
        rows = [(key, json.dumps(row), is_reusable and "error" not in row) for key, row in results]
        self._connection.executemany("INSERT OR REPLACE INTO results VALUES (?, ?, ?)", rows)
        self.commit()

    def compute_job_digest(self) -> bytes:
        """Return a digest of all entries and their keys, which determine the output."""
        job_hash = hashlib.sha256()
        query = "SELECT key, fields_json FROM entries ORDER BY rowid"
        for key, fields_json in self._connection.execute(query):
            job_hash.update(key + fields_json.encode())
        return job_hash.digest()

    def record_output(self, job_digest: bytes, output: Path) -> None:
        """Record that the job wrote the current content of `output`."""
        row = (job_digest, hash_file(output))
        self._connection.execute("INSERT INTO outputs VALUES (?, ?)", row)
        self.commit()

    def is_own_output(self, job_digest: bytes, output: Path) -> bool:
        """Return whether the same job wrote `output`, and it has not been edited since."""
        query = "SELECT 1 FROM outputs WHERE job = ? AND digest = ?"
        return output.is_file() and bool(self._query_value(query, job_digest, hash_file(output)))

    def _add_pending(self, key: bytes, entry_id: int | None, file_state: str | None) -> None:
        if not self._query_value("SELECT 1 FROM results WHERE key = ?", key):
            row = (key, entry_id, file_state)
            self._connection.execute("INSERT OR IGNORE INTO pending VALUES (?, ?, ?)", row)

    def _query_value(self, query: str, *parameters: object) -> Any:
        row = self._connection.execute(query, parameters).fetchone()
        return None if row is None else row[0]


def read_file_state(path: str) -> str:
    """Return a string that changes when the file is written, replaced, created or deleted."""
    try:
        status = Path(path).stat()
    except (OSError, ValueError):
        return MISSING_FILE_STATE
    return ascii((path, status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino))
