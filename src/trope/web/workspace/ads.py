"""The advertisements of a workspace, with their results and the visitor's corrections."""

import secrets
from dataclasses import dataclass, field, replace
from typing import Any

from trope.data.cards import Card, create_card
from trope.data.images import EncodedImage
from trope.data.rows import Row
from trope.data.sources import Entry
from trope.detection.record import THRESHOLD, Detection
from trope.errors import TropeError
from trope.records import Failure, as_dict
from trope.web.messages import translate_for_page
from trope.web.workspace.files import MISSING_ITEM_MESSAGE, FileStore, StoredFile

THUMBNAIL_SIZE = 360
DOMAIN_FIELDS = ("source", "target")
CORRECTABLE_FIELDS = ("text", *DOMAIN_FIELDS)


@dataclass(eq=False)
class Ad:
    """One advertisement.

    Attributes:
        file: the uploaded file, or None for a text alone.
        page: the page of `file`, if it has several.
        text: the text that the visitor gave, or None to read it by OCR.
        key: its identifier on the page.
        result: the detector's result as a dict, which is empty until the ad is scored.
        corrections: the saved corrections, by their name in `CORRECTABLE_FIELDS`.
        draft: the corrections that were typed and not yet saved.
        thumbnail_files: the images on `card`.
        card: what the list of results shows.
    """

    file: StoredFile | None = None
    page: int | None = None
    text: str | None = None
    key: str = field(default_factory=lambda: secrets.token_hex(8))
    result: Row = field(default_factory=dict)
    corrections: dict[str, str] = field(default_factory=dict)
    draft: dict[str, str] = field(default_factory=dict)
    thumbnail_files: list[StoredFile] = field(default_factory=list)
    card: Card = field(init=False)

    def read_image(self) -> EncodedImage | None:
        """Return the uploaded file's content, if there is one."""
        return self.file.read_image() if self.file else None

    def create_entry(self) -> Entry:
        """Return the detector's input."""
        return Entry(self.read_image(), self.text, self.page)

    def get_row(self) -> Row:
        """Return the result with the saved corrections, which the column `corrected` names."""
        row = dict(self.result)
        for name, value in self.corrections.items():
            if name in DOMAIN_FIELDS:
                row[name] = value or None
                row[f"{name}_candidates"] = [value] if value else []
        if self.corrections:
            row["corrected"] = ", ".join(self.corrections)
        return row

    def get_saved_values(self) -> dict[str, str]:
        """Return the value of each of `CORRECTABLE_FIELDS`, without the draft."""
        row = self.get_row()
        return {name: row.get(name) or "" for name in CORRECTABLE_FIELDS}

    def update_draft(self, typed_values: dict[str, str]) -> None:
        """Add `typed_values` to the draft, and drop every value that equals the saved one."""
        saved_values = self.get_saved_values()
        draft = self.draft | typed_values
        self.draft = {name: value for name, value in draft.items() if value != saved_values[name]}


SORT_KEYS = {
    "As added": lambda ad: 0,
    "Likeliest metaphor first": lambda ad: -ad.result.get("metaphor_probability", -1),
    "Likeliest literal first": lambda ad: ad.result.get("metaphor_probability", 2),
    "Least certain first": lambda ad: abs(ad.result.get("metaphor_probability", 2) - THRESHOLD),
    "By name": lambda ad: (ad.file.name.casefold() if ad.file else "", ad.page or 0),
}
"""By label. A failed advertisement has no probability, and sorts last."""
ALL_VERDICTS = "All"


class AdCollection:
    """The scored advertisements, in the order in which they were added.

    Attributes:
        sort_order: a key of `SORT_KEYS`.
        verdict_filter: a capitalized verdict, or `ALL_VERDICTS`.
        last_opened_key: the advertisement that the editor shows, or showed last.
    """

    def __init__(self, files: FileStore) -> None:
        self.sort_order = next(iter(SORT_KEYS))
        self.verdict_filter = ALL_VERDICTS
        self.last_opened_key: str | None = None
        self._files = files
        self._ads: dict[str, Ad] = {}

    def list_ads(self) -> list[Ad]:
        """Return a snapshot, since a scoring job adds advertisements from another thread."""
        return list(self._ads.values())

    def list_sorted_ads(self) -> list[Ad]:
        """Return all advertisements in `sort_order`."""
        return sorted(self.list_ads(), key=SORT_KEYS[self.sort_order])

    def matches_filter(self, ad: Ad) -> bool:
        """Return whether `verdict_filter` shows `ad`."""
        return self.verdict_filter in (ALL_VERDICTS, ad.card.verdict.capitalize())

    def find_ad(self, key: str | None) -> Ad | None:
        """Return the advertisement with this `key`, or None."""
        return self._ads.get(key or "")

    def get_ad(self, key: str | None) -> Ad:
        """Return an advertisement, or raise `TropeError` if none has this `key`."""
        ad = self.find_ad(key)
        if ad is None:
            raise TropeError(MISSING_ITEM_MESSAGE)
        return ad

    def find_neighbor(self, ad: Ad, direction: int) -> Ad | None:
        """Return the shown advertisement after `ad`, or with a `direction` of -1, before it."""
        ads = self.list_sorted_ads()[::direction]
        following_ads = ads[ads.index(ad) + 1 :]
        return next(filter(self.matches_filter, following_ads), None)

    def save_result(self, ad: Ad, result: Detection | Failure) -> None:
        """Give `ad` its result and its card, and add it to the collection if it is new."""
        ad.result = as_dict(result)
        if isinstance(result, Failure):
            ad.result["error"] = translate_for_page(result.error)
        self._update_card(ad)
        self._ads[ad.key] = ad

    def remove_ad(self, ad: Ad) -> None:
        """Remove an advertisement, and delete its files. A file with other pages stays."""
        self._ads.pop(ad.key, None)
        self._files.remove_files(ad.thumbnail_files)
        if ad.file and ad.page is None:
            self._files.remove_files([ad.file])

    def _update_card(self, ad: Ad) -> None:
        """Create the card of `ad` from its current row, with its images stored as files."""
        card = create_card(ad.get_row(), ad.read_image(), THUMBNAIL_SIZE)
        self._files.remove_files(ad.thumbnail_files)
        ad.thumbnail_files = []
        if card.thumbnail:
            file_urls: dict[str, Any] = {}
            for name in ("url", "heat_map_url"):
                if data_url := getattr(card.thumbnail, name):
                    file = self._files.add_data_url(data_url)
                    ad.thumbnail_files.append(file)
                    file_urls[name] = file.url
            card = replace(card, thumbnail=replace(card.thumbnail, **file_urls))
        ad.card = card
