"""Where a series is saved: its images, its contact sheet and perhaps a table."""

import uuid
from collections.abc import Sequence
from pathlib import Path

from PIL import Image

from trope import files
from trope.data import writers
from trope.data.paths import PathInput, is_directory
from trope.illustration.record import Illustration
from trope.records import Failure, as_dict

HASH_LENGTH = 12


class SeriesOutput:
    """Checks the `output` of `trope.illustrate_series` at once, and writes to it at the end.

    Attributes:
        directory: where the images go.

    Raises:
        TropeError: `output` has an unknown format, or cannot be written.
    """

    def __init__(self, output: PathInput, overwrite: bool) -> None:
        path = Path(output)
        self._overwrite = overwrite
        self._sheet_path: Path | None = None
        self._table_path: Path | None = None
        if is_directory(path) or not path.suffix or str(output).endswith(("/", "\\")):
            self.directory = path
        else:
            self.directory = path.with_name(f"{path.stem}-pictures")
            if path.suffix.lower() == ".png":
                self._sheet_path = path
            else:
                writers.require_format(path)
                self._table_path = path
            files.require_output_available(path, overwrite)
        files.require_output_available(self.directory / f"{uuid.uuid4().hex}.png")

    def save_table(self, results: Sequence[Illustration | Failure]) -> None:
        """Write a row for each of `results`, if the output is a table or a report."""
        if self._table_path:
            writers.save_table(self._table_path, list(map(as_dict, results)), self._overwrite)

    def save_contact_sheet(self, sheet: Image.Image, illustrations: Sequence[Illustration]) -> Path:
        """Write `sheet`, and return its path. In a directory, its name identifies the images."""
        path = self._sheet_path
        if not path:
            names = [Path(str(illustration.image)).name for illustration in illustrations]
            digest = files.compute_fingerprint(names)[:HASH_LENGTH]
            path = self.directory / f"contact-sheet-{digest}.png"
            if path.exists():
                return path
        with files.atomic_write(path, self._overwrite) as temporary_path:
            sheet.save(temporary_path, "PNG")
        return path
