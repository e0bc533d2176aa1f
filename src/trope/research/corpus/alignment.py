"""Matches one culture's source and target labels to another's, across languages."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from trope.data.tables import TableSources, read_tables
from trope.data.text import normalize_text

MIN_COSINE_SIMILARITY = 0.9


@dataclass(frozen=True)
class LabelMatch:
    """A label and its equivalent in another culture.

    Attributes:
        label: The label.
        match: The other culture's label.
        similarity: The cosine similarity of their embeddings. None if the glossary pairs them or
            they are spelled alike.
        uses: How often `label` occurs.
    """

    label: str
    match: str
    similarity: float | None
    uses: int


@dataclass(frozen=True)
class LabelAligner:
    """Matches labels by a glossary, then by spelling, then by embedding.

    Attributes:
        glossary: Translations by label. It applies in both directions.
        encoder: A multilingual text encoder's hub id or directory, or None to use no embeddings.
    """

    glossary: Mapping[str, str]
    encoder: str | None

    def match_labels(
        self, label_counts: Counter[str], candidates: Sequence[str]
    ) -> list[LabelMatch]:
        """Return the labels that have a match, the most frequent first.

        Args:
            label_counts: One culture's labels, with their frequencies.
            candidates: The other culture's distinct labels. Several labels may match the same one.
        """
        translations = {candidate: candidate for candidate in candidates}
        translations |= {translation: label for label, translation in self.glossary.items()}
        translations |= self.glossary
        matches = []
        unmatched_counts = {}
        for label, count in label_counts.items():
            if label in translations:
                matches.append(LabelMatch(label, translations[label], None, count))
            else:
                unmatched_counts[label] = count
        if self.encoder and unmatched_counts and candidates:
            matches += _match_by_embedding(self.encoder, unmatched_counts, candidates)
        return sorted(matches, key=lambda match: -match.uses)


def read_glossary(sources: TableSources) -> dict[str, str]:
    """Return normalized translations by label, from tables of `label` and `translation`."""
    glossary: dict[str, str] = {}
    for table in read_tables(sources, ("label", "translation")):
        labels = map(normalize_text, table.require_column("label"))
        translations = map(normalize_text, table.require_column("translation"))
        glossary.update(zip(labels, translations, strict=True))
    return glossary


def _match_by_embedding(
    model: str, label_counts: Mapping[str, int], candidates: Sequence[str]
) -> list[LabelMatch]:
    from trope.research.corpus.label_encoder import embed_labels

    embeddings = embed_labels(model, [*label_counts, *candidates])
    label_count = len(label_counts)
    similarities = embeddings[:label_count] @ embeddings[label_count:].T
    matches = []
    for (label, count), row in zip(label_counts.items(), similarities, strict=True):
        if row.max() >= MIN_COSINE_SIMILARITY:
            matches.append(LabelMatch(label, candidates[row.argmax()], float(row.max()), count))
    return matches
