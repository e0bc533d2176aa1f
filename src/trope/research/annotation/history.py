"""What one person may know of their own work, on advertisements or in a study."""

from dataclasses import dataclass


@dataclass(frozen=True)
class HistoryItem:
    """An item that one person answered or skipped.

    Attributes:
        key: what reopens the item.
        title: the item's name for that person.
        summary: the person's answer in a few words, or None if the item is skipped.
    """

    key: str
    title: str
    summary: str | None


@dataclass(frozen=True)
class PersonalProgress:
    """One person's counts, none of which depends on whether anyone agreed with them.

    Attributes:
        answered_count: the items that the person answered.
        skipped_count: those that the person skipped, and that still need an answer.
        remaining_count: the others that the person can answer.
        is_store_empty: whether there are no items for anyone.
    """

    answered_count: int
    skipped_count: int
    remaining_count: int
    is_store_empty: bool
