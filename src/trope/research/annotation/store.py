"""The SQLite database that holds the items, their images and every answer."""

import hashlib
import io
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from PIL import Image

from trope.data import pdf
from trope.data.images import EncodedImage, ImageInput, open_image, require_file
from trope.data.text import normalize_sentence
from trope.errors import TropeError
from trope.research.annotation.schema import APPLICATION_ID, SCHEMA_VERSION, migrate_schema

LOCK_TIMEOUT_SECONDS = 60
MAX_NAME_CHARACTERS = 60
TEMPORARY_DATABASE = ""
"""SQLite's name for a private database that is deleted when its connection closes."""


@dataclass(frozen=True)
class AnnotationStore:
    """A store's location. It keeps no connection open, so threads and processes can share it.

    Attributes:
        path: the SQLite file, which is created when items are first added.
    """

    path: Path

    @contextmanager
    def open_transaction(
        self, *, write: bool = False, create: bool = False
    ) -> Iterator[sqlite3.Connection]:
        """Run a block in one transaction, which is committed unless the block raises.

        Args:
            write: take the write lock, and migrate the file if its schema is older. Without it,
                such a file is left as it is, and the block reads a migrated copy.
            create: create the file if it is missing. Without it, that reads as an empty store.

        Yields:
            A connection whose rows are `sqlite3.Row`.

        Raises:
            TropeError: the file is damaged or locked, belongs to another program, or has a later
                schema version.
        """
        location = self.path if create or self.path.exists() else TEMPORARY_DATABASE
        try:
            with ExitStack() as connections:
                connection = connections.enter_context(_connect(location))
                connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
                schema_version = self._read_schema_version(connection)
                if schema_version < SCHEMA_VERSION and not write:
                    original = connection
                    connection = connections.enter_context(_connect(TEMPORARY_DATABASE))
                    original.backup(connection)
                migrate_schema(connection, schema_version)
                connection.row_factory = sqlite3.Row
                yield connection
                connection.commit()
        except sqlite3.Error as error:
            raise TropeError(
                f"The store {self.path.name} cannot be used ({error}). Check the file."
            ) from error

    def _read_schema_version(self, connection: sqlite3.Connection) -> int:
        application_id, schema_version, table_count = connection.execute(
            "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master)"
            " FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if table_count == 0:
            return 0
        if application_id != APPLICATION_ID:
            raise TropeError(f"{self.path} is another program's database. Choose another `store`.")
        if schema_version > SCHEMA_VERSION:
            raise TropeError(f"{self.path} was saved by a later trope. Upgrade to open it.")
        return int(schema_version)


def _connect(location: Path | str) -> closing[sqlite3.Connection]:
    return closing(sqlite3.connect(location, LOCK_TIMEOUT_SECONDS, isolation_level=None))


def insert_image(
    connection: sqlite3.Connection, source: ImageInput, page: int | None = None
) -> str:
    """Copy an image into the store, so that answers stay valid if its file is moved or changed.

    Args:
        connection: a connection in a write transaction.
        source: a file, whose bytes are kept, or an image in memory, which is kept as a PNG.
        page: the page of a PDF or TIFF, which is kept as a PNG.

    Returns:
        The SHA-256 digest of the stored bytes, which is the image's key.

    Raises:
        TropeError: the source cannot be decoded.
    """
    if isinstance(source, Image.Image | EncodedImage) or page is not None or pdf.is_pdf(source):
        buffer = io.BytesIO()
        open_image(source, page).save(buffer, "PNG")
        suffix, content = ".png", buffer.getvalue()
    else:
        require_file(source)
        suffix, content = Path(source).suffix.lower(), Path(source).read_bytes()
    digest = hashlib.sha256(content).hexdigest()
    if not connection.execute("SELECT 1 FROM pictures WHERE digest = ?", [digest]).fetchone():
        open_image(source, page)  # reject an undecodable file now, not when it is shown
        connection.execute("INSERT INTO pictures VALUES (?, ?, ?)", (digest, suffix, content))
    return digest


def load_image_file(connection: sqlite3.Connection, digest: str) -> tuple[str, bytes]:
    """Return the file suffix and the bytes of the stored image with this digest."""
    query = "SELECT suffix, content FROM pictures WHERE digest = ?"
    (row,) = connection.execute(query, [digest])
    return row["suffix"], row["content"]


def load_image(connection: sqlite3.Connection, digest: str) -> Image.Image:
    """Decode the stored image with this digest."""
    _, content = load_image_file(connection, digest)
    return open_image(EncodedImage(content, "The stored image"))


def normalize_annotator_name(name: str) -> str:
    """Fold case and whitespace, so that one annotator has one name however it is typed.

    Raises:
        TropeError: the name has no letter or digit, or is longer than `MAX_NAME_CHARACTERS`.
    """
    if not any(character.isalnum() for character in name) or len(name) > MAX_NAME_CHARACTERS:
        raise TropeError(f"Type your name first, in at most {MAX_NAME_CHARACTERS} characters.")
    return normalize_sentence(name, "name").casefold()
