"""A workspace's files on disk: uploads, generated images and thumbnails."""

import base64
import secrets
import shutil
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from trope.data.images import EncodedImage
from trope.errors import TropeError

MISSING_ITEM_MESSAGE = "That item was removed, or the server has restarted. Reload the page."
OPAQUE_MEDIA_TYPE = "application/octet-stream"


@dataclass(frozen=True)
class StoredFile:
    """A file in a `FileStore`.

    Attributes:
        key: its identifier in the store.
        url: its address, relative to the page.
        path: its location on the server, which no caller chooses or learns.
        name: the name that the visitor sees.
        media_type: the type that it is served with.
    """

    key: str
    url: str
    path: Path
    name: str
    media_type: str

    def read_image(self) -> EncodedImage:
        """Return the content under the visitor's name, so that no result shows `path`."""
        return EncodedImage(self.path.read_bytes(), self.name)


class FileStore:
    """Files in a temporary directory of their own.

    Args:
        parent_directory: where to create the directory.
        base_url: the prefix of each file's URL.
    """

    def __init__(self, parent_directory: Path, base_url: str) -> None:
        self._directory = Path(tempfile.mkdtemp(dir=parent_directory))
        self._base_url = base_url
        self._files: dict[str, StoredFile] = {}

    def add_file(
        self, content: bytes, name: str = "", media_type: str = OPAQUE_MEDIA_TYPE
    ) -> StoredFile:
        """Store a file. An upload keeps the default `media_type`, which no browser renders."""
        key = secrets.token_hex(8)
        path = self._directory / key
        path.write_bytes(content)
        self._files[key] = StoredFile(key, f"{self._base_url}/{key}", path, name, media_type)
        return self._files[key]

    def add_data_url(self, data_url: str) -> StoredFile:
        """Store the content of a base64 data URL, which would be resent with each page update."""
        media_type, _, content = data_url.removeprefix("data:").partition(";base64,")
        return self.add_file(base64.b64decode(content), media_type=media_type)

    def get_file(self, key: str) -> StoredFile:
        """Return a file.

        Raises:
            TropeError: no file has this `key`.
        """
        if key not in self._files:
            raise TropeError(MISSING_ITEM_MESSAGE)
        return self._files[key]

    def remove_files(self, files: Iterable[StoredFile]) -> None:
        """Delete files. One that was already deleted is ignored."""
        for file in files:
            self._files.pop(file.key, None)
            file.path.unlink(missing_ok=True)

    def remove_directory(self) -> None:
        """Delete every file. The store cannot be used afterwards."""
        shutil.rmtree(self._directory, ignore_errors=True)
