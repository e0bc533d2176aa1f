"""The first pass of a job, which gives each entry its key and adds it to the journal."""

import hashlib
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace

from PIL import Image

from trope import progress
from trope.data import writers
from trope.data.images import EncodedImage, get_image_name
from trope.data.pdf import is_pdf
from trope.data.sources import Entry
from trope.errors import TropeError
from trope.jobs.batching import COMMIT_INTERVAL_SECONDS
from trope.jobs.journal import Journal, read_file_state
from trope.jobs.serialization import encode_pil_image, serialize_entry
from trope.records import Failure, as_dict

KEY_BYTE_COUNT = 20
FingerprintGetter = Callable[[Entry], str]
"""Returns what an entry's result depends on, other than the entry itself."""


@dataclass
class Listing:
    """The shape of a job's input.

    Attributes:
        row_count: the number of entries.
        cell_types: the types of the cells in each column that is copied to the output.
        has_pages: whether any entry is a page of a file.
    """

    row_count: int = 0
    cell_types: dict[str, set[type]] = field(default_factory=dict)
    has_pages: bool = False


def list_entries(
    entries: Iterable[Entry], journal: Journal, get_fingerprint: FingerprintGetter
) -> Listing:
    """Add all entries to `journal` before any model runs, so that bad input fails early."""
    listing = Listing()
    last_commit_time = time.monotonic()
    for entry in entries:
        _add_entry(entry, journal, get_fingerprint)
        for name, cell in entry.cells.items():
            listing.cell_types.setdefault(name, set()).add(writers.get_storable_type(cell))
        listing.row_count += 1
        if entry.page:
            listing.has_pages = True
        if time.monotonic() > last_commit_time + COMMIT_INTERVAL_SECONDS:
            journal.commit()
            last_commit_time = time.monotonic()
            progress.report_progress("Listing", listing.row_count, 0)
    journal.commit()
    progress.report_progress("Listing", listing.row_count, listing.row_count)
    return listing


def relist_unfinished_entries(
    journal: Journal, first_id: int, get_fingerprint: FingerprintGetter
) -> None:
    """Hash the files of the entries without a result again, and make only those pending.

    Args:
        journal: the job's journal, after a round in which files changed.
        first_id: the id of the first entry without a result.
        get_fingerprint: the same function as in `list_entries`.
    """
    journal.clear_pending()
    for entry_id, old_key, entry in journal.iter_entries(first_id):
        if journal.get_result(old_key) is None:
            journal.replace_key(entry_id, *_compute_key(entry, journal, get_fingerprint(entry)))
    journal.commit()


def _add_entry(entry: Entry, journal: Journal, get_fingerprint: FingerprintGetter) -> None:
    if isinstance(entry.image, Image.Image):
        try:
            entry = replace(entry, image=encode_pil_image(entry.image))
        except TropeError as error:
            _add_failed_entry(replace(entry, image=None), journal, str(error))
            return
    key, file_state = _compute_key(entry, journal, get_fingerprint(entry))
    journal.add_entry(key, serialize_entry(entry), file_state)


def _add_failed_entry(entry: Entry, journal: Journal, error: str) -> None:
    key = _hash_values(error, entry.text)
    journal.store_results([(key, as_dict(Failure(entry.text, error)))], is_reusable=False)
    journal.add_entry(key, serialize_entry(entry), file_state=None)


def _compute_key(entry: Entry, journal: Journal, fingerprint: str) -> tuple[bytes, str | None]:
    """Return the entry's key, and the state of its file from before that was hashed."""
    image_identity: bytes | str | None = None
    file_state = None
    if isinstance(entry.image, EncodedImage):
        image_identity = hashlib.sha256(entry.image.data).digest()
    elif path := get_image_name(entry.image):
        file_state = read_file_state(path)
        image_identity = journal.get_file_digest(path, file_state) or path
    content = (image_identity, is_pdf(entry.image), entry.page, entry.text, entry.seed)
    return _hash_values(fingerprint, *content), file_state


def _hash_values(*values: object) -> bytes:
    return hashlib.sha256(ascii(values).encode()).digest()[:KEY_BYTE_COUNT]
