"""`trope.study`: which system's images participants prefer (GOME, section 4.3)."""

from dataclasses import dataclass

import numpy as np

from trope.data.proportions import Proportion, compute_wilson_interval
from trope.data.tables import TableSources
from trope.errors import TropeError
from trope.records import Record
from trope.research.corpus.kappa import Agreement, compute_agreement
from trope.research.corpus.label_spellings import canonicalize_cell
from trope.research.corpus.ratings import Ratings, RatingTables

QUESTIONS = ("literal", "underlying")
EPSILON = 1e-12


@dataclass(frozen=True)
class Preference(Record):
    """The result of one question of a study.

    Attributes:
        question: "literal" or "underlying".
        ballots: The number of votes on this question.
        shares: Each system's share of the votes, the largest first.
        agreement: How well the participants agree.
    """

    question: str
    ballots: int
    shares: dict[str, Proportion]
    agreement: Agreement


def study(ballots: TableSources) -> list[Preference]:
    """Count the ballots of a preference study.

    Args:
        ballots: Files or in-memory tables with the columns `item` and `annotator`, and the chosen
            system under `literal` or `underlying`. An optional `shown` column lists the candidate
            systems, separated by semicolons, so that one with no votes is reported too.

    Returns:
        One record for each question that has a column.

    Raises:
        TropeError: If a table cannot be read or holds no vote, or if a participant voted for two
            systems on the same item and question.
    """
    tables = RatingTables(ballots)
    ratings_by_question = {
        question: tables.get_ratings(question)
        for question in QUESTIONS
        if question in tables.column_titles
    }
    if not any(ratings.labels for ratings in ratings_by_question.values()):
        raise TropeError("No ballot names a system under 'literal' or 'underlying'. Fill those in.")
    shown_systems = _list_shown_systems(tables.get_ratings("shown"))
    system_names = dict(shown_systems)
    for ratings in reversed(ratings_by_question.values()):
        system_names |= zip(ratings.labels, ratings.spellings, strict=True)
    return [
        _count_votes(question, ratings, set(shown_systems), system_names)
        for question, ratings in ratings_by_question.items()
    ]


def _list_shown_systems(shown: Ratings) -> dict[str, str]:
    """Return the spelling of each system that a ballot lists, by its normalized name."""
    names = [name.strip() for listing in shown.spellings for name in listing.split(";")]
    return {canonicalize_cell("", name): name for name in reversed(names) if name}


def _count_votes(
    question: str, ratings: Ratings, shown_systems: set[str], system_names: dict[str, str]
) -> Preference:
    counts = ratings.counts[ratings.counts.sum(1) > 0].tocsc()
    vote_counts = counts.sum(1)
    indices = {system: index for index, system in enumerate(ratings.labels)}
    systems = sorted(shown_systems.union(indices)) if indices else []
    shares = {}
    for system in systems:
        win_counts = np.zeros_like(vote_counts)
        if system in indices:
            win_counts = counts[:, [indices[system]]].sum(1)
        shares[system_names[system]] = _estimate_share(win_counts, vote_counts)
    return Preference(
        question=question,
        ballots=int(vote_counts.sum()),
        shares=dict(sorted(shares.items(), key=lambda item: -item[1].value)),
        agreement=compute_agreement(question, ratings),
    )


def _estimate_share(win_counts: np.ndarray, vote_counts: np.ndarray) -> Proportion:
    """Return a system's share, from each item's counts, with a Wilson interval for clusters.

    Votes on one item are correlated, so the interval uses an effective sample size between the
    number of items and the number of votes.
    """
    item_count, total_votes = len(vote_counts), int(vote_counts.sum())
    share = float(win_counts.sum() / total_votes)
    effective_size = float(item_count)
    if 0 < share < 1 and item_count > 1:
        residuals = win_counts - share * vote_counts
        variance = np.square(residuals).sum() / total_votes**2 * item_count / (item_count - 1)
        equivalent_size = share * (1 - share) / max(variance, EPSILON)
        effective_size = float(np.clip(equivalent_size, item_count, total_votes))
    return Proportion(share, compute_wilson_interval(share, effective_size), total_votes)
