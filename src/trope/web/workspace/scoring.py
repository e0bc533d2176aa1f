"""The background jobs that score a workspace's advertisements."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

from trope import progress
from trope.web.jobs import Job
from trope.web.service import InferenceService
from trope.web.workspace.ads import Ad, AdCollection

BATCH_SIZE = 4
"""Small, so that the count advances and other requests wait for one batch at most."""


@dataclass
class _Drop:
    """The advertisements that were added together, and their job."""

    ads: Sequence[Ad]
    scored_count: int = 0
    job: Job = field(init=False)


class AdScoring:
    """Scores advertisements in the background, and adds each to a collection when it is done."""

    def __init__(self, collection: AdCollection) -> None:
        self._collection = collection
        self._drops: list[_Drop] = []

    def start_job(self, service: InferenceService, ads: Sequence[Ad]) -> None:
        """Queue `ads` after those that are still waiting.

        Raises:
            QueueFullError: the server has too many jobs.
        """
        if not self.list_active_jobs():
            self._drops = []
        drop = _Drop(ads)
        drop.job = service.detection_jobs.start_job(partial(self._score_ads, service, drop))
        drop.job.renew_lease()
        self._drops.append(drop)

    def list_active_jobs(self) -> list[Job]:
        """Return the jobs that are queued or running, in order."""
        return [drop.job for drop in self._drops if drop.job.is_active]

    def list_errors(self) -> list[str]:
        """Return the distinct causes for which jobs have failed."""
        return list(dict.fromkeys(drop.job.error for drop in self._drops if drop.job.error))

    def get_counts(self) -> tuple[int, int]:
        """Return the scored and the total count since the last time that no job was active."""
        scored_count = sum(drop.scored_count for drop in self._drops)
        return scored_count, sum(len(drop.ads) for drop in self._drops)

    def _score_ads(self, service: InferenceService, drop: _Drop) -> None:
        for start in range(0, len(drop.ads), BATCH_SIZE):
            progress.report_progress("Scoring", start, len(drop.ads))
            batch = drop.ads[start : start + BATCH_SIZE]
            entries = [ad.create_entry() for ad in batch]
            results = service.submit_detection(entries, service.detector.can_explain).result()
            for ad, result in zip(batch, results, strict=True):
                self._collection.save_result(ad, result)
                drop.scored_count += 1
