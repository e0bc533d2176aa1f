"""GOME's human evaluation: participants choose among images whose systems are hidden."""

import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass
from string import ascii_uppercase
from typing import Any

from PIL import Image, ImageOps

from trope import files
from trope.errors import TropeError
from trope.research.annotation.history import HistoryItem, PersonalProgress
from trope.research.annotation.store import AnnotationStore, load_image, normalize_annotator_name
from trope.research.annotation.study_table import SYSTEM_SEPARATOR, list_metaphors

IMAGE_SIZE = 1024
STUDY_CHANGED_MESSAGE = "The study has changed since these images were shown. Press Start."


@dataclass(frozen=True)
class Candidate:
    """One image of a ballot.

    Attributes:
        letter: its label, in an order that is random for each participant.
        token: what a vote calls it. It reveals no system, and survives a restart and a rewording.
        image: the image, padded to a common size so that its size reveals no system.
    """

    letter: str
    token: str
    image: Image.Image


@dataclass(frozen=True)
class Vote:
    """A participant's choices on one ballot.

    Attributes:
        shown: the token of every candidate on the ballot.
        literal: the token chosen for the literal meaning, or None.
        underlying: the token chosen for the underlying meaning, or None.
    """

    shown: Sequence[str]
    literal: str | None
    underlying: str | None


@dataclass(frozen=True)
class Ballot:
    """One metaphor's images, for one participant to vote on.

    Attributes:
        metaphor: the metaphor's text.
        candidates: the images, in the order of their letters.
        draft: the participant's earlier vote, or one without choices.
        is_answered: whether the participant has voted on it.
    """

    metaphor: str
    candidates: tuple[Candidate, ...]
    draft: Vote
    is_answered: bool


