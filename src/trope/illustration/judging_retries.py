"""The loop that draws, judges, and rewrites the scene from the questions that failed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from trope.errors import TropeError
from trope.illustration.judging import VisionJudge
from trope.illustration.judging_verdict import Verdict, sort_illustrations
from trope.illustration.record import Illustration
from trope.reading.record import Reading


@dataclass(frozen=True)
class Attempt:
    """The candidates of one scene, best first, and the verdict on the best."""

    reading: Reading
    illustrations: list[Illustration]
    verdict: Verdict


def generate_with_retries(
    reading: Reading,
    *,
    generate: Callable[[Reading], Sequence[Illustration]],
    judge: VisionJudge,
    rewrite_scene: Callable[[Reading, str], Reading],
    retries: int = 0,
    keep_vehicle: bool = False,
) -> list[Illustration]:
    """Generate and judge candidates, with a new scene each time that none passes.

    Every attempt gets the same questions. Once an image exists no failure discards it: the loop
    stops, and `notes` has the cause.

    Args:
        reading: the reading, with the first scene.
        generate: returns the unranked candidates for a reading.
        judge: the vision judge.
        rewrite_scene: returns a reading with a new scene, given feedback on the current one.
        retries: the maximum number of new scenes.
        keep_vehicle: whether an image may show the reading's excluded vehicles.

    Returns:
        The candidates of the attempt with the highest score, best first. In a tie that is the
        earliest attempt.

    Raises:
        TropeError: the judge cannot be reached, or the first scene cannot be drawn.
    """
    questions = judge.create_questions(replace(reading, excluded=()) if keep_vehicle else reading)

    def judge_attempt(attempt_reading: Reading, candidates: Sequence[Illustration]) -> Attempt:
        verdicts = judge.ask_questions(questions, [item.picture for item in candidates])
        best_verdict = max(verdicts, key=lambda verdict: verdict.score)
        return Attempt(attempt_reading, sort_illustrations(candidates, verdicts), best_verdict)

    first_candidates = generate(reading)
    try:
        attempts = [judge_attempt(reading, first_candidates)]
    except TropeError as error:
        return _add_notes(first_candidates, [f"The image is kept without a verdict. {error}"])

    notes = []
    try:
        while not attempts[-1].verdict.passed and len(attempts) <= retries:
            new_reading = _get_new_reading(attempts, rewrite_scene)
            attempts.append(judge_attempt(new_reading, generate(new_reading)))
    except TropeError as error:
        notes.append(f"Retry {len(attempts)} failed. {error}")

    best_attempt = max(attempts, key=lambda attempt: attempt.verdict.score)
    if len(attempts) > 1:
        notes.insert(0, _describe_attempts(attempts, best_attempt))
    return _add_notes(best_attempt.illustrations, notes)


def _get_new_reading(
    attempts: Sequence[Attempt], rewrite_scene: Callable[[Reading, str], Reading]
) -> Reading:
    """Rewrite the last attempt's scene. A repeated scene would only repeat an image."""
    last_attempt = attempts[-1]
    new_reading = rewrite_scene(last_attempt.reading, last_attempt.verdict.feedback)
    if any(new_reading.scene == attempt.reading.scene for attempt in attempts):
        raise TropeError("The reader repeated a scene. Give another `seed`, `scene` or `reader`.")
    return new_reading


def _describe_attempts(attempts: Sequence[Attempt], best_attempt: Attempt) -> str:
    number = attempts.index(best_attempt) + 1
    if best_attempt.verdict.passed:
        return f"The scene was rewritten, and attempt {number} passed every question."
    return f"None of {len(attempts)} attempts passed every question. Attempt {number} is kept."


def _add_notes(illustrations: Sequence[Illustration], notes: Sequence[str]) -> list[Illustration]:
    return [replace(item, notes=(*item.notes, *notes)) for item in illustrations]
