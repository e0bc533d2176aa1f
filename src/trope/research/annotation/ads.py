"""Assigning advertisements to annotators, and recording their answers."""

import sqlite3
from dataclasses import dataclass, replace

from PIL import Image

from trope.errors import TropeError
from trope.models.ocr import get_ocr_engine
from trope.research.annotation import ad_rows
from trope.research.annotation.answer import Answer, validate_answer
from trope.research.annotation.corrections import is_same_text
from trope.research.annotation.history import HistoryItem, PersonalProgress
from trope.research.annotation.protocol import AdState, Assignment, Worker
from trope.research.annotation.store import AnnotationStore, load_image, normalize_annotator_name

LEASED = Assignment(is_leased=True, is_skipped=False)
SKIPPED = Assignment(is_leased=False, is_skipped=True)
RELEASED = Assignment(is_leased=False, is_skipped=False)


@dataclass(frozen=True)
class AnnotationTask:
    """One advertisement for one annotator to label.

    Attributes:
        ad_id: the advertisement's number in the store.
        key: what identifies it to the other methods of `AdQueue`.
        image: its image, or None if it is text only.
        draft: the form's initial values: the annotator's earlier answer, or only the text.
        is_answered: whether `draft` is an earlier answer.
        is_locked: whether that answer can no longer be changed.
        independent_answers: the answers to adjudicate. Empty unless this is an adjudication.
    """

    ad_id: int
    key: str
    image: Image.Image | None
    draft: Answer
    is_answered: bool
    is_locked: bool
    independent_answers: tuple[Answer, ...]


class AdQueue:
    """The advertisements of a store, as one annotator in one role sees them.

    It holds no state of its own, so a request can create one, and a restart loses nothing.

    Args:
        store: the annotation store.
        annotator: the annotator's name, as typed.
        is_adjudication: give third opinions instead of independent answers.

    Raises:
        TropeError: the name is invalid.
    """

    def __init__(
        self, store: AnnotationStore, annotator: str, is_adjudication: bool = False
    ) -> None:
        self._store = store
        self._worker = Worker(normalize_annotator_name(annotator), is_adjudication)

    def open_next_task(self) -> AnnotationTask | None:
        """Lease the advertisement that the annotator has open, or else the first available one.

        Returns:
            The task, or None if every advertisement is answered, skipped or leased to others.
        """
        worker = self._worker
        with self._store.open_transaction(write=True) as connection:
            ads = ad_rows.load_pending_ads(connection, worker)
            leased_ads = [ad for ad in ads if ad.is_leased_to(worker)]
            for ad in leased_ads + ads:
                if not ad.is_skipped_by(worker) and ad.is_available_to(worker):
                    self._lease_ad(connection, ad)
                    break
            else:
                return None
        return self._create_task(ad)

    def open_task(self, key: str) -> AnnotationTask:
        """Reopen the advertisement with this key, which the annotator answered or was shown.

        Raises:
            TropeError: it is unanswered, and others have answered it or have it open.
        """
        with self._store.open_transaction(write=True) as connection:
            ad = ad_rows.load_ad(connection, key)
            if self._worker not in ad.answers:
                if not ad.is_available_to(self._worker):
                    raise TropeError(f"Others have taken advertisement {ad.id}. Press Start.")
                self._lease_ad(connection, ad)
        return self._create_task(ad)

    def record_answer(self, key: str, answer: Answer) -> None:
        """Commit an answer, which supersedes the annotator's earlier one. A retry is harmless.

        Args:
            key: the task's key.
            answer: the labels and the text. Its annotator and role are set to this queue's.

        Raises:
            TropeError: the answer is incomplete, `key` is unknown, or the protocol forbids it.
        """
        worker = self._worker
        answer = validate_answer(answer)
        with self._store.open_transaction(write=True) as connection:
            ad = ad_rows.load_ad(connection, key)
            answer = replace(
                answer,
                annotator=worker.annotator,
                is_adjudication=worker.is_adjudication,
                is_corrected=not is_same_text(answer.text, ad.get_initial_text(worker)),
            )
            if ad.answers.get(worker) == answer:
                return
            ad.require_may_answer(worker)
            ad_rows.insert_answer(connection, ad, answer)
            ad_rows.save_assignment(connection, ad, worker, RELEASED)

    def skip_task(self, key: str) -> None:
        """Leave the advertisement with this key to others, unless the annotator reopens it."""
        with self._store.open_transaction(write=True) as connection:
            ad = ad_rows.load_ad(connection, key)
            if ad.count_missing_answers(self._worker):
                ad_rows.save_assignment(connection, ad, self._worker, SKIPPED)

    def release_task(self) -> None:
        """End the annotator's lease, so that others are offered the advertisement at once."""
        with self._store.open_transaction(write=True) as connection:
            ad_rows.end_leases(connection, self._worker.annotator)

    def get_progress(self) -> PersonalProgress:
        """Count the annotator's answered, skipped and remaining advertisements."""
        worker = self._worker
        with self._store.open_transaction() as connection:
            pending_ads = ad_rows.load_pending_ads(connection, worker)
            answered_ids = ad_rows.list_answered_ids(connection, worker)
            any_ad = connection.execute("SELECT 1 FROM ads LIMIT 1").fetchone()
        skipped_count = sum(ad.is_skipped_by(worker) for ad in pending_ads)
        return PersonalProgress(
            answered_count=len(answered_ids),
            skipped_count=skipped_count,
            remaining_count=len(pending_ads) - skipped_count,
            is_store_empty=any_ad is None,
        )

    def list_history(self) -> list[HistoryItem]:
        """List the annotator's skipped advertisements, and then the answers, the latest first."""
        worker = self._worker
        with self._store.open_transaction() as connection:
            ads = {ad.id: ad for ad in ad_rows.load_ads(connection)}
            answered_ids = ad_rows.list_answered_ids(connection, worker)
        history = [
            _create_history_item(ad, None)
            for ad in ads.values()
            if ad.is_skipped_by(worker) and ad.count_missing_answers(worker)
        ]
        for ad_id in answered_ids:
            history.append(_create_history_item(ads[ad_id], ads[ad_id].answers[worker]))
        return history

    def _lease_ad(self, connection: sqlite3.Connection, ad: AdState) -> None:
        ad_rows.end_leases(connection, self._worker.annotator)
        ad_rows.save_assignment(connection, ad, self._worker, LEASED)

    def _create_task(self, ad: AdState) -> AnnotationTask:
        worker = self._worker
        with self._store.open_transaction() as connection:
            image = load_image(connection, ad.image_digest) if ad.image_digest else None
        if ad.text is None and image:
            # OCR takes seconds, so it runs outside a transaction, where it blocks no one.
            ad.text = get_ocr_engine().read_text(image)
            with self._store.open_transaction(write=True) as connection:
                connection.execute("UPDATE ads SET text = ? WHERE id = ?", (ad.text, ad.id))
        draft = ad.answers.get(worker, Answer())
        if not draft.is_corrected:
            draft = replace(draft, text=ad.get_initial_text(worker))
        return AnnotationTask(
            ad_id=ad.id,
            key=ad.key,
            image=image,
            draft=draft,
            is_answered=worker in ad.answers,
            is_locked=ad.is_locked_for(worker),
            independent_answers=tuple(ad.get_counted_answers() if worker.is_adjudication else ()),
        )


def _create_history_item(ad: AdState, answer: Answer | None) -> HistoryItem:
    return HistoryItem(ad.key, f"Advertisement {ad.id}", answer.format_labels() if answer else None)
