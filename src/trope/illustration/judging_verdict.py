"""What a judge concludes about one image."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from trope.illustration.record import Illustration


@dataclass(frozen=True)
class Verdict:
    """One image's score, with the reasons for it.

    Attributes:
        score: higher is better. Scores are comparable only within one reading and one judge.
        reasons: sentences for the user.
        judge: the vision model's name, or None for the local judge.
        passed: whether the image passed every question, or None for the local judge.
        feedback: what the scene must change, from the questions that failed.
    """

    score: float
    reasons: tuple[str, ...]
    judge: str | None = None
    passed: bool | None = None
    feedback: str = ""


def sort_illustrations(
    illustrations: Sequence[Illustration], verdicts: Sequence[Verdict]
) -> list[Illustration]:
    """Return `illustrations` with the fields of their `verdicts`, best first. Ties keep order."""
    judged = []
    pairs = zip(illustrations, verdicts, strict=True)
    for illustration, verdict in sorted(pairs, key=lambda pair: -pair[1].score):
        judged.append(
            replace(
                illustration,
                score=verdict.score,
                reasons=verdict.reasons,
                judge=verdict.judge,
                passed=verdict.passed,
            )
        )
    return judged
