"""MultiMM's protocol: two independent answers for each item, and an adjudication if they differ."""

from dataclasses import dataclass, field, replace

from trope.errors import TropeError
from trope.research.annotation.answer import Answer
from trope.research.annotation.corrections import MergedText, merge_corrections

REQUIRED_INDEPENDENT_ANSWERS = 2


@dataclass(frozen=True)
class Worker:
    """An annotator in one role.

    Attributes:
        annotator: the annotator's normalized name.
        is_adjudication: whether the role is that of the third opinion.
    """

    annotator: str
    is_adjudication: bool = False


@dataclass(frozen=True)
class Assignment:
    """The record that an advertisement was shown to a worker.

    Attributes:
        is_leased: whether it is still reserved for that worker.
        is_skipped: whether the worker skipped it.
    """

    is_leased: bool
    is_skipped: bool


@dataclass
class AdState:
    """An advertisement with everything that decides who may answer it.

    Attributes:
        id: its number in the store.
        key: the digest of its content, which no other store gives to another advertisement.
        file_name: the name of its image file, if it had one.
        image_digest: the key of its stored image, or None if it is text only.
        text: its text from a table or from OCR. None until OCR has run.
        is_withdrawn: whether its table no longer lists it.
        answers: each worker's latest answer, in the order in which the workers first answered.
        assignments: the workers to whom it was shown.
    """

    id: int
    key: str
    file_name: str | None
    image_digest: str | None
    text: str | None
    is_withdrawn: bool
    answers: dict[Worker, Answer] = field(default_factory=dict)
    assignments: dict[Worker, Assignment] = field(default_factory=dict)

    def get_counted_answers(self) -> list[Answer]:
        """Return the first two independent answers. A later one is exported and decides nothing."""
        answers = [answer for answer in self.answers.values() if not answer.is_adjudication]
        return answers[:REQUIRED_INDEPENDENT_ANSWERS]

    def merge_texts(self) -> MergedText:
        """Return the text with the corrections of the counted answers."""
        versions = [answer.text for answer in self.get_counted_answers() if answer.is_corrected]
        return merge_corrections(self.text or "", versions)

    def get_initial_text(self, worker: Worker) -> str:
        """Return the text that `worker` is given to correct."""
        return self.merge_texts().text if worker.is_adjudication else self.text or ""

    def resolve_final_answer(self) -> Answer | None:
        """Return the first adjudication, or else the common answer. None if there is neither."""
        counted_answers = self.get_counted_answers()
        if len(counted_answers) < REQUIRED_INDEPENDENT_ANSWERS:
            return None
        merged = self.merge_texts()
        for answer in self.answers.values():
            if answer.is_adjudication:
                return answer if answer.is_corrected else replace(answer, text=merged.text)
        first, second = counted_answers
        if first.normalized_labels != second.normalized_labels:
            return None
        if merged.has_conflict and first.advertisement:
            return None
        return replace(first, text=merged.text)

    def is_disputed(self) -> bool:
        """Return whether the counted answers differ and no one has adjudicated."""
        is_complete = len(self.get_counted_answers()) == REQUIRED_INDEPENDENT_ANSWERS
        return is_complete and self.resolve_final_answer() is None

    def is_locked_for(self, worker: Worker) -> bool:
        """Return whether `worker` is independent, and an adjudicator has seen the answers."""
        viewers = [*self.assignments, *self.answers]
        return not worker.is_adjudication and any(viewer.is_adjudication for viewer in viewers)

    def is_skipped_by(self, worker: Worker) -> bool:
        """Return whether `worker` skipped it and has not opened it since."""
        return worker in self.assignments and self.assignments[worker].is_skipped

    def is_leased_to(self, worker: Worker) -> bool:
        """Return whether it is reserved for `worker`."""
        return worker in self.assignments and self.assignments[worker].is_leased

    def count_missing_answers(self, worker: Worker) -> int:
        """Count the answers that the role of `worker` lacks, or 0 if `worker` cannot give one."""
        counted_answers = self.get_counted_answers()
        if any(answer.annotator == worker.annotator for answer in counted_answers):
            return 0
        if worker.is_adjudication:
            return int(self.is_disputed())
        return 0 if self.is_withdrawn else REQUIRED_INDEPENDENT_ANSWERS - len(counted_answers)

    def is_available_to(self, worker: Worker) -> bool:
        """Return whether `worker` can give an answer that is not reserved for someone else."""
        colleagues = [
            other
            for other in self.assignments
            if other != worker and other.is_adjudication == worker.is_adjudication
        ]
        return self.count_missing_answers(worker) > sum(map(self.is_leased_to, colleagues))

    def require_may_answer(self, worker: Worker) -> None:
        """Check that `worker` may save an answer.

        A worker whose lease expired may still save, so that a slow answer is not lost.

        Raises:
            TropeError: the answer would not be independent, or is not needed.
        """
        counted_annotators = [answer.annotator for answer in self.get_counted_answers()]
        if worker.is_adjudication and worker.annotator in counted_annotators:
            raise TropeError("The third opinion must come from a third person.")
        if worker in self.answers:
            if self.is_locked_for(worker):
                raise TropeError("This answer is final, because a third person has reviewed it.")
            return
        adjudicator = Worker(worker.annotator, is_adjudication=True)
        has_seen_answers = adjudicator in self.assignments or adjudicator in self.answers
        if has_seen_answers and not worker.is_adjudication:
            raise TropeError("You have seen the other answers, so yours cannot be independent.")
        if worker not in self.assignments and not self.count_missing_answers(worker):
            raise TropeError(f"Advertisement {self.id} needs no answer from you. Press Start.")