class BallotQueue:
    """The study of a store, as one participant sees it. It holds no state of its own.

    Args:
        store: the annotation store.
        participant: the participant's name, as typed.

    Raises:
        TropeError: the name is invalid.
    """

    def __init__(self, store: AnnotationStore, participant: str) -> None:
        self._store = store
        self._participant = normalize_annotator_name(participant)

    def open_next_task(self) -> Ballot | None:
        """Return the first ballot that the participant has neither voted on nor skipped."""
        with self._store.open_transaction() as connection:
            seen_metaphors = {*self._load_votes(connection), *self._list_skipped(connection)}
            for metaphor in list_metaphors(connection):
                if metaphor not in seen_metaphors:
                    return self._create_ballot(connection, metaphor)
        return None

    def open_task(self, metaphor: str) -> Ballot:
        """Return the ballot of `metaphor`.

        Raises:
            TropeError: the study has no such metaphor.
        """
        with self._store.open_transaction() as connection:
            return self._create_ballot(connection, metaphor)

    def record_vote(self, vote: Vote) -> None:
        """Commit a vote, which supersedes the participant's earlier one. A retry is harmless.

        Raises:
            TropeError: a choice is missing, or an image that was shown has been replaced.
        """
        if vote.literal not in vote.shown or vote.underlying not in vote.shown:
            raise TropeError("Choose an image for each of the two questions.")
        with self._store.open_transaction(write=True) as connection:
            entries: dict[str | None, Any] = {
                _create_token(row): row for row in connection.execute("SELECT * FROM entries")
            }
            shown_entries = [entries[token] for token in set(vote.shown) if token in entries]
            metaphors = {entry["metaphor"] for entry in shown_entries}
            if len(shown_entries) != len(vote.shown) or len(metaphors) != 1:
                raise TropeError(STUDY_CHANGED_MESSAGE)
            connection.execute(
                "INSERT INTO ballots (metaphor, annotator, literal, underlying, shown)"
                " VALUES (?, ?, ?, ?, ?)",
                (
                    metaphors.pop(),
                    self._participant,
                    entries[vote.literal]["system"],
                    entries[vote.underlying]["system"],
                    SYSTEM_SEPARATOR.join(sorted(entry["system"] for entry in shown_entries)),
                ),
            )

    def skip_task(self, metaphor: str) -> None:
        """Stop offering the ballot of `metaphor`. The participant can still reopen it."""
        with self._store.open_transaction(write=True) as connection:
            connection.execute(
                "INSERT OR IGNORE INTO skipped_ballots"
                " SELECT metaphor, ? FROM entries WHERE metaphor = ?",
                (self._participant, metaphor),
            )

    def get_progress(self) -> PersonalProgress:
        """Count the participant's answered, skipped and remaining ballots."""
        with self._store.open_transaction() as connection:
            metaphors = set(list_metaphors(connection))
            pending_metaphors = metaphors.difference(self._load_votes(connection))
            skipped_count = len(self._list_skipped(connection))
        return PersonalProgress(
            answered_count=len(metaphors) - len(pending_metaphors),
            skipped_count=skipped_count,
            remaining_count=len(pending_metaphors) - skipped_count,
            is_store_empty=not metaphors,
        )

    def list_history(self) -> list[HistoryItem]:
        """List the participant's skipped ballots, and then the votes, the latest first."""
        with self._store.open_transaction() as connection:
            skipped_metaphors = self._list_skipped(connection)
            history = [HistoryItem(metaphor, metaphor, None) for metaphor in skipped_metaphors]
            votes = self._load_votes(connection)
            for metaphor in sorted(votes, key=lambda metaphor: -votes[metaphor]["id"]):
                entries = self._assign_letters(connection, metaphor)
                if entries:
                    summary = _format_vote(votes[metaphor], entries)
                    history.append(HistoryItem(metaphor, metaphor, summary))
        return history

    def _load_votes(self, connection: sqlite3.Connection) -> dict[str, sqlite3.Row]:
        query = "SELECT * FROM ballots WHERE annotator = ? ORDER BY id"
        return {row["metaphor"]: row for row in connection.execute(query, [self._participant])}

    def _list_skipped(self, connection: sqlite3.Connection) -> list[str]:
        query = "SELECT metaphor FROM skipped_ballots WHERE annotator = ?"
        skipped = {row["metaphor"] for row in connection.execute(query, [self._participant])}
        skipped.difference_update(self._load_votes(connection))
        return [metaphor for metaphor in list_metaphors(connection) if metaphor in skipped]

    def _assign_letters(
        self, connection: sqlite3.Connection, metaphor: str
    ) -> dict[str, sqlite3.Row]:
        """Letter a metaphor's entries in a per-participant random order that survives a restart."""
        query = "SELECT * FROM entries WHERE metaphor = ? AND NOT withdrawn"
        entries = connection.execute(query, [metaphor]).fetchall()
        entries.sort(key=lambda entry: files.compute_fingerprint(entry["salt"], self._participant))
        return dict(zip(ascii_uppercase, entries, strict=False))

    def _create_ballot(self, connection: sqlite3.Connection, metaphor: str) -> Ballot:
        candidates = []
        tokens_by_system = {}
        for letter, entry in self._assign_letters(connection, metaphor).items():
            image = load_image(connection, entry["picture"])
            padded_image = ImageOps.pad(image, (IMAGE_SIZE, IMAGE_SIZE), color="grey")
            candidates.append(Candidate(letter, _create_token(entry), padded_image))
            tokens_by_system[entry["system"]] = candidates[-1].token
        if not candidates:
            raise TropeError(STUDY_CHANGED_MESSAGE)
        vote = self._load_votes(connection).get(metaphor)
        draft = Vote(
            shown=list(tokens_by_system.values()),
            literal=tokens_by_system.get(vote["literal"]) if vote else None,
            underlying=tokens_by_system.get(vote["underlying"]) if vote else None,
        )
        return Ballot(metaphor, tuple(candidates), draft, is_answered=vote is not None)


def _create_token(entry: sqlite3.Row) -> str:
    return files.compute_fingerprint(entry["salt"], entry["picture"], "token")


def _format_vote(vote: sqlite3.Row, entries_by_letter: dict[str, sqlite3.Row]) -> str:
    letters = {entry["system"]: letter for letter, entry in entries_by_letter.items()}
    return " · ".join(
        f"{question}: {letters.get(vote[question], 'withdrawn')}"
        for question in ("literal", "underlying")
    )
